// What the suites cannot ask of every operation: hard spectra, a b that fails, and ties.
#include <gmock/gmock.h>

#include <algorithm>

#include "backends/cpu/cutoffs.h"
#include "support/derivatives.h"
#include "support/fixtures.h"
#include "support/spectra.h"

namespace lanewise::test {
namespace {

using testing::ElementsAre;

constexpr Index kLanes = cpu::cutoffs::kLanes;
constexpr Index kFewReflectors = cpu::cutoffs::kFewReflectorsOrder;

class Eigh : public TargetTest {
 protected:
  static Problem problem_of(const std::vector<Matrices>& inputs, const char* name = "eigh") {
    const Flags flags{.generalised = inputs.size() > 1};
    return Problem::given(name, {dtype(), flags, {inputs[0][0].rows()}}, inputs);
  }

  static std::vector<Index> affordable(std::vector<Index> all) {
    std::erase_if(all, [](Index n) { return n > platform().longest_hard; });
    return all;
  }

  /// On both sides of each change of method. Half types are float32 inside, and the reference back
  /// end has one method, so these are spared the largest.
  static std::vector<Index> orders() {
    std::vector<Index> all = {1, 2, 3, 4, 5, 6, 11, 21, 42, kLanes, kLanes + 1};
    if (!is_half(dtype()) && &backend() == platform().backends.front()) {
      all.insert(all.end(), {kFewReflectors, kFewReflectors + 1});
    }
    return affordable(all);
  }
};

TEST_P(Eigh, IsAccurateOnHardSpectraWithTheSameBitsAloneAndInABatch) {
  for (const Index n : orders()) {
    const Problem problem = problem_of({hard_hermitian_matrices(n, dtype(), random())});
    const Outcome together = run(problem);
    EXPECT_TRUE(is_accurate(problem, together));
    // One or two matrices are spread over the lanes, and more have a lane each.
    for (Index first = 0; n <= kLanes && first < problem.count(); ++first) {
      EXPECT_TRUE(has_bits_of(run(problem.cycled(first, 1 + first % 2)), together, first))
          << problem << ", from matrix " << first;
    }
  }
}

TEST_P(Eigh, IsAccurateOnHardSpectraWithOneBForAll) {
  for (const Index n : affordable({3, 11, kLanes + 1})) {
    const Matrix b = positive_definite_matrix(Kind::condition_2, n, dtype(), random());
    EXPECT_TRUE(solves(problem_of({hard_hermitian_matrices(n, dtype(), random()), {b}})));
  }
}

TEST_P(Eigh, ValuesAloneAreThoseThatComeWithVectors) {
  for (const Index n : orders()) {
    const Matrices a = hard_hermitian_matrices(n, dtype(), random());
    const Problem problem = problem_of({a}, "eigvalsh");
    const Outcome values = run(problem);
    const Outcome pairs = run(problem_of({a}));
    for (Index i = 0; i < problem.count(); ++i) {
      const double distance = norm1(values.at(i)[0] - pairs.at(i)[0]);
      EXPECT_LE(distance, 30 * static_cast<double>(n) * norm1(limits(dtype()).eps * a[i]))
          << problem << ", matrix " << i;
      EXPECT_TRUE(n > kLanes || has_bits_of(run(problem.cycled(i, 1)), values, i))
          << problem << ", matrix " << i;
    }
  }
}

TEST_P(Eigh, MakesTheFirstOfTiedEntriesPositive) {
  const Value unit = is_complex(dtype()) ? Value(0, 1) : 1;
  const Matrix a = {{2, std::conj(unit)}, {unit, 2}};
  const Matrices pairs = run(problem_of({{a}})).at(0);
  const Matrix v = std::sqrt(0.5) * Matrix{{1, 1}, {-unit, unit}};
  EXPECT_LE(largest_entry(pairs[0] - Matrix{{1}, {3}}), 8 * limits(dtype()).eps);
  EXPECT_LE(largest_entry(pairs[1] - v), 4 * limits(dtype()).eps) << pairs[1];
}

TEST_P(Eigh, ReportsTheFailedMinorOfBAfterTheOrder) {
  for (const Index n : affordable({1, 4, 9, kLanes + 1})) {
    const Problem healthy = Problem::sample(operation_named("eigh"),
                                            {dtype(), {.generalised = true}, {n}}, 5, random());
    Problem problem = healthy;
    Matrices& b = problem.inputs[1].matrices;
    b[1](0, 0) = 0;
    b[3](n - 1, n - 1) = -1;
    b[4](n / 2, n / 2) = -1;
    const std::array<Index, 3> failed = {1, 3, 4};
    const Outcome outcome = run(problem);
    EXPECT_THAT(outcome.info, ElementsAre(0, n + 1, 0, 2 * n, n + n / 2 + 1));
    EXPECT_TRUE(has_bits_of(outcome, run(healthy), 0, failed));
    for (const Index i : failed) EXPECT_TRUE(std::ranges::all_of(outcome.at(i), is_all_nan));

    const std::optional<LinAlgError> error = run(problem, {.with_info = false}).error;
    EXPECT_THAT(
        error ? error->what() : "",
        testing::ContainsRegex(R"(^eigh: .*index \(1,\).* b that is not positive definite)"));

    const Outcome shared = run(problem_of({healthy.inputs[0].matrices, {b[3]}}));
    EXPECT_THAT(shared.info, testing::Each(2 * n));
  }
}

/// The backward kernel takes orders up to 48. The rule takes the rest, and all of the half types'
/// and the reference back end's.
class Ties : public Eigh {
 protected:
  static std::vector<Index> orders() { return affordable({3, 9, 32, 33, 48, 49}); }

  /// Three times diag(1, 1, 3, 4, ...), with no gradient that tells the first two apart.
  Pullback harmless(Index n) {
    std::vector<Value> w(n, 1);
    for (Index i = 2; i < n; ++i) w[i] = static_cast<double>(i + 1);
    Pullback pullback = Pullback::sample(problem_of({Matrices(3, diagonal_matrix(w))}), random());
    for (Matrix& gw : pullback.cotangents[0].matrices) gw(1, 0) = gw(0, 0);
    for (Matrix& gv : pullback.cotangents[1].matrices) {
      gv.for_each([](Index, Index j, Value& entry) { entry *= j < 2 ? 0 : 1; });
    }
    return pullback;
  }

  /// The eigenvectors are the identity.
  static Matrix exact_gradient(const Pullback& pullback, Index position) {
    const Matrix& a = pullback.problem.inputs[0].matrices[position];
    Matrix m = pullback.cotangents[1].matrices[position];
    m.for_each([&](Index i, Index j, Value& entry) {
      if (entry != 0.0 && i != j) entry /= a(j, j) - a(i, i);
      if (i == j) entry = pullback.cotangents[0].matrices[position](i, 0);
    });
    return 0.5 * (m + adjoint(m));
  }

  static void expect_nan_at(Index failed, const Pullback& pullback) {
    const Matrices found = gradients(backend(), pullback)[0].matrices;
    for (Index i = 0; i < 3; ++i) {
      const double error = largest_entry(found[i] - exact_gradient(pullback, i));
      EXPECT_TRUE(i == failed ? is_all_nan(found[i]) : error <= 4 * limits(dtype()).eps)
          << pullback.problem << ", matrix " << i << ": " << found[i];
    }
  }
};

TEST_P(Ties, ContributeZeroIfNoGradientTellsThemApart) {
  for (const Index n : orders()) expect_nan_at(-1, harmless(n));
}

TEST_P(Ties, GiveNanIfTheirValuesHaveUnequalGradients) {
  for (const Index n : orders()) {
    Pullback pullback = harmless(n);
    pullback.cotangents[0].matrices[1](0, 0) = 2;
    expect_nan_at(1, pullback);
  }
}

TEST_P(Ties, GiveNanIfEitherVectorHasAGradient) {
  for (const Index n : orders()) {
    for (const Index column : {0, 1}) {
      Pullback pullback = harmless(n);
      pullback.cotangents[1].matrices[2](n - 1, column) = 1;
      expect_nan_at(2, pullback);
    }
  }
}

TEST_P(Ties, OfValuesAloneFollowTheSameRule) {
  for (const Index n : orders()) {
    Pullback pullback = harmless(n);
    pullback.problem.operation = &operation_named("eigvalsh");
    pullback.cotangents.pop_back();
    Matrices& gw = pullback.cotangents[0].matrices;
    gw[1](0, 0) = 2;
    const Matrices found = gradients(backend(), pullback)[0].matrices;
    EXPECT_EQ(found[0], diagonal_matrix(gw[0].values())) << n;
    EXPECT_TRUE(is_all_nan(found[1])) << n;
  }
}

LANEWISE_INSTANTIATE(Eigh, nullptr);
LANEWISE_INSTANTIATE(Ties, nullptr);

}  // namespace
}  // namespace lanewise::test
