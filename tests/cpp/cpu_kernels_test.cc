// The CPU's kernels at every shape for which they have a path, held to exact answers.
#include <gtest/gtest.h>

#include <cstring>
#include <random>

#include "lanewise/backward_tasks.h"
#include "support/fixtures.h"

namespace lanewise::test {
namespace {

class CpuKernels : public TargetTest {
 protected:
  /// Any values that `draw` gives, in the test's type.
  template <class Draw>
  static Array drawn(const Shape& shape, Draw draw) {
    const DType wide = compute_type(dtype());
    const Array values(wide, shape);
    const Index count = values.size() * (is_complex(wide) ? 2 : 1);
    for (Index i = 0; i < count; ++i) {
      if (real_type(wide) == DType::float32) static_cast<float*>(values.data())[i] = draw();
      if (real_type(wide) == DType::float64) static_cast<double*>(values.data())[i] = draw();
    }
    Array result(dtype(), shape);
    EXPECT_TRUE(reference().run_any(
        CopyTask{as_stack<std::byte>(values), as_stack<std::byte>(result)}, {}));
    return result;
  }

  /// Their products and sums are exact in any order. A half type then has to round, often at a tie.
  Array integers(const Shape& shape, int most = 15) {
    return drawn(shape, [&] {
      return static_cast<float>(std::uniform_int_distribution(-most, most)(engine_));
    });
  }
  Array reals(const Shape& shape) {
    return drawn(shape, [&] { return std::normal_distribution<float>()(engine_); });
  }

  /// Alone and in place, as the reference back end has it.
  testing::AssertionResult multiplies(const ConstView& a, const ConstView& b, double alpha) {
    const Array expected = matmul(a, b, {.alpha = alpha}, {.backend = &reference()});
    const Array sum = integers(expected.shape());
    const Array expected_sum =
        matmul(a, b, {.alpha = alpha, .add = sum}, {.backend = &reference()});
    matmul(a, b, sum, {.alpha = alpha, .add = sum}, {.backend = &backend()});
    if (same_bits(matmul(a, b, {.alpha = alpha}, {.backend = &backend()}), expected) &&
        same_bits(sum, expected_sum))
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << to_string(a.shape()) << " @ " << to_string(b.shape());
  }

  static bool same_bits(const Array& x, const Array& y) {
    return std::memcmp(x.data(), y.data(), x.size() * size_of(x.dtype())) == 0;
  }
  static const Backend& reference() { return find_backend("reference"); }

 private:
  template <class Byte>
  static BasicView<Byte> as_stack(const BasicView<Byte>& x) {
    return x.restrided({1, 1, x.size()}, {0, 0, 1});
  }

  std::mt19937 engine_{1};  // NOLINT(*-msc*, *-random-generator-seed): repeatable on purpose
};

TEST_P(CpuKernels, MultiplyInEveryShapeOfBlock) {
  const std::array<Index, 7> depths{1, 2, 5, 8, 13, 14, 67};
  std::size_t turn = 0;
  for (Index m = 1; m <= 10; ++m) {
    for (Index n = 1; n <= 84; n += n < 34 ? 1 : 5) {
      const Index k = depths[turn++ % depths.size()];
      ASSERT_TRUE(multiplies(integers({2, m, k}), integers({2, k, n}), turn % 3 == 0 ? 2 : 1));
    }
  }
}

TEST_P(CpuKernels, MultiplyWhatNeedsSeveralListsOfBlocksOrIsFetchedAhead) {
  ASSERT_TRUE(multiplies(integers({2, 300, 9}), integers({2, 9, 60}), 1));
  ASSERT_TRUE(multiplies(integers({1, 20, 400}), integers({1, 400, 260}), 1));
  ASSERT_TRUE(multiplies(integers({401, 15, 17}), integers({401, 17, 18}), 1));
}

TEST_P(CpuKernels, MultiplyFewRowsByALargeMatrix) {
  for (const Index m : {1, 4})
    ASSERT_TRUE(multiplies(integers({2, m, 403}), integers({2, 403, 259}), 2));
}

TEST_P(CpuKernels, SplitALongInnerAxis) {
  for (const auto& [m, n] : {std::pair<Index, Index>{1, 1}, {3, 2}, {1, 8}, {5, 17}}) {
    const Index k = (m == 3 ? 4 << 17 : 2 << 17) / (m + n) + 37;
    ASSERT_TRUE(multiplies(integers({2, m, k}, 2), integers({k, n}, 2), 2));
    ASSERT_TRUE(
        multiplies(integers({k, m}, 2).transposed(), ConstView(integers({n, k}, 2)).adjoint(), 1));
  }
}

TEST_P(CpuKernels, SumALongInnerAxisAlikeOnAnyThreads) {
  const Array a = reals({4, 70'000});
  const Array b = reals({70'000, 5});
  const Array alone = matmul(a, b, {}, {.backend = &backend(), .threads = 1});
  for (const int threads : {2, 7})
    EXPECT_TRUE(same_bits(matmul(a, b, {}, {.backend = &backend(), .threads = threads}), alone));
}

TEST_P(CpuKernels, KeepNanThroughTheRoundingOfAProduct) {
  // The lowest bits of this one would carry into its sign.
  const auto nan = std::bit_cast<double>(~std::uint64_t{0} >> 1U);
  const Array c =
      matmul(integers({8, 8}), integers({8, 8}), {.alpha = nan}, {.backend = &backend()});
  const Array wide(compute_type(dtype()), {1, 8, 8});
  ASSERT_TRUE(reference().run_any(CopyTask{c.with_axis(0), wide}, {}));
  EXPECT_TRUE(real_type(wide.dtype()) == DType::float32
                  ? std::isnan(*static_cast<float*>(wide.data()))
                  : std::isnan(*static_cast<double*>(wide.data())));
}

TEST_P(CpuKernels, FactorByPanelsAsInLanes) {
  for (const Index n : {14, 15, 16, 17, 30, 64}) {
    const Array a = reals({11, n, n});
    // No row or column of this one is contiguous, which leaves it to the lanes.
    const Array room(dtype(), {11, n, 2 * n});
    const View spaced = room.sliced(-1, 0, n, 2);
    copy(a, spaced);
    const Array by_columns(dtype(), a.shape());
    copy(a, by_columns.transposed());
    const Context context{.backend = &backend()};
    const auto expected = lu_factor(spaced, {}, context);
    const Array b = reals({11, n, 1});
    for (const ConstView& same : {ConstView(a), ConstView(by_columns.transposed())}) {
      const auto found = lu_factor(same, {}, context);
      ASSERT_TRUE(same_bits(found.lu, expected.lu) && same_bits(found.pivots, expected.pivots))
          << n;
      ASSERT_TRUE(same_bits(solve(same, b, {}, context), solve(spaced, b, {}, context))) << n;
    }
  }
}

TEST_P(CpuKernels, TakeTheGradientsOfFactoredSolves) {
  class Counter final : public Backend {
   public:
    [[nodiscard]] std::string_view name() const override { return "counter"; }
    [[nodiscard]] bool run_any(const AnyTask& task, const Context& context) const override {
      names.push_back(task.name());
      return backend().run_any(task, context);
    }
    mutable std::vector<std::string_view> names;
  } const counter;
  const Array a = reals({3, 5, 5});
  const Array g = reals({3, 5, 5});
  const auto [lu, pivots] = lu_factor(a);
  const Array first(dtype(), a.shape());
  const Array second(dtype(), a.shape());
  lu_solve_vjp(lu, pivots, a, g, {first, second}, {}, {.backend = &counter});
  cholesky_solve_vjp(a, a, g, {first, second}, {}, {.backend = &counter});
  EXPECT_EQ(counter.names, (std::vector{FactoredVjpTask::kName, FactoredVjpTask::kName}));
}

std::vector<Target> optimised_targets() {
  std::vector<Target> all = targets();
  std::erase_if(all, [](const Target& target) { return target.backend->name() == "reference"; });
  return all;
}

INSTANTIATE_TEST_SUITE_P(, CpuKernels, testing::ValuesIn(optimised_targets()),
                         testing::PrintToStringParamName());
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(CpuKernels);

}  // namespace
}  // namespace lanewise::test
