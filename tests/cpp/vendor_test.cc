// Very large matrices, which go to the system's BLAS and LAPACK where the build asked for them.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <thread>
#include <vector>

#include "backends/cpu/blas.h"
#include "lanewise/lanewise.h"

namespace lanewise {
namespace {

class Vendor : public testing::Test {
 protected:
  static constexpr int kOrder = 770;

  Array random_matrix() {
    Array a(DType::float64, {kOrder, kOrder});
    std::ranges::generate(a.values<double>(), [&] { return std::normal_distribution()(random); });
    return a;
  }

  std::mt19937 random{1};  // NOLINT(*-msc*, *-random-generator-seed): repeatable on purpose
  const Context many{.threads =
                         std::max(16, static_cast<int>(std::thread::hardware_concurrency()))};
  const Array a = random_matrix(), b = random_matrix();
};

TEST_F(Vendor, SolvesWithAProductOfLargeMatrices) {
  const std::vector<double> ones(kOrder, 1);
  // The right-hand side takes a way that BLAS has no part in.
  const Array rhs = matvec(a, matvec(b, view(ones, {kOrder}), {.trans = Trans::transpose}));
  const Array x = solve(matmul(a, b, {.trans_b = Trans::transpose}, many), rhs, {}, many);
  for (const double value : x.values<double>()) ASSERT_NEAR(value, 1, 1e-6);
}

#if LANEWISE_SYSTEM_BLAS
/// Our own kernels are right too, so it takes the last bit to tell who did the work.
class SystemBlas : public Vendor {
 protected:
  static constexpr auto kDouble = static_cast<std::size_t>(DType::float64);

  void SetUp() override {
    ASSERT_NE(cpu::blas().name, "") << "install OpenBLAS, or pass -DLANEWISE_SYSTEM_BLAS=OFF";
  }
};

TEST_F(SystemBlas, ComputesALargeProduct) {
  const Array expected(DType::float64, a.shape());
  const double one = 1;
  const double zero = 0;
  cpu::blas().gemm[kDouble]("N", "N", &kOrder, &kOrder, &kOrder, &one, b.data(), &kOrder, a.data(),
                            &kOrder, &zero, expected.data(), &kOrder);  // cᵀ = bᵀ aᵀ
  const Array found = matmul(a, b, {}, many);
  EXPECT_TRUE(std::ranges::equal(found.values<double>(), expected.values<double>()));
}

TEST_F(SystemBlas, ComputesALargeLu) {
  const Array lu(DType::float64, a.shape());
  std::vector<int> pivots(kOrder);
  lu_factor(a.transposed(), lu.transposed(), view(pivots, {kOrder}), {}, many);

  std::vector<int> expected_pivots(kOrder);
  int info = 0;
  cpu::blas().getrf[kDouble](&kOrder, &kOrder, a.data(), &kOrder, expected_pivots.data(), &info);
  EXPECT_TRUE(std::ranges::equal(lu.values<double>(), a.values<double>()));
  EXPECT_EQ(pivots, expected_pivots);
}
#endif

}  // namespace
}  // namespace lanewise
