// What the suites cannot ask of every operation: matrices that stall the QR iteration, those that
// balancing helps or spoils, and defective ones.
#include <gmock/gmock.h>

#include <algorithm>
#include <bit>
#include <numbers>

#include "backends/cpu/cutoffs.h"
#include "support/derivatives.h"
#include "support/fixtures.h"
#include "support/residuals.h"

namespace lanewise::test {
namespace {

constexpr Index kLanes = cpu::cutoffs::kLanes;

class GeneralEig : public TargetTest {
 protected:
  static Problem problem_of(const char* name, Matrices all, Flags flags = {}) {
    for (Matrix& a : all) a = rounded(dtype(), a);
    return Problem::given(name, {dtype(), flags, {all[0].rows()}}, {all});
  }

  template <class Entry>
  static Matrix matrix_of(Index n, Entry entry) {
    Matrix a(n, n);
    a.for_each([&](Index i, Index j, Value& value) { value = entry(i, j); });
    return a;
  }

  static double eps() { return limits(complex_type(dtype())).eps; }
  /// The reference back end does not.
  static bool balances() { return backend().name() != "reference"; }

  Matrices hard_matrices(Index n) {
    const Matrix dense = uniform_matrix(n, n, dtype(), random());
    const Matrix u = uniform_matrix(n, 1, dtype(), random());
    const Matrix identity = Matrix::identity(n);
    const Matrix mirror = identity - (2 / (adjoint(u) * u)(0, 0).real()) * (u * adjoint(u));
    const Matrix shift = matrix_of(n, [](Index i, Index j) { return j == i + 1 ? 1 : 0; });
    const auto grade = [&](Index i) { return std::pow(limits(dtype()).eps, 0.5 * i / n); };
    const auto weighted = [&](auto weight) {
      return matrix_of(n, [&](Index i, Index j) { return dense(i, j) * Value(weight(i, j)); });
    };
    const auto swaps = [&](double link) {
      return matrix_of(n, [&](Index i, Index j) {
        return (i ^ j) == 1 ? 1 : i % 2 == 0 && (j + 1) % n == i ? link : 0;
      });
    };
    return {
        Matrix(n, n), identity, Matrix(n, n, 1), mirror, dense - transpose(dense),
        // Nilpotent and defective.
        shift, transpose(shift), mirror * shift * mirror, mirror * (identity + shift) * mirror,
        // Graded.
        weighted([&](Index i, Index j) { return grade(i) * grade(j); }),
        weighted([&](Index i, Index j) { return grade(n - i) * grade(n - j); }),
        weighted([&](Index i, Index) { return grade(i) * grade(i); }),
        weighted([&](Index i, Index j) { return grade(i) / grade(j); }),
        // A companion matrix, and one that has isolated eigenvalues at both ends.
        transpose(shift) + weighted([&](Index i, Index j) { return i == 0 ? 1 / grade(j) : 0; }),
        weighted([&](Index i, Index j) { return i != j && (i == 1 || j == n - 2) ? 0 : 1; }),
        // The usual shifts stall on these.
        matrix_of(n, [&](Index i, Index j) { return (j + 1) % n == i ? 1 : 0; }),
        matrix_of(n, [](Index i, Index j) { return i == j + 1 ? 1 : 0; }) - shift,
        matrix_of(n, [](Index i,
                        Index j) { return std::popcount<std::uint64_t>(i & j) % 2 == 0 ? 1 : -1; }),
        swaps(1e-9), swaps(1e-4),
        // Balancing can spoil the vectors of these.
        matrix_of(n,
                  [&](Index i, Index j) {
                    return i == j ? i + 1 : j > i ? 1 : i - j == n - 1 ? 1e-32 : 0;
                  }),
        transpose(shift) +
            weighted([&](Index i, Index j) { return i == 0 ? std::pow(1e-3, j) : 0; }),
        weighted([&](Index, Index j) { return j == 0 ? 1e-20 : 1; }),
        weighted([&](Index i, Index j) { return i < j        ? 1
                                                : i == j + 1 ? 1e-6
                                                             : 0; })};
  }
};

TEST_P(GeneralEig, IsAccurateOnHardMatricesWithTheSameBitsAloneAndInABatch) {
  for (const Index n : {1, 2, 3, 4, 5, 8, 13, 30}) {
    if (n > platform().longest_hard) continue;
    const Matrices all = hard_matrices(n);
    for (const Problem& problem :
         {problem_of("eig", all), problem_of("eigvals", all), problem_of("schur", all),
          problem_of("schur", all, {.output = SchurOutput::complex})}) {
      const Outcome together = run(problem);
      EXPECT_TRUE(is_accurate(problem, together));
      for (Index i = n % 3; i < problem.count(); i += 3) {
        EXPECT_TRUE(has_bits_of(run(problem.cycled(i, 1)), together, i))
            << problem << ", matrix " << i;
      }
    }
  }
}

/// A batch takes lanes. One matrix takes LAPACK or, on one thread of several, scalar code.
TEST_P(GeneralEig, IsAccurateOnLargeHardMatricesByEachMethod) {
  const Index n = kLanes + 2;
  if (n > platform().longest_hard || is_half(dtype()) || !balances()) return;
  const Matrices all = hard_matrices(n);
  EXPECT_TRUE(solves(problem_of("eig", all)));
  for (std::size_t i = 0; i < all.size(); ++i) {
    const Flags flags{.output = i % 2 == 0 ? SchurOutput::real : SchurOutput::complex};
    const Setting setting{.threads = i % 3 == 0 ? 1 : 0};
    EXPECT_TRUE(solves(problem_of("eig", {all[i]}), setting)) << "matrix " << i;
    EXPECT_TRUE(solves(problem_of("schur", {all[i]}, flags), setting)) << "matrix " << i;
  }
}

TEST_P(GeneralEig, FindsKnownEigenvaluesWhereTheUsualShiftsStall) {
  const Matrix a = {{0, -1, 0}, {1, 0, 1}, {0, -1, 0}};
  const Matrix w = run(problem_of("eigvals", {a})).at(0)[0];
  for (const double imag : {-std::numbers::sqrt2, 0.0, std::numbers::sqrt2}) {
    EXPECT_TRUE(std::ranges::any_of(w.values(), [&](Value x) {
      return std::abs(x - Value(0, imag)) < 30 * eps();
    })) << w;
  }
}

TEST_P(GeneralEig, KeepsTheDiagonalOfAPermutedTriangularMatrix) {
  if (!balances()) return;
  const Index n = 7;
  const auto place = [](Index i) { return (3 * i + 2) % n; };
  const Matrix a = matrix_of(n, [&](Index i, Index j) {
    return i == j ? place(i) / 4 : place(i) < place(j) ? 1 + i : 0;
  });
  const Matrix w = {{0}, {0}, {0}, {0}, {1}, {1}, {1}};
  EXPECT_EQ(run(problem_of("eigvals", {a})).at(0)[0], w);
  EXPECT_EQ(run(problem_of("eig", {a})).at(0)[0], w);
}

TEST_P(GeneralEig, IsAsAccurateWhateverTheUnitsOfTheCoordinates) {
  if (!balances() || dtype() == DType::float16) return;
  const Problem even = Problem::sample(operation_named("eigvals"), {dtype(), {}, {6}}, 1, random());
  const Matrix a = even.at(0)[0];
  const Matrix uneven = matrix_of(6, [&](Index i, Index j) {
    return a(i, j) * std::ldexp(1.0, static_cast<int>(12 * (i * 5 % 6 - j * 5 % 6)));
  });
  for (const char* name : {"eigvals", "eig"}) {
    const Matrix w = run(problem_of(name, {uneven})).at(0)[0];
    EXPECT_LE(largest_entry(w - run(even).at(0)[0]), 30 * eps() * norm1(a)) << name;
  }
}

TEST_P(GeneralEig, HasAGradientOfNanAtTiedAndDefectiveEigenvalues) {
  const Matrix basis = {{1, 1, 0}, {0, 1, 1}, {1, 1, 1}};
  const Matrix jordan = {{0, 1, 0}, {0, 0, 0}, {0, 0, 2}};
  const Matrix apart = {{0, 1, 0}, {0, 1, 0}, {0, 0, 2}};
  const Matrices all = {apart, jordan, basis * jordan * inverse_of(basis), Matrix(3, 3, 1)};
  for (const char* name : {"eig", "eigvals"}) {
    const Matrices found =
        gradients(backend(), Pullback::sample(problem_of(name, all), random()))[0].matrices;
    EXPECT_EQ(count_nan(found[0]), 0) << name;
    EXPECT_TRUE(std::all_of(found.begin() + 1, found.end(), is_all_nan)) << name;
  }
}

LANEWISE_INSTANTIATE(GeneralEig, nullptr);

}  // namespace
}  // namespace lanewise::test
