// What reaches a back end when work can be shared: across the batch, or among derivatives.
#include <gmock/gmock.h>

#include <vector>

#include "backends/table.h"
#include "lanewise/lanewise.h"

namespace lanewise {
namespace {

using testing::AnyOf;

struct Work {
  Index factorisations = 0;
  Index products = 0;
};

/// Computes nothing, and counts what it is asked for.
class Counter final : public Backend {
 public:
  explicit Counter(Work& work) : work_(work) {}

  [[nodiscard]] std::string_view name() const override { return "counter"; }
  [[nodiscard]] bool run_any(const AnyTask& task, const Context& /*context*/) const override {
    if (const auto* product = task.as<MatmulTask>()) work_.products += count(product->c);
    if (const auto* lu = task.as<LuTask>()) work_.factorisations += count(lu->a);
    if (const auto* cholesky = task.as<CholeskyTask>()) work_.factorisations += count(cholesky->a);
    if (const auto* solve = task.as<SolveTask>();
        solve != nullptr && needs_factoring(solve->form)) {
      work_.factorisations += count(solve->a);
    }
    return true;
  }

 private:
  static Index count(const ConstView& stack) { return element_count(stack.batch_shape()); }

  Work& work_;
};

TEST(Sharing, EachDistinctMatrixIsFactoredOnce) {
  const Array a(DType::float64, {5, 1, 256, 256});
  const Array b(DType::float64, {200, 256, 1});
  for (const Assume assume : {Assume::general, Assume::positive_definite}) {
    Work work;
    const Counter counter(work);
    solve(a, b, {.assume = assume}, {.backend = &counter});
    EXPECT_EQ(work.factorisations, 5);
    solve(a.broadcast_to({5, 200, 256, 256}), b, {.assume = assume}, {.backend = &counter});
    EXPECT_EQ(work.factorisations, 10);
  }
}

TEST(Sharing, AJacobiansPassesShareOneFactorisation) {
  const Array a(DType::float64, {12, 12});
  for (const bool has_few_rows : {false, true}) {
    const auto solved = [&](const std::vector<Item>& x) {
      const Item y = items::solve(x[0], x[1]);
      return has_few_rows ? y.sliced(0, 0, 3) : y;
    };
    Work work;
    const Counter counter(work);
    const Fused fused({2, 2}, [&](const items::Items& x) -> items::Items {
      return {items::jacobian(solved)(x)};
    });
    std::ignore = fused({a, a}, {}, {.backend = &counter});
    EXPECT_THAT(work.factorisations, AnyOf(1, 2));  // the function's own may be another
  }
}

TEST(Sharing, AStackTimesOneMatrixIsOneProduct) {
  const Array a(DType::float32, {2048, 8, 1, 256});
  const Array b(DType::float32, {8, 256, 256});
  Work work;
  const Counter counter(work);
  matmul(a, b, {}, {.backend = &counter});
  EXPECT_EQ(work.products, 8);
}

}  // namespace
}  // namespace lanewise
