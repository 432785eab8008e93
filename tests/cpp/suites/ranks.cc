// Dependent columns are found whatever rounding makes of them, and independent ones are kept.
#include <gmock/gmock.h>

#include "support/derivatives.h"
#include "support/fixtures.h"

namespace lanewise::test {
namespace {

using testing::Each;
using testing::Gt;

class Ranks : public TargetTest {
 protected:
  static Problem problem_of(const char* name, const std::vector<Matrices>& inputs,
                            const Flags& flags = {}) {
    const Matrix& a = inputs[0][0];
    const Extents extents{a.cols(), inputs.back()[0].cols(), a.rows()};
    return Problem::given(name, {dtype(), flags, extents}, inputs);
  }

  /// The `info` of each way to a solution: the inverse, one column, several, the transpose, and a
  /// matrix that is shared.
  static std::vector<std::vector<std::int32_t>> infos_of(const Matrices& a,
                                                         Assume assume = Assume::general) {
    const Index n = a[0].rows();
    const Matrices column(a.size(), Matrix(n, 1, 1));
    const Flags flags{.assume = assume};
    Problem shared = problem_of("solve", {a, Matrices(2 * a.size(), column[0])}, flags);
    shared.batch = {2, std::ssize(a)};
    shared.inputs[1].shape = shared.batch.followed_by({n, 1});
    std::vector<std::vector<std::int32_t>> infos;
    for (const Problem& problem :
         {problem_of("inv", {a}, flags), problem_of("solve", {a, column}, flags),
          problem_of("solve", {a, Matrices(a.size(), Matrix(n, 3, 1))}, flags),
          problem_of("solve", {a, column}, {.trans = Trans::adjoint, .assume = assume}), shared}) {
      const Outcome outcome = run(problem);
      for (Index i = 0; i < problem.count(); ++i)
        EXPECT_TRUE(outcome.info[i] == 0 || is_all_nan(outcome.at(i)[0])) << problem;
      infos.emplace_back(outcome.info.begin(), outcome.info.begin() + std::ssize(a));
    }
    return infos;
  }

  /// The last column is `factor` times the first.
  static Matrix dependent(Matrix a, double factor) {
    for (Index i = 0; i < a.rows(); ++i) a(i, a.cols() - 1) = factor * a(i, 0);
    return rounded(dtype(), a);
  }

  /// Rows and columns times powers of two, which span a quarter of the type's range each.
  Matrix badly_scaled(const Matrix& a) {
    const int most = std::ilogb(limits(dtype()).largest) / 4;
    const auto scales = [&] {
      std::vector<Value> all(a.rows());
      for (Value& each : all) each = std::ldexp(1, static_cast<int>(random().real() * most));
      return diagonal_matrix(all);
    };
    const Matrix rows = scales();
    return rounded(dtype(), rows * a * scales());
  }

  /// Only a CPU measures a small pivot again.
  static bool measures_pivots() { return backend().device_kind() == DeviceKind::cpu; }
};

TEST_P(Ranks, EverySingularMatrixOfFourDigitsFails) {
  Matrices all;
  for (int digits = 0; digits < 9 * 9 * 9 * 9; ++digits) {
    const auto digit = [&](int place) {
      const int value = digits / place % 9 + 1;
      return static_cast<double>(value);
    };
    if (digit(1) * digit(729) == digit(9) * digit(81))
      all.push_back({{digit(1), digit(9)}, {digit(81), digit(729)}});
  }
  ASSERT_EQ(all.size(), 209);
  EXPECT_THAT(infos_of(all), Each(Each(2)));
  EXPECT_THAT(infos_of({{{1, 2, 3}, {4, 5, 6}, {7, 8, 9}}}), Each(Each(Gt(0))));
}

TEST_P(Ranks, EqualColumnsAreSingular) {
  for (const Index n : platform().tier_sizes) {
    if (n == 1) continue;
    const Index count = n <= 18 ? 40 : 12;
    Matrices a;
    for (Index i = 0; i < count; ++i) {
      Matrix one = dependent(uniform_matrix(n, n, dtype(), random()), i % 2 == 0 ? 1 : -2);
      for (Index row = 0; i % 4 == 3 && n > 3 && row < n; ++row) one(row, n / 2) = one(row, 0);
      a.push_back(i % 3 == 0 && dtype() != DType::float16 ? badly_scaled(one) : one);
    }
    for (const auto& info : infos_of(a)) {
      EXPECT_LE(std::ranges::count(info, 0), measures_pivots() ? 0 : count / 2) << "n=" << n;
    }
  }
}

TEST_P(Ranks, ASemidefiniteMatrixFailsThoughItsLastPivotRoundsUp) {
  Index rounded_up = 0, missed = 0;
  for (const Index n : platform().tier_sizes) {
    if (n == 1) continue;
    Matrices a;
    for (int i = 0; i < 16; ++i) {
      Matrix& one = a.emplace_back(positive_definite_matrix(Kind::benign, n, dtype(), random()));
      for (Index j = 0; j < n; ++j) one(n - 1, j) = one(0, j);
      for (Index j = 0; j < n; ++j) one(j, n - 1) = one(j, 0);
    }
    const auto by_sign_alone = run(problem_of("cholesky", {a})).info;
    for (const auto& info : infos_of(a, Assume::positive_definite)) {
      rounded_up += std::ranges::count(by_sign_alone, 0);
      missed += std::ranges::count(info, 0);
    }
  }
  // A root and a quotient can leave a pivot of 2 eps, which only measuring tells from an exact one.
  EXPECT_LE(missed, measures_pivots() ? 0 : rounded_up * 3 / 4);
  EXPECT_THAT(infos_of({{{2, 2}, {2, 2}}}, Assume::positive_definite), Each(Each(2)));
}

TEST_P(Ranks, ALostPivotSpoilsTheGradientsToo) {
  for (const Index n : platform().tier_sizes) {
    if (n == 1) continue;
    Matrix a = Matrix::identity(n);
    a(0, n - 1) = 2;
    a(n - 1, 0) = 3;
    a(n - 1, n - 1) = 6;
    const Pullback pullback = Pullback::of_sum(problem_of("solve", {{a}, {Matrix(n, 1, 1)}}));
    for (const VjpSetting& setting : {VjpSetting{}, {.saves = false}, {.needs = 2, .saves = false}})
      EXPECT_TRUE(is_all_nan(gradients(backend(), pullback, setting)[1].matrices[0])) << n;
  }
}

TEST_P(Ranks, AFactorisationKeepsALostPivotForInverseIteration) {
  const double third = rounded(compute_type(dtype()), Matrix(1, 1, 1.0 / 3))(0, 0).real();
  const Matrix lu = run(problem_of("lu_factor", {{{{1, 2}, {3, 6}}}})).at(0)[0];
  const double fused = rounded(dtype(), Matrix(1, 1, std::fma(-third, 6, 2)))(0, 0).real();
  // Without a fused multiply-add the pivot is 0. The portable kernels have one only on tests/wide.
  const bool fuses =
      backend().name() == "portable" ? lu(1, 1) != 0.0 : backend().name() != "reference";
  EXPECT_EQ(lu(1, 1), fuses ? fused : 0);
}

TEST_P(Ranks, AnExactPivotIsKeptHoweverSmall) {
  const double eps = limits(dtype()).eps;
  for (const Index n : platform().tier_sizes) {
    if (n < 3) continue;
    Matrices a(measures_pivots() ? 3 : 1, Matrix::identity(n));
    for (Matrix& each : a) each(0, n - 1) = each(n - 1, 0) = 1;
    a[0](n - 1, n - 1) = 1 + 2 * eps;
    if (measures_pivots()) {
      a[1](n - 1, n - 1) = 1 - eps;
      a[2](n - 1, 1) = 1;
      a[2](1, n - 1) = eps / 64;
    }
    EXPECT_THAT(infos_of(a), Each(Each(0))) << "n=" << n;
    EXPECT_THAT(infos_of({a[0]}, Assume::positive_definite), Each(Each(0))) << "n=" << n;
  }
}

TEST_P(Ranks, BadScalingFailsNoMatrix) {
  if (dtype() == DType::float16) return;  // which has no range to scale in
  for (const Index n : platform().tier_sizes) {
    Matrices a;
    for (const Kind kind : {Kind::benign, Kind::lower, Kind::condition_2, Kind::condition_root,
                            Kind::condition_worst}) {
      for (int i = 0; i < 2; ++i)
        a.push_back(badly_scaled(general_matrix(kind, n, n, dtype(), random())));
    }
    EXPECT_THAT(infos_of(a), Each(Each(0))) << "n=" << n;
  }
}

class LongRanks : public Ranks {
 protected:
  static std::vector<std::pair<Index, Index>> shapes() {
    const Index most = 100 * platform().longest_hard;
    return {{25, 2}, {300, 2}, {2000, 3}, {most, 2}, {most / 5, 7}};
  }

  /// Of the matrices and of their transposes, alone and in a batch that fills the lanes.
  static void expect_rank(const Matrix& a, Index rank) {
    for (const Matrix& each : {a, transpose(a)}) {
      for (const std::size_t count : {1, a.rows() <= 2000 ? 16 : 1}) {
        EXPECT_THAT(run(problem_of("matrix_rank", {Matrices(count, each)})).outputs[0].matrices,
                    Each(Matrix(1, 1, static_cast<double>(rank))))
            << each.rows() << " x " << each.cols();
      }
    }
  }
};

TEST_P(LongRanks, DependentColumnsAreFoundAtAnyHeight) {
  auto all = shapes();
  if (backend().name() != "reference") all.emplace_back(20 * platform().longest_hard, 50);
  for (const auto& [rows, cols] : all) {
    if (rows < 4 * cols || (is_half(dtype()) && cols > 7)) continue;
    Matrix a = uniform_matrix(rows, cols, dtype(), random(), 0.1);
    // Equal terms round alike, which is the worst case of a sum.
    for (Index i = 0; i < rows; ++i) a(i, 0) = is_complex(dtype()) ? Value(0.7, 0.3) : 0.7;
    expect_rank(dependent(a, 0.9), cols - 1);
  }
}

TEST_P(LongRanks, TheCutOffDoesNotGrowWithTheHeight) {
  for (const auto& [rows, cols] : shapes()) {
    Matrix a = uniform_matrix(rows, cols, dtype(), random());
    for (Index i = 0; i < rows; ++i) a(i, cols - 1) *= 24 * limits(dtype()).eps;
    expect_rank(rounded(dtype(), a), cols);
  }
}

TEST_P(LongRanks, ALineThroughTwentyFiveYearsHasItsSlope) {
  if (is_half(dtype())) return;  // which cannot tell the years apart
  for (const Index rows : {25, 2000}) {
    Matrix a(rows, 2, 1), b(rows, 1);
    for (Index i = 0; i < rows; ++i) {
      a(i, 1) = static_cast<double>(2000 + i % 25);
      b(i, 0) = 3.0 + (a(i, 1) - 2000.0) / 2.0;
    }
    const Matrices fit = run(problem_of("lstsq", {{a}, {b}})).at(0);
    EXPECT_EQ(fit[2](0, 0), 2.0);
    EXPECT_NEAR(fit[0](1, 0).real(), 0.5, 1e-3);
  }
}

LANEWISE_INSTANTIATE(Ranks, nullptr);
LANEWISE_INSTANTIATE(LongRanks, nullptr);

}  // namespace
}  // namespace lanewise::test
