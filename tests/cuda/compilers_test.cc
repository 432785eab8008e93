// The real NVRTC and hipRTC on generated text. It needs no GPU.
#include <gmock/gmock.h>

#include <set>

#include "backends/cuda/codegen/compiler.h"
#include "backends/cuda/codegen/tasks.h"
#include "lanewise/lanewise.h"

namespace lanewise::gpu {
namespace {

using items::Items;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// It takes host memory for a GPU's, and keeps the text that it is asked to launch.
class Collector final : public Backend {
 public:
  Collector(DeviceKind kind, std::set<std::string>& texts) : kind_(kind), texts_(texts) {}

  [[nodiscard]] std::string_view name() const override { return "collector"; }
  [[nodiscard]] DeviceKind device_kind() const override { return kind_; }
  [[nodiscard]] bool run_any(const AnyTask& task, const Context& /*context*/) const override {
    if (const auto* limits = task.as<LimitsTask>())
      *limits->found = {kind_ == DeviceKind::cuda ? 32 : 64, 1 << 20, 1 << 20};
    if (const auto* launch = task.as<LaunchTask>()) texts_.insert(launch->source->text);
    return true;
  }

 private:
  DeviceKind kind_;
  std::set<std::string>& texts_;
};

/// Between them they use every part of the text.
std::set<std::string> texts_for(DeviceKind kind) {
  const Fused fused({2, 2, 1}, [](const Items& x) -> Items {
    static const std::vector<double> kTable(1200, 0.5);
    const auto step = [&](const Items& carry, const Items& row) -> items::Scanned {
      return {{sin(solve(x[0], carry[0]) + row[0] * det(x[0]))}, carry};
    };
    const auto [last, ys] = items::scan(step, {(eigh(x[0]).eigenvectors + expmh(x[0]))[0]}, {x[1]});
    const Item picked = take(real(last[0]), x[2] * x[2]).astype(DType::float64);
    return {ys[0], tanh(picked) + take(Item(view(kTable, {1200})), x[2]), picked > 0.0};
  });
  std::set<std::string> texts;
  const Collector collector(kind, texts);
  const Context context{.backend = &collector};
  for (const DType dtype : {DType::float16, DType::bfloat16, DType::complex128}) {
    const auto blank = [&](DType type, const Shape& shape) {
      return Array(type, shape, {kind, 0}, context);
    };
    const Array a = blank(dtype, {2, 2}), rows = blank(dtype, {3, 70, 2}),
                info = blank(DType::int32, {2, 3});
    const Array k = blank(DType::int64, {2, 1, 2});
    const std::vector<Array> results = fused({ConstView(a).adjoint(), rows, k}, {info}, context);
    fused.vjp({a, rows, k}, {results[0], {}, {}}, {blank(dtype, a.shape()), {}, {}}, context);
  }
  return texts;
}

TEST(Compilers, NvrtcTakesEveryForm) {
  const std::set<std::string> texts = texts_for(DeviceKind::cuda);
  EXPECT_EQ(texts.size(), 6);
  EXPECT_THAT(texts, testing::Contains(HasSubstr("steps::join_modes<")).Times(3));
  for (const std::string& text : texts) {
    const Binary binary = Compiler::of(DeviceKind::cuda).compile(text, "sm_80", DiskCache(""));
    EXPECT_TRUE(binary.code.starts_with("\177ELF"));
    EXPECT_GT(resources_in(binary.log).registers, 16);
  }
  EXPECT_THAT(Compiler::of(DeviceKind::cuda).compile(*texts.begin(), "sm_990", DiskCache("")).code,
              HasSubstr(".entry lanewise_items"));
}

TEST(Compilers, HiprtcTakesEveryForm) {
  const Compiler compiler(DeviceKind::rocm, {"libhiprtc.so", "libamdhip64.so"});
  for (const std::string& text : texts_for(DeviceKind::rocm))
    EXPECT_THAT(compiler.compile(text, "gfx90a", DiskCache("")).code, HasSubstr("lanewise_items"));
}

TEST(Compilers, SpillsAreRead) {
  const char* const text = R"(
    extern "C" __global__ void __launch_bounds__(1024, 2) lanewise_items(float* x, int n) {
      float held[99];
      for (int i = 0; i < 99; ++i) held[i] = x[i];
      for (int trip = 0; trip < n; ++trip) for (int i = 0; i < 99; ++i) held[i] *= held[98 - i];
      for (int i = 0; i < 99; ++i) x[i] = held[i];
    })";
  const Resources found =
      resources_in(Compiler::of(DeviceKind::cuda).compile(text, "sm_90", DiskCache("")).log);
  EXPECT_EQ(found.registers, 32);
  EXPECT_GT(found.local_bytes, 0);
  EXPECT_GT(found.spilled_bytes, 0);
}

TEST(Compilers, ErrorsSayWhatIsWrong) {
  EXPECT_THAT([] { Compiler(DeviceKind::cuda, {"libm.so.6"}); },
              ThrowsMessage<BackendError>(HasSubstr("nvidia-cuda-nvrtc")));
  EXPECT_THAT(
      [] { std::ignore = Compiler::of(DeviceKind::cuda).compile("oops", "sm_90", DiskCache("")); },
      ThrowsMessage<BackendError>(HasSubstr("oops")));
}

}  // namespace
}  // namespace lanewise::gpu
