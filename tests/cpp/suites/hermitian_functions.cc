// The domains of the functions of a Hermitian matrix, and their gradients where eigenvalues repeat.
#include <gmock/gmock.h>

#include <numbers>

#include "support/derivatives.h"
#include "support/fixtures.h"
#include "support/residuals.h"

namespace lanewise::test {
namespace {

using testing::ElementsAre;

/// One for each eigensolver.
constexpr std::array<Index, 3> kOrders = {3, 9, 66};

struct Function {
  const char* name;
  double power = 1;
};

class HermitianFunctions : public TargetTest {
 protected:
  static Problem problem_of(const Function& f, const Matrices& a) {
    return Problem::given(f.name, {dtype(), {.power = f.power}, {a[0].rows()}}, {a});
  }

  /// A diagonal of ones, but for one entry.
  static Matrix with_one(Index n, double eigenvalue) {
    Matrix a = Matrix::identity(n);
    a(n / 2, n / 2) = eigenvalue;
    return a;
  }

  /// The info for eigenvalues of 1/2, of 0, of a rounding below 0, and far below it.
  static std::vector<std::int32_t> verdicts(const Function& f, Index n) {
    const Problem problem =
        problem_of(f, {with_one(n, 0.5), with_one(n, 0), with_one(n, -limits(dtype()).eps),
                       with_one(n, -0.5 * n)});
    const Outcome outcome = run(problem);
    for (Index i = 0; i < problem.count(); ++i) {
      EXPECT_EQ(count_nan(outcome.at(i)[0]), outcome.info[i] == 0 ? 0 : n * n)
          << problem << ", matrix " << i;
    }
    return outcome.info;
  }
};

TEST_P(HermitianFunctions, FailEachMatrixWithAnEigenvalueOutsideTheirDomain) {
  for (const Index n : kOrders) {
    EXPECT_THAT(verdicts({"logmh"}, n), ElementsAre(0, 2, 2, 2));
    EXPECT_THAT(verdicts({"expmh"}, n), ElementsAre(0, 0, 0, 0));
    EXPECT_THAT(verdicts({"sqrtmh"}, n), ElementsAre(0, 0, 0, 2));
    EXPECT_THAT(verdicts({"powmh", 0.25}, n), ElementsAre(0, 0, 0, 2));
    EXPECT_THAT(verdicts({"powmh", -0.5}, n), ElementsAre(0, 2, 2, 2));
    EXPECT_THAT(verdicts({"powmh", 0}, n), ElementsAre(0, 0, 0, 0));
    EXPECT_THAT(verdicts({"powmh", 3}, n), ElementsAre(0, 0, 0, 0));
    EXPECT_THAT(verdicts({"powmh", -1}, n), ElementsAre(0, 2, 0, 0));
  }
}

TEST_P(HermitianFunctions, TakeWhatRoundingMadeNegativeAsZeroUnderAPositivePower) {
  for (const Index n : kOrders) {
    const double limit = -2 * limits(dtype()).eps * static_cast<double>(n);  // n eps
    for (const double scale : {0x1p-4, 0x1p4}) {
      const Outcome outcome = run(problem_of(
          {"powmh", 1.5}, {scale * with_one(n, 0.9 * limit), scale * with_one(n, 1.1 * limit)}));
      EXPECT_THAT(outcome.info, ElementsAre(0, 2)) << n;
      EXPECT_EQ(outcome.at(0)[0], std::pow(scale, 1.5) * with_one(n, 0)) << n;
    }
  }
}

TEST_P(HermitianFunctions, TakeTheRootOfAMatrixOfLowRank) {
  for (const Index n : {2, 3, 4, 9, 66}) {
    Matrices a;
    for (Index i = 0; i < (n < 10 ? 200 : 4); ++i) {
      const Matrix columns = uniform_matrix(n, 1 + i % (n - 1), dtype(), random());
      a.push_back(rounded(dtype(), hermitian(columns * adjoint(columns), Triangle::lower)));
    }
    const Outcome outcome = run(problem_of({"sqrtmh"}, a));
    for (Index i = 0; i < std::ssize(a); ++i) {
      const Matrix root = outcome.at(i)[0];
      ASSERT_LT(factor_ratio(a[i], root * root, dtype()), 30)
          << "info " << outcome.info[i] << ": " << a[i];
    }
  }
}

TEST_P(HermitianFunctions, RaiseIndefiniteMatricesToIntegerPowers) {
  for (const Index n : kOrders) {
    std::vector<Value> w(n);
    for (Index i = 0; i < n; ++i) w[i] = (i % 2 == 0 ? 1 : -1) * (1.25 + 0.25 * random().real());
    const Matrix a = with_eigenvalues(w, dtype(), random());
    const Matrix inverse = inverse_of(a);
    for (const auto& [p, expected] : {std::pair{0.0, Matrix::identity(n)},
                                      {1, a},
                                      {2, a * a},
                                      {3, a * a * a},
                                      {-1, inverse},
                                      {-2, inverse * inverse}}) {
      const Problem problem = problem_of({"powmh", p}, {a});
      EXPECT_LT(factor_ratio(expected, run(problem).at(0)[0], dtype()), 30) << problem;
    }
    // The gradient of tr(gᴴ a a).
    const Pullback pullback = Pullback::sample(problem_of({"powmh", 2}, {a}), random());
    const Matrix& g = pullback.cotangents[0].matrices[0];
    const Matrix h = 0.5 * (g + adjoint(g));
    EXPECT_LT(factor_ratio(h * a + a * h, gradients(backend(), pullback)[0].matrices[0], dtype()),
              30)
        << n;
  }
}

TEST_P(HermitianFunctions, HaveTheSlopeForAGradientWhereEigenvaluesAreEqualOrNearly) {
  const double eps = limits(dtype()).eps;
  for (const auto& [f, slope] : {std::pair{Function{"logmh"}, 0.5},
                                 {{"expmh"}, std::exp(2)},
                                 {{"sqrtmh"}, 0.5 / std::numbers::sqrt2},
                                 {{"powmh", -0.5}, -0.25 / std::numbers::sqrt2},
                                 {{"powmh", 3}, 12}}) {
    for (const Index n : kOrders) {
      const Matrices points = {2 * Matrix::identity(n), 2 * with_one(n, 1 + 2 * eps),
                               with_eigenvalues(std::vector<Value>(n, 2), dtype(), random())};
      const Pullback pullback = Pullback::sample(problem_of(f, points), random());
      for (const bool saves : {false, true}) {
        const Matrices found = gradients(backend(), pullback, {.saves = saves})[0].matrices;
        for (std::size_t i = 0; i < found.size(); ++i) {
          const Matrix& g = pullback.cotangents[0].matrices[i];
          EXPECT_LT(factor_ratio(0.5 * slope * (g + adjoint(g)), found[i], dtype()), 30)
              << pullback.problem << ", matrix " << i;
        }
      }
    }
  }
}

TEST_P(HermitianFunctions, GiveAMatrixOutsideTheirDomainAGradientOfZeroOnlyIfItIsMasked) {
  for (const Function& f : {Function{"logmh"}, {"powmh", 0.25}}) {
    for (const bool saves : {false, true}) {
      Pullback pullback =
          Pullback::of_sum(problem_of(f, {with_one(3, -1), with_one(3, -1), with_one(3, 2)}));
      pullback.cotangents[0].matrices[0] = Matrix(3, 3);
      const Matrices found = gradients(backend(), pullback, {.saves = saves})[0].matrices;
      EXPECT_EQ(found[0], Matrix(3, 3)) << pullback.problem;
      EXPECT_TRUE(is_all_nan(found[1])) << pullback.problem;
      EXPECT_EQ(count_nan(found[2]), 0) << pullback.problem;
    }
  }
}

TEST_P(HermitianFunctions, OverflowOnlyInTheEntriesThatAreTooLarge) {
  const double large = std::ldexp(1, std::ilogb(limits(dtype()).largest));
  for (const Index n : kOrders) {
    for (const auto& [f, x, y] : {std::tuple{Function{"expmh"}, 800.0, kInfinity},
                                  {{"expmh"}, large, kInfinity},
                                  {{"powmh", 2.5}, large, kInfinity},
                                  {{"powmh", 7}, -large, -kInfinity}}) {
      const Outcome outcome = run(problem_of(f, {with_one(n, x), with_one(n, 1)}));
      Matrix expected = outcome.at(1)[0];
      expected(n / 2, n / 2) = y;
      EXPECT_EQ(outcome.at(0)[0], expected) << f.name << " of " << x << ", order " << n;
    }
  }
}

TEST_P(HermitianFunctions, KeepWhatFitsThoughAnEigenvalueOrItsImageDoesNot) {
  const Limits range = limits(dtype());
  const double large = std::ldexp(1, std::ilogb(range.largest));
  const double beyond = std::ceil(2 * std::log(range.largest)) / 2;
  const Value unit = is_complex(dtype()) ? Value(0, 1) : 1;
  const auto pair = [&](double diagonal, double off) {
    return Matrix{{diagonal, off * std::conj(unit)}, {off * unit, diagonal}};
  };
  const auto expect = [&](const Function& f, const Matrix& a, double half_low, double half_high,
                          double condition = 1) {
    const Matrix expected = pair(half_high + half_low, half_high - half_low);
    EXPECT_LE(largest_entry(run(problem_of(f, {a})).at(0)[0] - expected),
              (is_half(dtype()) ? 2 : 16 * condition) * range.eps * largest_entry(expected))
        << f.name << ", " << f.power;
  };
  expect({"expmh"}, pair(beyond / 2, beyond / 2), 0.5, std::exp(beyond - std::numbers::ln2),
         beyond);
  const Matrix a = pair(1.5 * large, large);  // whose eigenvalues are 0.5 and 2.5 times `large`
  for (const double p : {1.0, 0.5, -0.5}) {
    const double scale = std::pow(large, p) / 2;
    expect({"powmh", p}, a, std::pow(0.5, p) * scale, std::pow(2.5, p) * scale);
  }
  expect({"logmh"}, a, std::log(0.5 * large) / 2, (std::log(2.5) + std::log(large)) / 2);
  EXPECT_THAT(run(problem_of({"sqrtmh"}, {pair(large, 1.5 * large)})).info, ElementsAre(2));
}

LANEWISE_INSTANTIATE(HermitianFunctions, nullptr);

/// Each public form, at diag(1, 4) as an upper triangle.
class HermitianInterface : public testing::Test {
 protected:
  static void expect_diagonal(const Array& found, double first, double second) {
    const std::vector<double> entries(found.values<double>().begin(), found.values<double>().end());
    EXPECT_THAT(entries, ElementsAre(testing::DoubleEq(first), 0, 0, testing::DoubleEq(second)));
  }

  const std::vector<double> stored = {1, 0, kNan, 4}, identity = {1, 0, 0, 1};
  const ConstView a = view(stored, {2, 2}), g = view(identity, {2, 2});
  const Array out{DType::float64, {2, 2}};
  const HermitianOptions upper{Triangle::upper};
};

TEST_F(HermitianInterface, OfPowmh) {
  expect_diagonal(powmh(a, 1.5, upper), 1, 8);
  powmh(a, -1, out, upper);
  expect_diagonal(out, 1, 0.25);
  powmh_vjp(a, 1.5, g, out, upper);
  expect_diagonal(out, 1.5, 3);
  for (const double p : {kNan, kInfinity, -kInfinity}) {
    const auto is_refused =
        testing::ThrowsMessage<ValueError>(testing::HasSubstr("p must be finite"));
    EXPECT_THAT([&] { powmh(a, p, upper); }, is_refused);
    EXPECT_THAT([&] { powmh_vjp(a, p, g, out, upper); }, is_refused);
  }
}

TEST_F(HermitianInterface, OfLogmh) {
  logmh(a, out, upper);
  expect_diagonal(out, 0, std::log(4));
  expect_diagonal(logmh(a, upper), 0, std::log(4));
  std::int32_t info = 0;
  logmh(out, {.info = view(&info, {})});
  EXPECT_EQ(info, 2);
  EXPECT_THAT([&] { logmh(out); },
              testing::ThrowsMessage<LinAlgError>(testing::ContainsRegex("^logmh: .*domain")));
  logmh_vjp(a, g, out, upper);
  expect_diagonal(out, 1, 0.25);
}

TEST_F(HermitianInterface, OfExpmh) {
  expect_diagonal(expmh(a, upper), std::exp(1), std::exp(4));
  expmh(g, out);
  expect_diagonal(out, std::exp(1), std::exp(1));
  expmh_vjp(a, g, out, upper);
  expect_diagonal(out, std::exp(1), std::exp(4));
}

TEST_F(HermitianInterface, OfSqrtmh) {
  expect_diagonal(sqrtmh(a, upper), 1, 2);
  sqrtmh(a, out, upper);
  expect_diagonal(out, 1, 2);
  sqrtmh_vjp(a, g, out, upper);
  expect_diagonal(out, 0.5, 0.25);
}

}  // namespace
}  // namespace lanewise::test
