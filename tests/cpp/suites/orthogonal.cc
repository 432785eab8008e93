// What the suites cannot ask of QR, the SVD and least squares: hard matrices, any rank, and ties.
#include <gmock/gmock.h>

#include "backends/cpu/cutoffs.h"
#include "support/derivatives.h"
#include "support/fixtures.h"
#include "support/spectra.h"

namespace lanewise::test {
namespace {

constexpr Index kLanes = cpu::cutoffs::kLanes;

class HardMatrices : public TargetTest {
 protected:
  /// On both sides of each change of method. Half types are float32 inside, and the reference back
  /// end has one method, so these are spared the largest.
  static std::vector<std::pair<Index, Index>> shapes() {
    std::vector<std::pair<Index, Index>> all = {{1, 1}, {2, 2}, {3, 3},   {4, 4},  {5, 5},
                                                {1, 4}, {6, 1}, {3, 2},   {2, 3},  {4, 2},
                                                {6, 3}, {8, 4}, {11, 11}, {9, 21}, {26, 13}};
    if (!is_half(dtype()) && backend().name() != "reference") {
      all.insert(all.end(),
                 {{35, 35}, {kLanes + 6, 9}, {kLanes + 1, kLanes + 1}, {kLanes + 2, 2 * kLanes}});
    }
    std::erase_if(all, [](const auto& shape) {
      return std::max(shape.first, shape.second) > platform().longest_hard;
    });
    return all;
  }

  Problem problem_of(const Matrices& a, const Flags& flags) {
    const Extents extents{a[0].cols(), 2, a[0].rows()};
    std::vector<Matrices> inputs = {a};
    if (operation().has_width())
      inputs.push_back(sample(flags, extents, std::ssize(a)).inputs[1].matrices);
    return Problem::given(operation().name, {dtype(), flags, extents}, inputs);
  }
};

/// Without those whose inverse, or whose solution for a b near 1, is out of range.
Matrices invertible_in_range(Matrices all, DType dtype) {
  std::erase_if(all, [&](const Matrix& a) {
    const double size = largest_entry(a);
    return size != 0 && size * limits(dtype).eps * limits(dtype).largest < 4;
  });
  return all;
}

TEST_P(HardMatrices, AreAccurateWithTheSameBitsAloneAndInABatch) {
  for (const auto& [rows, cols] : shapes()) {
    Matrices a = hard_matrices(rows, cols, dtype(), random());
    if (operation().name == "lstsq" || operation().name == "pinv")
      a = invertible_in_range(a, dtype());
    for (const Flags& flags : operation().variants) {
      const bool is_plain = &flags == operation().variants.data();
      if (flags.hermitian || flags.vector || flags.rank == Rank::full ||
          (flags.rotation && rows != cols))
        continue;
      if (rows > kLanes && cols > kLanes && !is_plain && !flags.rotation) continue;
      const Problem problem = problem_of(a, flags);
      const Outcome together = run(problem);
      EXPECT_TRUE(is_accurate(problem, together));
      for (Index i = 0; std::max(rows, cols) <= kLanes && i < problem.count(); ++i) {
        ASSERT_TRUE(has_bits_of(run(problem.cycled(i, 1)), together, i)) << problem << ", " << i;
      }
    }
  }
}

LANEWISE_INSTANTIATE(HardMatrices, [](const Operation& operation) {
  return operation.must_be_finite && operation.is_rectangular();
});

class Orthogonal : public TargetTest {
 protected:
  static Outcome run_on(const char* name, const std::vector<Matrices>& inputs,
                        const Flags& flags = {}) {
    const Matrix& a = inputs[0][0];
    return run(Problem::given(name, {dtype(), flags, {a.cols(), 1, a.rows()}}, inputs));
  }
};

TEST_P(Orthogonal, RAloneHasTheBitsOfTheOneThatComesWithQ) {
  for (const Index n : platform().tier_sizes) {
    const Matrices a = hard_matrices(n + 2, n, dtype(), random());
    EXPECT_EQ(run_on("qr", {a}, {.mode = QrMode::r}).outputs[1].matrices,
              run_on("qr", {a}).outputs[1].matrices)
        << n;
  }
}

TEST_P(Orthogonal, QrKeepsTheDigitsOfASmallColumn) {
  const Limits range = limits(dtype());
  for (const Index n : platform().tier_sizes) {
    const Matrix a = general_matrix(Kind::benign, n + 1, n, DType::bfloat16, random());
    std::vector<Value> sizes(n);
    for (Index j = 0; j < n; ++j)
      sizes[j] = j % 2 == 0 ? 1 : std::ldexp(1, std::ilogb(range.largest) - 4);
    const Matrix scales = diagonal_matrix(sizes);
    const Matrix plain = rounded(dtype(), a);
    EXPECT_EQ(run_on("qr", {{plain * scales}}).at(0)[0], run_on("qr", {{plain}}).at(0)[0]) << n;
  }
}

TEST_P(Orthogonal, ASmallLineKeepsItsDigitsWhereTheRankWasAssumed) {
  const double large = std::ldexp(1, std::ilogb(limits(dtype()).largest) * 3 / 4);
  const auto solution = [](const Matrix& a, const Matrix& b) {
    return run_on("lstsq", {{a}, {b}}, {.rank = Rank::full}).at(0)[0];
  };
  for (const Index n : platform().tier_sizes) {
    std::vector<Value> sizes(n);
    for (Index i = 0; i < n; ++i) sizes[i] = i % 2 == 0 ? 1 : large;
    const Matrix scales = diagonal_matrix(sizes);
    const Matrix wide = general_matrix(Kind::benign, n, n + 2, dtype(), random());
    const Matrix b(n, 1, 1);
    EXPECT_EQ(solution(scales * wide, scales * b), solution(wide, b)) << n;
    const Matrix tall = transpose(wide);
    const Matrix c(n + 2, 1, large);
    EXPECT_EQ(scales * solution(tall * scales, c), solution(tall, c)) << n;
  }
}

TEST_P(Orthogonal, ASharedMatrixOfLowRankServesEveryRightHandSide) {
  for (const Index n : platform().tier_sizes) {
    for (const Index rows : {n + 3, (n + 1) / 2}) {
      Problem problem =
          Problem::sample(operation_named("lstsq"), {dtype(), {}, {n, 2, rows}}, 37, random());
      problem.inputs[0] = Stack::of(dtype(), {Matrix(rows, n, 0.5)});
      const Outcome outcome = run(problem);
      EXPECT_TRUE(is_accurate(problem, outcome));
      EXPECT_THAT(outcome.outputs[2].matrices, testing::Each(Matrix(1, 1, 1))) << problem;
    }
  }
}

TEST_P(Orthogonal, AZeroLineFailsWhereTheRankWasAssumed) {
  for (const Index n : platform().tier_sizes) {
    for (const bool is_wide : {false, true}) {
      Matrices a(3, general_matrix(Kind::benign, n + 2, n, dtype(), random()));
      a[1].for_each([&](Index, Index j, Value& entry) { entry *= j == n / 2 ? 0 : 1; });
      for (Matrix& each : a) each = is_wide ? transpose(each) : each;
      const Outcome outcome =
          run_on("lstsq", {a, {Matrix(a[0].rows(), 1, 1)}}, {.rank = Rank::full});
      EXPECT_THAT(outcome.info, testing::ElementsAre(0, n / 2 + 1, 0));
      EXPECT_TRUE(is_all_nan(outcome.at(1)[0]) && is_all_nan(outcome.at(1)[1])) << n;
      EXPECT_EQ(outcome.at(1)[2], Matrix(1, 1, -1));
      EXPECT_EQ(count_nan(outcome.at(2)[0]), 0);
    }
  }
}

/// The backward kernel takes squares up to order 48, and the rule the rest.
TEST_P(Orthogonal, TiedSingularValuesGiveNanOnlyIfAGradientTellsThemApart) {
  for (const Extents extents : {Extents{3}, {9}, {48}, {49}, {3, 1, 5}, {5, 1, 3}}) {
    const Index k = std::min(extents.rows, extents.n);
    if (k > platform().longest_hard) continue;
    Matrix a(extents.rows, extents.n);
    for (Index i = 0; i < k; ++i) a(i, i) = static_cast<double>(k - std::max<Index>(i, 1));
    Pullback pullback =
        Pullback::of_sum(Problem::given("svd", {dtype(), {}, extents}, {Matrices(4, a)}));
    Matrices& gu = pullback.cotangents[0].matrices;
    Matrices& gvh = pullback.cotangents[2].matrices;
    for (Matrices* g : {&gu, &gvh}) *g = Matrices(4, 0 * g->front());
    pullback.cotangents[1].matrices[1](0, 0) = 2;
    gu[2](k - 1, 1) = 1;
    gvh[3](0, k - 1) = 1;
    const Matrices found = gradients(backend(), pullback)[0].matrices;
    a.for_each([](Index i, Index j, Value& entry) { entry = i == j ? 1 : 0; });
    EXPECT_EQ(found[0], a) << pullback.problem;
    for (Index i = 1; i < 4; ++i)
      EXPECT_TRUE(is_all_nan(found[i])) << pullback.problem << ", " << i;
  }
}

LANEWISE_INSTANTIATE(Orthogonal, nullptr);

}  // namespace
}  // namespace lanewise::test
