// A double of NVRTC, as a library of its own. The host compiler turns the text into a shared
// library, and the "cubin" is that file's path.
//
// The suites need tens of thousands of exact kernels. So unless LANEWISE_COMPILE_EXACT is set, the
// "cubin" of one is the name of its type, which the tests have compiled ahead for any plan.
#include <nvrtc.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

struct _nvrtcProgram {  // NOLINT(bugprone-reserved-identifier): the header names it
  std::string source, log = {}, library = {};
};

extern "C" void lanewise_emulated_compilation(const char* text);

namespace {

constexpr const char* kForTheDriver = R"(
extern "C" const int parameter_bytes = sizeof(lanewise::gpu::Parameters);
extern "C" void start(void (*kernel)(lanewise::gpu::Parameters), const lanewise::gpu::Parameters* p) {
  kernel(*p);
})";

nvrtcResult give(const std::string& text, std::size_t* size, char* to) {
  if (size != nullptr) *size = text.size() + 1;
  if (to != nullptr) std::copy_n(text.c_str(), text.size() + 1, to);
  return NVRTC_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
nvrtcResult nvrtcVersion(int* major, int* minor) { return *major = 13, *minor = 0, NVRTC_SUCCESS; }

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* /*name*/,
                               int /*count*/, const char* const* /*headers*/,
                               const char* const* /*names*/) {
  *program = new _nvrtcProgram{source};  // NOLINT(*-owning-memory)
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  delete *program;  // NOLINT(*-owning-memory)
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int /*count*/,
                                const char* const* /*options*/) {
  constexpr std::string_view kExact = "using Parameters = ";
  const std::string& source = program->source;
  lanewise_emulated_compilation(source.c_str());
  if (const std::size_t found = source.find(kExact);
      found != std::string::npos && std::getenv("LANEWISE_COMPILE_EXACT") == nullptr) {
    const std::size_t first = found + kExact.size();
    program->library = source.substr(first, source.find(';', first) - first);
    return NVRTC_SUCCESS;
  }
  std::string folder = std::filesystem::temp_directory_path() / "lanewise-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return NVRTC_ERROR_INTERNAL_ERROR;
  std::ofstream(folder + "/kernel.cc") << program->source << kForTheDriver;
  const std::string command =
      "cd '" + folder + "' && " LANEWISE_COMPILE " kernel.cc -o kernel.so 2> log";
  const int status = std::system(command.c_str());  // NOLINT(bugprone-command-processor)
  program->log = (std::ostringstream() << std::ifstream(folder + "/log").rdbuf()).str();
  program->library = folder + "/kernel.so";
  return status == 0 ? NVRTC_SUCCESS : NVRTC_ERROR_COMPILATION;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, std::size_t* size) {
  return give(program->log, size, nullptr);
}
nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* log) {
  return give(program->log, nullptr, log);
}
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, std::size_t* size) {
  return give(program->library, size, nullptr);
}
nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* code) {
  return give(program->library, nullptr, code);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
