// What reaches a back end when an operand is shared across the batch.
#include <gtest/gtest.h>

#include <vector>

#include "backends/table.h"
#include "lanewise/lanewise.h"

namespace lanewise {
namespace {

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
