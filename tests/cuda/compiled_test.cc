// The kernels of single calls that are compiled at run time: their very texts under the emulation,
// and what the real compilers make of them.
#include <gmock/gmock.h>

#include <cstdlib>
#include <thread>

#include "backends/cuda/codegen/compiler.h"
#include "device_fixture.h"
#include "emulation/emulation.h"
#include "support/derivatives.h"

namespace lanewise::test {
namespace {

/// What `work` compiles, in a context that has no kernel yet.
std::vector<std::string> texts_of(FunctionRef<void()> work) {
  emulation::reset();
  emulation::controls().keeps_texts = true;
  std::jthread([&] {
    emulation::enter_new_context(0);
    work();
  }).join();
  return emulation::log().texts;
}

gpu::Resources resources_of(const std::string& text, const char* architecture) {
  static const gpu::Compiler nvrtc(DeviceKind::cuda, {LANEWISE_REAL_NVRTC});
  return gpu::resources_in(nvrtc.compile_unspilled(text, architecture, gpu::DiskCache("")).log);
}

struct Workload {
  const char* operation;
  Extents extents;
  Flags flags = {};
};

class Compiled : public DeviceTest {
 protected:
  Problem sample(const Workload& work, DType dtype, Index count = 5) {
    return Problem::sample(operation_named(work.operation), {dtype, work.flags, work.extents},
                           count, random_);
  }

  Random random_;
};

TEST_F(Compiled, AnExactTextGivesTheBitsOfItsKernelForAnyPlan) {
  const std::vector<std::tuple<Workload, DType, Layout>> cases{
      {{"inv", {3}}, DType::bfloat16, Layout::contiguous},
      {{"solve", {13, 2}}, DType::float32, Layout::contiguous},
      {{"lu_factor", {12, 1, 10}}, DType::complex64, Layout::column_major},
      {{"cholesky", {50}}, DType::float64, Layout::contiguous},
      {{"matmul", {8, 12}}, DType::float32, Layout::contiguous}};
  for (const auto& [work, dtype, layout] : cases) {
    const Problem problem = sample(work, dtype, 19);
    const Setting setting{.layouts = {layout}};
    const Outcome expected = run(standard_backend(), problem, setting);
    setenv("LANEWISE_COMPILE_EXACT", "1", 1);
    const auto texts = texts_of([&] {
      EXPECT_TRUE(has_bits_of(run(standard_backend(), problem, setting), expected)) << problem;
    });
    unsetenv("LANEWISE_COMPILE_EXACT");
    ASSERT_EQ(texts.size(), 1);
    EXPECT_EQ(resources_of(texts[0], "sm_80").local_bytes, 0) << problem;
    static const gpu::Compiler hiprtc(DeviceKind::rocm, {"libhiprtc.so", "libamdhip64.so"});
    EXPECT_NO_THROW(std::ignore = hiprtc.compile(texts[0], "gfx90a", gpu::DiskCache("")));
  }
}

TEST_F(Compiled, OneExactKernelServesEveryBatch) {
  for (const char* name : {"solve", "matmul"}) {
    const auto texts = texts_of([&] {
      for (const Index count : {1, 2, 70, 301})
        run(standard_backend(), sample({name, {10}}, DType::float32, count));
    });
    EXPECT_EQ(texts.size(), 1) << name;
  }
}

class CompiledOfType : public Compiled, public testing::WithParamInterface<DType> {};

/// On an H100 the eliminations collapsed above about 170 registers.
TEST_P(CompiledOfType, ExactKernelsLeaveRegistersToSpare) {
  const std::array<Index, 6> orders{7, 12, 15, 16, 27, 32};
  std::size_t turn = 0;
  for (const char* name : {"inv", "solve", "lu_factor", "cholesky", "solve_triangular", "matmul"}) {
    for (std::size_t k = turn++ % 2; k < orders.size(); k += 2) {
      const Index n = orders.at(k);
      const bool is_wide = name == std::string("matmul") || n == orders.back();
      const Problem problem = sample({name, {n, is_wide ? n : 1}}, GetParam());
      const auto texts = texts_of([&] { run(standard_backend(), problem); });
      const gpu::Resources used = resources_of(texts.at(0), "sm_90");
      EXPECT_EQ(used.spilled_bytes, 0) << problem;
      EXPECT_LE(used.local_bytes, 8) << problem;  // which a double's slow division may call with
      EXPECT_THAT(used.registers, testing::AllOf(testing::Gt(16), testing::Le(170))) << problem;
    }
  }
}

TEST_P(CompiledOfType, ASmallCallAndItsGradientAreOneLaunchEach) {
  for (const Workload& work : std::vector<Workload>{{"eigh", {3}},
                                                    {"svd", {3}},
                                                    {"svd", {2, 1, 5}},
                                                    {"polar", {3}},
                                                    {"qr", {3, 1, 4}},
                                                    {"lstsq", {3, 1, 6}},
                                                    {"expm", {2}},
                                                    {"solve", {5}},
                                                    {"lu_factor", {4}},
                                                    {"matmul", {6, 6}}}) {
    const Pullback pullback = Pullback::sample(sample(work, GetParam(), 37), random_);
    const auto texts = texts_of([&] {
      EXPECT_TRUE(is_accurate(pullback.problem, run(generating_backend(), pullback.problem)));
      EXPECT_EQ(std::exchange(emulation::log().calls["launch"], 0), 1) << pullback.problem;
      EXPECT_TRUE(
          are_accurate(pullback, gradients(generating_backend(), pullback, {.saves = false})));
      EXPECT_EQ(emulation::log().calls["launch"], 2) << pullback.problem;
    });
    ASSERT_GE(texts.size(), 2);
    for (const std::string& text : {texts.front(), texts.back()})
      EXPECT_EQ(resources_of(text, "sm_90").local_bytes, 0) << pullback.problem;
  }
}

INSTANTIATE_TEST_SUITE_P(, CompiledOfType, testing::Values(DType::float32, DType::float64),
                         [](const auto& info) { return std::string(to_string(info.param)); });

}  // namespace
}  // namespace lanewise::test
