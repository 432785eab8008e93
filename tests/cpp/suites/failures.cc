// Singular matrices, NaN, infinity and bad pivots: reported exactly, and kept from the neighbours.
#include <gmock/gmock.h>

#include <algorithm>

#include "support/fixtures.h"

namespace lanewise::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

/// Makes the matrix fail first at step k: a zero column, or a diagonal that is not positive.
void make_singular(const Problem& problem, Matrix& a, Index k, bool negative) {
  const bool hermitian = problem.operation->is_hermitian(0, problem.recipe.flags);
  for (Index i = 0; i < a.rows(); ++i) {
    if (!is_nan(a(i, k))) a(i, k) = 0;
  }
  a(k, k) = hermitian && negative ? -1 : 0;
}

class Singular : public TargetTest {
 protected:
  struct Spoiled {
    Problem problem;
    std::vector<Index> positions;
    std::vector<std::int32_t> info;
  };

  /// As in LAPACK's tests: the first column, the last, and all from the middle on.
  static Spoiled spoiled(const Problem& healthy) {
    const Index count = healthy.count();
    Spoiled result{healthy, {1, count - 2, count - 1}, std::vector<std::int32_t>(count)};
    const Shape& shape = healthy.inputs.front().shape;
    const Index steps = std::min(shape[-2], shape[-1]);
    const std::array<std::pair<Index, Index>, 3> columns = {
        {{0, 1}, {steps - 1, steps}, {steps / 2, steps}}};
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const auto [first, end] = columns.at(i);
      Matrix& a = result.problem.inputs.front().matrices[result.positions[i]];
      for (Index k = first; k < end; ++k) make_singular(healthy, a, k, i == 1);
      result.info[result.positions[i]] = static_cast<std::int32_t>(first + 1);
    }
    return result;
  }

  static void check_result(const Problem& problem, const Outcome& outcome, Index position) {
    const Matrices out = outcome.at(position);
    switch (operation().singularity(problem.recipe.flags)) {
      case Singularity::fails:
        for (const Stack& output : outcome.outputs) {
          EXPECT_TRUE(output.dtype == DType::int32 || is_all_nan(output.matrices[position]))
              << output.matrices[position];
        }
        break;
      case Singularity::reported:
        EXPECT_LT(operation().ratio(problem.recipe, {problem.inputs[0].matrices[position]}, out),
                  operation().threshold);
        break;
      default:
        EXPECT_EQ(out[0], Matrix(1, 1));
        EXPECT_TRUE(out.size() == 1 || out[1] == Matrix(1, 1, -kInfinity)) << out.back();
    }
  }

  /// The next variant on which a singular matrix has an effect.
  Flags next_affected_flags() {
    Flags flags = next_flags();
    while (operation().singularity(flags) == Singularity::no_effect) flags = next_flags();
    return flags;
  }
};

TEST_P(Singular, MatricesHaveTheirExactInfoAndLeaveTheRestAlone) {
  for (const Index n : sizes()) {
    for (int round = 0; round < (n <= 65 ? 2 : 1); ++round) {
      const Problem healthy = sample(next_affected_flags(), next_extents(n), n <= 18 ? 19 : 5);
      const auto [problem, positions, info] = spoiled(healthy);
      SCOPED_TRACE(problem);
      const Outcome outcome = run(problem, {.silent = !operation().has_info()});
      ASSERT_FALSE(outcome.error);
      if (operation().has_info()) {
        ASSERT_EQ(outcome.info, info);
      }
      ASSERT_TRUE(has_bits_of(outcome, run(healthy), 0, positions));
      for (const Index position : positions) check_result(problem, outcome, position);
    }
  }
}

TEST_P(Singular, MatricesThrowWithoutInfoUnlessTheCallIsSilent) {
  for (const Index n : platform().tier_sizes) {
    for (int round = 0; round < 2; ++round) {
      const auto [problem, positions, info] =
          spoiled(sample(next_affected_flags(), next_extents(n), 5));
      SCOPED_TRACE(problem);
      const Outcome silent = run(problem, {.with_info = false, .silent = true});
      const Outcome loud = run(problem, {.with_info = false});
      ASSERT_FALSE(silent.error);
      ASSERT_TRUE(has_bits_of(loud, silent, 0, positions));
      for (const Index position : positions) {
        check_result(problem, silent, position);
        check_result(problem, loud, position);
      }
      ASSERT_EQ(loud.error.has_value(),
                operation().singularity(problem.recipe.flags) == Singularity::fails);
      if (!loud.error) continue;
      EXPECT_THAT(loud.error->what(), StartsWith(operation().name + ": "));
      EXPECT_THAT(loud.error->what(), HasSubstr("index (1,)"));
      EXPECT_THAT(loud.error->what(), HasSubstr("3 of 5"));
      EXPECT_EQ(loud.error->report().info, info);
    }
  }
}

TEST_P(Singular, ASharedMatrixFailsEverySystemThatUsesIt) {
  for (const Index n : platform().tier_sizes) {
    for (const Index width : {0, 2}) {
      Problem problem = sample(next_affected_flags(), {n, width}, 6);
      problem.batch = {2, 3};
      for (Stack& input : problem.inputs) input.shape = {2, 3, input.shape[-2], input.shape[-1]};
      Stack& a = problem.inputs.front();
      if (problem.inputs.size() > 1) {
        a.shape[1] = 1;
        a.matrices.resize(2);
      }
      for (Matrix& matrix : std::span(a.matrices).last(a.matrices.size() / 2)) {
        make_singular(problem, matrix, n - 1, true);
      }
      const Outcome outcome = run(problem, {.silent = true});
      const auto last = static_cast<std::int32_t>(n);
      if (operation().has_info()) {
        ASSERT_THAT(outcome.info, testing::ElementsAre(0, 0, 0, last, last, last)) << problem;
      }
      EXPECT_EQ(count_nan(outcome.at(2).front()), 0) << problem;
      check_result(problem.cycled(0, 6), outcome, 3);
    }
  }
}

LANEWISE_INSTANTIATE(Singular, [](const Operation& operation) {
  return operation.singularity({}) != Singularity::no_effect;
});

using NotFinite = TargetTest;

/// A rank has no NaN.
bool is_failed(const Matrix& output) { return is_all_nan(output) || output == Matrix(1, 1, -1); }

TEST_P(NotFinite, EntriesShowInTheirOwnResultAndNoOther) {
  for (const Index n : platform().tier_sizes) {
    for (int round = 0; round < 4; ++round) {
      const Problem healthy = sample(next_flags(), next_extents(n), n <= 18 ? 19 : 4);
      const Flags& flags = healthy.recipe.flags;
      Problem problem = healthy;
      const std::array<Index, 2> positions = {1, problem.count() - 1};
      // The first input, or by turns the last that holds numbers. A unit 1 x 1 has nothing to read.
      const bool in_last = (round % 2 == 1 && problem.inputs.back().dtype != DType::int32) ||
                           (n == 1 && flags.unit_diagonal);
      Stack& input = in_last ? problem.inputs.back() : problem.inputs.front();
      Index i = 0;
      Index j = 0;
      do {
        i = random().below(input.shape[-2]);
        j = random().below(input.shape[-1]);
      } while (std::isnan(input.matrices[0](i, j).real()));
      input.matrices[positions[0]](i, j) = kNan;
      input.matrices[positions[1]](i, j) = round < 2 ? kInfinity : -kInfinity;
      SCOPED_TRACE(testing::Message() << problem << ", at " << i << ", " << j);

      const Outcome outcome = run(problem, {.silent = true});
      ASSERT_TRUE(has_bits_of(outcome, run(healthy), 0, positions));
      Index shown = 0;
      for (const Matrix& output : outcome.at(positions[0])) shown += count_nan(output);
      EXPECT_TRUE(shown > 0 || operation().must_be_finite);
      for (const Index position : positions) {
        EXPECT_TRUE(!operation().must_be_finite ||
                    std::ranges::all_of(outcome.at(position), is_failed));
      }
      if (!operation().has_info()) continue;
      const bool is_first = &input == &problem.inputs.front();
      const Index minor = std::max(i, j) + 1;
      if (!operation().must_be_finite) {
        const bool factored_by_cholesky = is_first && operation().is_hermitian(0, flags);
        EXPECT_EQ(outcome.info[positions[0]], factored_by_cholesky ? minor : 0);
        continue;
      }
      // The b of an eigenproblem goes to Cholesky, which takes an infinite diagonal.
      const bool has_minor = !is_first && flags.generalised;
      const bool is_factored = i == j && round < 2;
      EXPECT_EQ(outcome.info[positions[0]], has_minor ? n + minor : 1);
      EXPECT_EQ(outcome.info[positions[1]], has_minor && !is_factored ? n + minor : 1);
      EXPECT_EQ(std::ranges::count(outcome.info, 0), problem.count() - 2);
    }
  }
}

LANEWISE_INSTANTIATE(NotFinite, any_operation);

using BadPivots = TargetTest;

TEST_P(BadPivots, AreRefusedOrGiveNanAndNeverAWildAccess) {
  for (const Index n : platform().tier_sizes) {
    const Problem healthy = sample(next_flags(), {n, 2}, n <= 18 ? 19 : 3);
    const Outcome expected = run(healthy);
    const Index k = random().below(n);
    for (const Index pivot : {k, n + 1, Index{-1}, Index{INT32_MAX}, Index{INT32_MIN}}) {
      Problem problem = healthy;
      const std::array positions = {random().below(problem.count())};
      problem.inputs[1].matrices[positions[0]](k, 0) = static_cast<double>(pivot);
      SCOPED_TRACE(testing::Message() << problem << ", pivot " << k << " = " << pivot);
      EXPECT_THAT([&] { run(problem, {.with_info = false}); },
                  testing::ThrowsMessage<ValueError>(HasSubstr("1-based")));
      const Outcome outcome = run(problem, {.silent = true});
      EXPECT_TRUE(has_bits_of(outcome, expected, 0, positions));
      EXPECT_TRUE(is_all_nan(outcome.at(positions[0]).front()));
      EXPECT_TRUE(!operation().has_info() || outcome.info[positions[0]] == -1);
    }
  }
}

LANEWISE_INSTANTIATE(BadPivots, [](const Operation& operation) { return operation.has_pivots(); });

}  // namespace
}  // namespace lanewise::test
