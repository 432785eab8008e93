// Gradients that are known exactly. The loss is the sum of the result unless a test says otherwise.
#include "support/derivatives.h"
#include "support/fixtures.h"

namespace lanewise::test {
namespace {

class ExactDerivatives : public TargetTest {
 protected:
  /// One set of inputs, in a batch of three.
  static Pullback of_sum(std::string_view name, const Matrices& in, const Flags& flags = {}) {
    const Extents extents{in.front().cols(), in.back().cols(), in.front().rows()};
    std::vector<Matrices> inputs;
    for (const Matrix& input : in) inputs.emplace_back(3, input);
    return Pullback::of_sum(Problem::given(name, {dtype(), flags, extents}, inputs));
  }

  static Matrix gradient(const Pullback& pullback) {
    return gradients(backend(), pullback)[0].matrices[2];
  }

  /// Within a few roundings of the largest entry.
  static testing::AssertionResult is_near(const Matrix& found, const Matrix& wanted,
                                          double roundings = 8) {
    if (largest_entry(found - wanted) <= roundings * limits(dtype()).eps * largest_entry(wanted)) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << found << " is not " << wanted;
  }
};

TEST_P(ExactDerivatives, OfAProductHaveItsOperandsShapes) {
  const Problem problem{&operation_named("matmul"),
                        {dtype(), {.trans_b = Trans::transpose}, {2, 4, 1}},
                        {2, 3},
                        {{dtype(), {2, 3, 1, 2}, Matrices(6, Matrix(1, 2, 1))},
                         {dtype(), {3, 4, 2}, Matrices(3, Matrix(4, 2, 1))}}};
  const Stacks found = gradients(backend(), Pullback::of_sum(problem));
  EXPECT_EQ(found[0].matrices, Matrices(6, Matrix(1, 2, 4)));
  EXPECT_EQ(found[1].matrices, Matrices(3, Matrix(4, 2, 2)));
}

TEST_P(ExactDerivatives, OfASharedOperandAreNotSummedInAHalfType) {
  const Matrices ones(768, Matrix(1, 1, 1));
  const Problem problem =
      Problem::given("matmul", {dtype(), {.add = true}, {1}}, {ones, {ones[0]}, {ones[0]}});
  const Stacks found = gradients(backend(), Pullback::of_sum(problem));
  EXPECT_EQ(found[1].matrices[0], Matrix(1, 1, 768));
  EXPECT_EQ(found[2].matrices[0], Matrix(1, 1, 768));
}

TEST_P(ExactDerivatives, OfATallAndAWideLu) {
  EXPECT_TRUE(is_near(gradient(of_sum("lu_factor", {{{1, 2}, {4, 4}, {2, 6}}})),
                      {{0, 1.0 / 4}, {43.0 / 32, 15.0 / 32}, {-11.0 / 16, 15.0 / 16}}));
  EXPECT_TRUE(is_near(gradient(of_sum("lu_factor", {{{1, 2, 3}, {2, 2, 4}}})),
                      {{-2.5, 1, 1}, {2.25, 0.5, 0.5}}));
}

TEST_P(ExactDerivatives, OfUnreadEntriesAreZero) {
  for (const Matrix& a : {Matrix{{7, 2}, {5, 9}}, Matrix{{kNan, 2}, {kNan, kNan}}}) {
    const Flags flags{.triangle = Triangle::upper, .unit_diagonal = true, .vector = true};
    EXPECT_EQ(gradient(of_sum("solve_triangular", {a, transpose({{5, 1}})}, flags)),
              Matrix({{0, -1}, {0, 0}}));
  }
}

TEST_P(ExactDerivatives, OfALogDeterminantThroughCholesky) {
  // The factor's diagonal is 2, 1, so the gradient of 2 Σ log l_ii is diag(1, 2). The other
  // triangle of the factor is a constant, so its gradient is not read.
  Pullback pullback = of_sum("cholesky", {{{4, 2}, {2, 2}}});
  pullback.cotangents[0].matrices[2] = {{1, kNan}, {0, 2}};
  EXPECT_TRUE(is_near(gradient(pullback), {{0.5, -0.5}, {-0.5, 1}}));
}

TEST_P(ExactDerivatives, OfASingularDeterminantAreItsCofactors) {
  EXPECT_TRUE(is_near(gradient(of_sum("det", {{{2, 6}, {1, 3}}})), {{3, -1}, {-6, 2}}));
  EXPECT_TRUE(
      is_near(gradient(of_sum("det", {diagonal_matrix({5, 0, 2})})), diagonal_matrix({0, 10, 0})));
  EXPECT_EQ(gradient(of_sum("det", {diagonal_matrix({5, 0, 0})})), Matrix(3, 3));
  EXPECT_EQ(gradient(of_sum("det", {Matrix(1, 1)})), Matrix(1, 1, 1));
}

TEST_P(ExactDerivatives, OfADeterminantDoNotDependOnTheEntrysOwnRow) {
  // So a row may be replaced by zeros, or by another row, and keep its cofactors.
  for (const Index n : platform().tier_sizes) {
    const Matrix a = rounded(dtype(), 0.85 * general_matrix(Kind::benign, n, n, dtype(), random()));
    const Matrix regular = gradient(of_sum("det", {a}));
    const Index row = random().below(n);
    for (const double copied : {0, 1}) {
      Matrix singular = a;
      for (Index j = 0; j < n; ++j) singular(row, j) = copied * a((row + 1) % n, j);
      const Matrix found = gradient(of_sum("det", {singular}));
      Matrix wanted(n, n);
      for (Index j = 0; j < n; ++j) {
        wanted((row + 1) % n, j) = -copied * regular(row, j);
        wanted(row, j) = regular(row, j);
      }
      EXPECT_TRUE(is_near(found, wanted, 30 * std::sqrt(n))) << "n = " << n;
    }
  }
}

TEST_P(ExactDerivatives, OfADeterminantThatIsOutOfRangeAreInRange) {
  // The cube of s is out of range, and its square is not.
  const int exponent = std::ilogb(limits(dtype()).largest) * 9 / 20;
  for (const Assume assume : {Assume::general, Assume::positive_definite}) {
    for (const double s : {std::ldexp(1, exponent), std::ldexp(1, -exponent)}) {
      const Matrix a = s * Matrix{{1, 0.5, 0}, {0.5, 1, 0}, {0, 0, 1}};
      EXPECT_TRUE(is_near(gradient(of_sum("det", {a}, {.assume = assume})),
                          s * s * Matrix{{1, -0.5, 0}, {-0.5, 1, 0}, {0, 0, 0.75}}, 16));
    }
  }
  // Here it is the inverse that overflows.
  const double tiny = limits(dtype()).smallest();
  EXPECT_EQ(gradient(of_sum("det", {diagonal_matrix({2, tiny})})), diagonal_matrix({tiny, 2}));
}

TEST_P(ExactDerivatives, OfADeterminantShowWhatIsNotFinite) {
  for (const double bad : {kNan, kInfinity}) {
    EXPECT_EQ(count_nan(gradient(of_sum("det", {diagonal_matrix({1, bad, 2})}))), 9);
  }
}

LANEWISE_INSTANTIATE(ExactDerivatives, nullptr);

}  // namespace
}  // namespace lanewise::test
