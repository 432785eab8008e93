#include "backends/cuda/codegen/compiler.h"

#include <algorithm>
#include <cstdlib>

#include "backends/cuda/codegen/tasks.h"
#include "core/message.h"
#include "lanewise/error.h"

namespace lanewise::gpu {
namespace {

namespace fs = std::filesystem;

/// The files of a folder whose names start so.
std::vector<std::string> files_in(const fs::path& folder, std::string_view start) {
  std::vector<std::string> found;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->path().filename().string().starts_with(start))
      found.push_back(entry->path().string());
  }
  std::ranges::sort(found);
  return found;
}

std::vector<std::string> candidates(bool is_nvidia) {
  if (const char* const chosen = std::getenv("LANEWISE_RTC")) return {chosen};
  const std::string name = is_nvidia ? "libnvrtc.so" : "libhiprtc.so";
  std::vector<std::string> paths;
  std::vector<std::string> last;
  std::vector<fs::path> folders;
  for (const fs::path loaded : os::Library::loaded_paths()) {
    const std::string file = loaded.filename().string();
    if (file.starts_with(name)) paths.push_back(loaded.string());
    if (!file.starts_with(is_nvidia ? "libcudart.so" : "libamdhip64.so")) continue;
    // CUDA 12's wheels have a folder each, and before ROCm 5.5 the runtime holds the compiler.
    folders.insert(folders.end(),
                   {loaded.parent_path(), loaded.parent_path() / "../../cuda_nvrtc/lib"});
    if (!is_nvidia) last.push_back(loaded.string());
  }
  for (const char* const variable : {"CUDA_HOME", "CUDA_PATH", "ROCM_PATH", "CONDA_PREFIX"}) {
    if (const char* const root = std::getenv(variable))
      folders.insert(folders.end(), {fs::path(root) / "lib64", fs::path(root) / "lib"});
  }
  folders.emplace_back(is_nvidia ? "/usr/local/cuda/lib64" : "/opt/rocm/lib");
  for (const fs::path& folder : folders)
    std::ranges::copy(files_in(folder, name), std::back_inserter(paths));
  paths.insert(paths.end(), {name, name + ".13", name + ".12"});
  paths.insert(paths.end(), last.begin(), last.end());
  return paths;
}

/// The number before `words`, the first time that they come after `from`.
int number_before(const std::string& log, std::size_t from, std::string_view words) {
  const std::size_t end = log.find(words, from);
  if (end == std::string::npos) return 0;
  return std::stoi(log.substr(log.find_last_not_of("0123456789", end - 1) + 1));
}

}  // namespace

Resources resources_in(const std::string& log) {
  const std::size_t from = log.find(message("properties for ", kItemsKernel));
  return {number_before(log, from, " registers"), number_before(log, from, " bytes stack frame"),
          number_before(log, from, " bytes spill stores")};
}

template <class... Arguments>
bool Compiler::call(const char* name, Arguments... arguments) const {
  int (*function)(Arguments...) = nullptr;
  return library_ &&
         library_->find(message(is_nvidia_ ? "nvrtc" : "hiprtc", name).c_str(), function) &&
         function(arguments...) == 0;
}

Compiler::Compiler(DeviceKind kind, const std::vector<std::string>& paths)
    : is_nvidia_(kind == DeviceKind::cuda) {
  constexpr int kFirstWithCxx20 = 12;
  for (const std::string& path : paths) {
    library_ = os::Library::load(path);
    int major = 0;
    int minor = 0;
    if (!call("Version", &major, &minor) || (is_nvidia_ && major < kFirstWithCxx20)) continue;
    // NVRTC loads this by name, and older wheels do not tell it where.
    for (const std::string& file : files_in(fs::path(path).parent_path(),
                                            message("libnvrtc-builtins.so.", major, ".", minor)))
      os::Library::load(file);
    std::error_code error;
    identity_ = message(path, " ", major, ".", minor, " ", fs::file_size(path, error));
    return;
  }
  throw BackendError(message(
      "lanewise: compiling a kernel needs ",
      is_nvidia_
          ? "NVRTC 12 or newer on this GPU. Install the CUDA toolkit, or your framework's CUDA "
            "wheels, which bring nvidia-cuda-nvrtc"
          : "hipRTC on this GPU. Install ROCm's hip-runtime-amd",
      "; or set LANEWISE_RTC to the library's path. Tried ", paths.size(), " places, from ",
      paths.at(0), " on"));
}

const Compiler& Compiler::of(DeviceKind kind) {
  static auto* const known = new Memo<DeviceKind, const Compiler>;  // threads may outlive statics
  return *known->get(
      kind, [&] { return std::make_shared<Compiler>(kind, candidates(kind == DeviceKind::cuda)); });
}

// Only the fused multiply-adds that the source spells out, and subnormal numbers kept, as on the
// CPU.
std::vector<std::string> Compiler::options_for(const std::string& architecture) const {
  if (!is_nvidia_) {
    return {"--gpu-architecture=" + architecture,
            "-std=c++20",
            "-O3",
            "-ffp-contract=off",
            "-fno-gpu-flush-denormals-to-zero",
            "-fhip-fp32-correctly-rounded-divide-sqrt"};
  }
  int count = 0;
  call("GetNumSupportedArchs", &count);
  std::vector<int> known(count);  // in ascending order
  call("GetSupportedArchs", known.data());
  const int wanted = std::stoi(architecture.substr(architecture.find('_') + 1));
  const auto newer = std::ranges::upper_bound(known, wanted);
  const bool is_unknown = newer != known.begin() && newer[-1] != wanted;
  return {is_unknown ? message("--gpu-architecture=compute_", newer[-1])
                     : "--gpu-architecture=" + architecture,
          "--std=c++20", "--fmad=false", "--device-as-default-execution-space",
          "--ptxas-options=-v"};
}

Binary Compiler::run(const std::string& source, const std::vector<std::string>& options) const {
  void* program = nullptr;
  const char* const* const none = nullptr;
  const auto destroy = [this](void** made) { call("DestroyProgram", made); };
  const bool is_made =
      call("CreateProgram", &program, source.c_str(), "lanewise.cu", 0, none, none);
  const std::unique_ptr<void*, decltype(destroy)> owner(is_made ? &program : nullptr, destroy);
  const auto fetch = [&](const std::string& what) {
    std::size_t size = 0;
    call(message("Get", what, "Size").c_str(), program, &size);
    std::string text(size, '\0');
    return size > 0 && call(message("Get", what).c_str(), program, text.data()) ? text : "";
  };

  std::vector<const char*> words;
  words.reserve(options.size());
  for (const std::string& option : options) words.push_back(option.c_str());
  const bool is_compiled =
      is_made && call("CompileProgram", program, static_cast<int>(words.size()), words.data());
  Binary binary{"", is_made ? fetch("ProgramLog") : ""};
  std::erase(binary.log, '\0');
  if (is_compiled)
    binary.code = fetch(!is_nvidia_                                        ? "Code"
                        : options[0].find("compute_") != std::string::npos ? "PTX"
                                                                           : "CUBIN");
  if (binary.code.empty())
    throw BackendError(message("lanewise: ", identity_, " could not compile a kernel, with ",
                               options[0], ":\n", binary.log));
  return binary;
}

Binary Compiler::compile(const std::string& source, const std::string& architecture,
                         const DiskCache& cache) const {
  const std::vector<std::string> options = options_for(architecture);
  std::string key = identity_;
  for (const std::string& option : options) key += " " + option;
  key += "\n" + source;
  if (const auto found = cache.find(key)) {
    const std::size_t end = found->find('\0');
    return {found->substr(end + 1), found->substr(0, end)};
  }
  Binary binary = run(source, options);
  cache.store(key, binary.log + '\0' + binary.code);
  return binary;
}

Binary Compiler::compile_unspilled(std::string source, const std::string& architecture,
                                   const DiskCache& cache) const {
  Binary binary = compile(source, architecture, cache);
  const std::size_t bound = source.rfind(kResidentBlocks);
  if (bound == std::string::npos || resources_in(binary.log).spilled_bytes == 0) return binary;
  return compile(source.replace(bound, kResidentBlocks.size(), ", 1"), architecture, cache);
}

}  // namespace lanewise::gpu
