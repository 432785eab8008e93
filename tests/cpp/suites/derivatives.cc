// Every VJP, at every size, flag, layout and broadcast, and beside matrices that fail.
#include "support/derivatives.h"

#include "support/fixtures.h"

namespace lanewise::test {
namespace {

class Derivatives : public TargetTest {
 protected:
  /// Enough for a full vector and a ragged one, where a matrix has a lane.
  static Index batch_for(Index n) { return n <= 8 ? 19 : n <= 18 ? 5 : 2; }

  /// Vectors that complete a basis have no derivative, so those variants are square.
  Problem sample(const Flags& flags, Extents extents, Index count) {
    if (flags.full_matrices || flags.mode == QrMode::complete) extents.rows = extents.n;
    return TargetTest::sample(flags, extents, count);
  }

  Pullback next_pullback(Index n, Index count) {
    return Pullback::sample(sample(next_flags(), next_extents(n), count), random());
  }

  static testing::AssertionResult differentiates(const Pullback& pullback,
                                                 const VjpSetting& setting = {}) {
    return are_accurate(pullback, gradients(backend(), pullback, setting));
  }

  /// With `batch` for the input `whole`, and `shared` for the others.
  static Problem broadcast(Problem problem, std::size_t whole, const Shape& batch,
                           const Shape& shared) {
    problem.batch = batch;
    for (std::size_t i = 0; i < problem.inputs.size(); ++i) {
      Stack& input = problem.inputs[i];
      input.shape = (i == whole ? batch : shared).followed_by({input.shape[-2], input.shape[-1]});
      input.matrices.resize(element_count(input.batch()));
    }
    return problem;
  }

  /// The inputs that may widen the batch: all but the addend of a product.
  static std::size_t widening_inputs(const Problem& problem) {
    return problem.inputs.size() - (problem.recipe.flags.add ? 1 : 0);
  }
};

TEST_P(Derivatives, AreAccurateAtEverySize) {
  for (const Index n : sizes()) {
    if (n <= 81) {
      ASSERT_TRUE(differentiates(next_pullback(n, batch_for(n)), {.saves = n % 3 != 0}));
    }
  }
}

TEST_P(Derivatives, AreAccurateWithEveryFlag) {
  for (const Flags& flags : operation().variants) {
    for (const Extents extents : {Extents{3, 2}, {5, 1, 7}, {17, 3, 15}}) {
      ASSERT_TRUE(differentiates(Pullback::sample(sample(flags, extents, 2), random())));
    }
  }
}

TEST_P(Derivatives, TakeAnyStrides) {
  for (const Index n : platform().tier_sizes) {
    for (int round = 0; round < (n <= 21 ? 3 : 1); ++round) {
      const std::vector layouts = {random().pick(kLayouts), random().pick(kLayouts),
                                   random().pick(kLayouts)};
      ASSERT_TRUE(differentiates(next_pullback(n, batch_for(n)), {layouts}))
          << testing::PrintToString(layouts);
    }
    const Problem problem = sample(next_flags(), next_extents(n), batch_for(n));
    ASSERT_TRUE(differentiates(Pullback::of_sum(problem), {.repeats = true}));
  }
}

TEST_P(Derivatives, MayBeAskedForOneByOne) {
  for (const Index n : {3, 18}) {
    const Pullback pullback = next_pullback(n, 3);
    const Stacks& inputs = pullback.problem.inputs;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].dtype == DType::int32) continue;
      ASSERT_TRUE(differentiates(pullback, {.needs = 1U << i})) << "of input " << i;
    }
  }
}

TEST_P(Derivatives, OfASharedOperandAreTheSumOverItsUses) {
  for (const auto& [n, count] : {std::pair<Index, Index>{2, 601}, {7, 37}, {21, 3}}) {
    const Problem flat = sample(next_flags(), {n, count > 100 ? 2 : 3}, count);
    for (std::size_t whole = 0; flat.inputs.size() > 1 && whole < widening_inputs(flat); ++whole) {
      const Pullback pullback = Pullback::sample(broadcast(flat, whole, {count}, {}), random());
      const Stacks found = gradients(backend(), pullback);
      ASSERT_TRUE(are_accurate(pullback, found));
    }
  }
}

TEST_P(Derivatives, AreZeroOverAnEmptyAxis) {
  const auto check = [&](const Problem& problem) {
    ASSERT_TRUE(differentiates(Pullback::of_sum(problem)));
    if (problem.count() > 0) return;
    for (const Stack& stack : gradients(backend(), Pullback::of_sum(problem))) {
      for (const Matrix& gradient : stack.matrices)
        ASSERT_EQ(largest_entry(gradient), 0) << problem;
    }
  };
  for (const Extents extents : {Extents{0, 2, 0}, {0, 2, 3}, {3, 0, 3}, {3, 2, 0}}) {
    check(sample(next_flags(), extents, 2));
  }
  const Problem flat = sample(next_flags(), {3, 2}, 1);
  for (std::size_t whole = 0; whole < widening_inputs(flat); ++whole) {
    check(broadcast(flat, whole, {0}, {1}));
  }
}

TEST_P(Derivatives, HaveTheSameBitsInAnyBatch) {
  for (const Index n : platform().tier_sizes) {
    if (n > same_bits_limit()) continue;
    // Tall and wide shapes are cut down to those that the promise covers.
    Extents extents = next_extents(n);
    extents = {n, std::min<Index>(extents.width, 64), std::min<Index>(extents.rows, 64)};
    const Pullback whole =
        Pullback::sample(sample(next_flags(), extents, n <= 18 ? 19 : 3), random());
    const Index last = whole.problem.count() - 1;
    Pullback alone{whole.problem.cycled(last, 1), {}};
    for (const Stack& g : whole.cotangents)
      alone.cotangents.push_back(Stack::of(g.dtype, {g.matrices[last]}));
    const Stacks expected = gradients(backend(), whole);
    const Stacks found = gradients(backend(), alone);
    for (std::size_t i = 0; i < found.size(); ++i) {
      ASSERT_TRUE(found[i].matrices.empty() ||
                  same_bits(found[i].matrices[0], expected[i].matrices[last]))
          << whole.problem;
    }
  }
}

LANEWISE_INSTANTIATE(Derivatives, has_derivative);

/// The other tests compare with the reference back end, and these hold that to the forward calls.
using Differences = Derivatives;

TEST_P(Differences, AgreeWithEveryFlagAndBroadcast) {
  const std::vector<Shape> batches = {{2, 3}, {3}, {2, 1}, {}};
  const auto check = [&](const Problem& problem) {
    const Pullback pullback = Pullback::sample(problem, random());
    ASSERT_TRUE(match_differences(pullback, gradients(backend(), pullback), random()));
  };
  for (const Flags& flags : operation().variants) {
    for (const Extents extents : {Extents{4, 3}, {3, 2, 5}, {5, 1, 2}}) {
      const Problem flat = sample(flags, extents, 6);
      for (std::size_t whole = 0; whole < widening_inputs(flat); ++whole) {
        for (const Shape& shared : batches) check(broadcast(flat, whole, batches[0], shared));
      }
    }
  }
  // Sums that are long enough to be cut into pieces, and products far larger than their factors.
  for (const auto& [extents, count] : {std::pair<Extents, Index>{{2, 2}, 601}, {{40, 2}, 3}}) {
    const Problem flat = sample(next_flags(), extents, count);
    for (std::size_t whole = 0; whole < widening_inputs(flat); ++whole) {
      check(broadcast(flat, whole, {count}, {}));
    }
  }
}

std::vector<Target> double_precision_reference() {
  std::vector<Target> chosen = targets(has_derivative);
  std::erase_if(chosen, [](const Target& target) {
    return target.backend->name() != "reference" || real_type(target.dtype) != DType::float64;
  });
  return chosen;
}

GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Differences);  // on a platform without the reference
INSTANTIATE_TEST_SUITE_P(, Differences, testing::ValuesIn(double_precision_reference()),
                         testing::PrintToStringParamName());

class FailedDerivatives : public Derivatives {
 protected:
  static constexpr Index kFailed = 1;

  /// A matrix of zeros fails in every way that there is to fail, unless only infinity does.
  static double failing_entry() { return operation().must_be_finite ? kInfinity : 0; }

  static Pullback spoiled(Pullback pullback, Value fill = failing_entry()) {
    Matrix& a = pullback.problem.inputs[0].matrices[kFailed];
    a = Matrix(a.rows(), a.cols(), fill);
    return pullback;
  }
};

TEST_P(FailedDerivatives, AreZeroOnceTheResultIsMasked) {
  for (const Index n : platform().tier_sizes) {
    const Index count = std::max<Index>(3, batch_for(n));
    for (const Value fill : {failing_entry(), kNan}) {
      // With NaN the other operands are shared, so that the zero goes into a sum.
      const Shape shared = is_nan(fill) ? Shape{} : Shape{count};
      const Problem problem =
          broadcast(sample(next_flags(), next_extents(n), count), 0, {count}, shared);
      Pullback healthy = Pullback::sample(problem, random());
      for (Stack& g : healthy.cotangents) g.matrices[kFailed] = 0 * g.matrices[kFailed];
      const Stacks expected = gradients(backend(), healthy);
      const Stacks found = gradients(backend(), spoiled(healthy, fill));
      if (operation().name == "slogdet" && problem.recipe.flags.assume == Assume::general) {
        // These zeros are also what sign exp(logabsdet) hands back, so they are no mask.
        ASSERT_TRUE(is_all_nan(found[0].matrices[kFailed])) << problem;
        continue;
      }
      ASSERT_EQ(largest_entry(found[0].matrices[kFailed]), 0) << problem;
      for (std::size_t i = 0; i < found.size(); ++i)
        ASSERT_EQ(found[i].matrices, expected[i].matrices) << problem;
    }
  }
}

TEST_P(FailedDerivatives, AreOtherwiseNanAndLeaveTheRestAlone) {
  for (const Index n : platform().tier_sizes) {
    const Pullback healthy = next_pullback(n, std::max<Index>(3, batch_for(n)));
    const Flags& flags = healthy.problem.recipe.flags;
    if (flags.unit_diagonal || (operation().name == "det" && flags.assume == Assume::general))
      continue;
    const Stacks expected = gradients(backend(), healthy);
    Stacks found = gradients(backend(), spoiled(healthy));
    for (std::size_t i = 0; i < found.size(); ++i) {
      if (found[i].matrices.empty()) continue;
      ASSERT_GT(count_nan(found[i].matrices[kFailed]), 0) << healthy.problem;
      found[i].matrices[kFailed] = expected[i].matrices[kFailed];
      ASSERT_EQ(found[i].matrices, expected[i].matrices) << healthy.problem;
    }
  }
}

LANEWISE_INSTANTIATE(FailedDerivatives, [](const Operation& operation) {
  return has_derivative(operation) &&
         (operation.must_be_finite || operation.singularity({}) != Singularity::no_effect);
});

}  // namespace
}  // namespace lanewise::test
