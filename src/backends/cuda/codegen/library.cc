#include "backends/cuda/codegen/library.h"

#include <cstring>

#include "backends/cuda/codegen/compiler.h"
#include "backends/cuda/codegen/statements.h"
#include "backends/cuda/codegen/tasks.h"
#include "backends/cuda/codegen/texts.h"
#include "lanewise/eigen_tasks.h"
#include "lanewise/map_tasks.h"

namespace lanewise::gpu {
namespace {

std::string joined(std::span<const std::string_view> files) {
  std::string text;
  for (const std::string_view file : files) text += file;
  return text;
}

template <class Enum>
constexpr bool count_from_zero(std::initializer_list<Enum> values) {
  int expected = 0;
  return std::ranges::all_of(values, [&](Enum x) { return static_cast<int>(x) == expected++; });
}

/// The body of an enumeration, which the compiler checks against the real one.
#define LANEWISE_ENUMERATORS(Type, ...)            \
  [] {                                             \
    using enum Type;                               \
    static_assert(count_from_zero({__VA_ARGS__})); \
    return " : std::uint8_t {" #__VA_ARGS__ "};";  \
  }()
#define LANEWISE_NAME(name) #name ","

/// The little that kernels use of the public headers.
std::string public_names() {
  Code code;
  code.open("namespace lanewise ");
  code.line("using Index = std::int64_t;");
  code.line("enum class DType", LANEWISE_ENUMERATORS(DType, float32, float64, complex64, complex128,
                                                     float16, bfloat16, int32));
  code.line("enum class EntryFunction {", LANEWISE_FOR_EACH_ENTRY_FUNCTION(LANEWISE_NAME), "};");
  code.line("struct Status { enum { kFailed = ", Status::kFailed,
            ", kBadPivots = ", Status::kBadPivots, " }; };");
  code.open("struct CopyTask ");
  code.line("enum class Part", LANEWISE_ENUMERATORS(CopyTask::Part, all, lower, upper));
  code.line("enum class Diagonal", LANEWISE_ENUMERATORS(CopyTask::Diagonal, keep, zero, one));
  code.close(";");
  code.line("enum class Modes", LANEWISE_ENUMERATORS(Modes, eigen, singular, signed_singular));
  code.open("struct SpectrumTask ");
  code.line("enum class Function", LANEWISE_ENUMERATORS(SpectrumTask::Function, power, log, exp));
  code.close(";");
  code.open("struct SolveTask ");
  code.line("enum class Form", LANEWISE_ENUMERATORS(SolveTask::Form, general, positive_definite, lu,
                                                    cholesky, lower, upper));
  code.close(";");
  code.close();
  return code.text();
}

#undef LANEWISE_NAME
#undef LANEWISE_ENUMERATORS

}  // namespace

std::string common_text(int warp) {
  return message(joined(kStandardFiles), public_names(),
                 "namespace lanewise::gpu { constexpr int kWarp = ", warp,
                 "; constexpr bool kIsExact = true; }\n", joined(kCommonFiles));
}

std::string graph_text(bool with_steps) {
  return joined(kGraphFiles) + (with_steps ? joined(kScalarFiles) + joined(kStepFiles) : "");
}

std::string exact_text(int warp, const std::string& type, int threads,
                       std::span<const std::byte> plan) {
  std::vector<std::int32_t> words(plan.size() / sizeof(std::int32_t));
  std::memcpy(words.data(), plan.data(), plan.size());
  std::string list;
  for (const std::int32_t word : words) list += message(word, ",");

  Code code;
  code.open("namespace lanewise::gpu ");
  code.line("using Parameters = ", type, ";");
  code.open(R"(extern "C" __global__ void __launch_bounds__()", threads, kResidentBlocks, ") ",
            kItemsKernel, "(const Parameters given) ");
  code.line("constexpr std::array<int, ", words.size(), "> kPlan{", list, "};");
  code.line("Parameters kernel = given;");
  code.line("kernel.specialise(same_bits<Parameters::Plan>(kPlan));");
  code.line("kernel();");
  code.close();
  code.close();
  return common_text(warp) + joined(kScalarFiles) + joined(kExactFiles) + code.text();
}

}  // namespace lanewise::gpu
