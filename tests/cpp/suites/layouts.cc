// Strides, broadcasting, overlap, empty axes, and the promise of the same bits.
#include "support/fixtures.h"

namespace lanewise::test {
namespace {

using Layouts = TargetTest;

/// Enough for a full vector and a ragged one, where a matrix has a lane.
Index batch_for(Index n) { return n <= 16 ? 19 : 2; }

TEST_P(Layouts, AnyStridesAreRight) {
  for (const Index n : platform().tier_sizes) {
    for (const Layout layout : kLayouts) {
      const Problem problem = sample(next_flags(), next_extents(n), batch_for(n));
      ASSERT_TRUE(solves(problem, {{layout}})) << layout;
      const std::vector mixed = {layout, random().pick(kLayouts), random().pick(kLayouts),
                                 random().pick(kLayouts)};
      ASSERT_TRUE(solves(problem, {mixed})) << testing::PrintToString(mixed);
    }
  }
}

TEST_P(Layouts, BatchAxesBroadcast) {
  const std::vector<Shape> batches = {{2, 3}, {3}, {2, 1}, {}};
  for (const Index n : platform().tier_sizes) {
    const Problem flat = sample(next_flags(), next_extents(n), 6);
    // Each of the first and the last input in turn is whole, and the others are shared.
    for (const std::size_t whole : {std::size_t{0}, flat.inputs.size() - 1}) {
      for (const Shape& shared : flat.inputs.size() == 1 ? std::vector<Shape>(1) : batches) {
        Problem problem = flat;
        problem.batch = batches.front();
        // The addend of a product may not widen the batch.
        const std::size_t kept = problem.recipe.flags.add ? std::min<std::size_t>(whole, 1) : whole;
        for (std::size_t i = 0; i < problem.inputs.size(); ++i) {
          Stack& input = problem.inputs[i];
          input.shape =
              (i == kept ? problem.batch : shared).followed_by({input.shape[-2], input.shape[-1]});
          input.matrices.resize(element_count(input.batch()));
        }
        const Layout layout = random().below(2) == 0 ? Layout::contiguous : random().pick(kLayouts);
        ASSERT_TRUE(solves(problem, {{layout}})) << layout;
      }
    }
  }
}

TEST_P(Layouts, OneSharedOperandServesALongBatch) {
  for (const Index n : platform().tier_sizes) {
    const Problem flat = sample(next_flags(), next_extents(n), n <= 21 ? 37 : 3);
    for (std::size_t shared = 0; flat.inputs.size() > 1 && shared < flat.inputs.size(); ++shared) {
      Problem problem = flat;
      problem.inputs[shared].shape[0] = 1;
      problem.inputs[shared].matrices.resize(1);
      ASSERT_TRUE(solves(problem));
    }
    Problem unbatched = flat.cycled(0, 1);
    unbatched.batch = {};
    for (Stack& input : unbatched.inputs) input.shape.erase(0);
    ASSERT_TRUE(solves(unbatched));
  }
}

TEST_P(Layouts, TheOutputMayBeAnInput) {
  for (const Index n : platform().tier_sizes) {
    const Problem problem = sample(next_flags(), {n, n}, batch_for(n));
    const OutputSpec output = problem.outputs().front();
    for (std::size_t i = 0; i < problem.inputs.size(); ++i) {
      const Stack& input = problem.inputs[i];
      if (input.dtype == output.dtype && input.shape[-2] == output.rows &&
          input.shape[-1] == output.cols) {
        ASSERT_TRUE(solves(problem, {.overwrite = i})) << "over input " << i;
      }
    }
  }
}

TEST_P(Layouts, AnyAxisMayBeEmpty) {
  for (const Flags& flags : operation().variants) {
    for (const Extents extents : {Extents{0, 2, 0}, {0, 2, 3}, {3, 0, 3}, {3, 2, 0}}) {
      ASSERT_TRUE(solves(sample(flags, extents, 2)));
    }
    ASSERT_TRUE(solves(sample(flags, {3, 2}, 1).cycled(0, 0)));
  }
}

LANEWISE_INSTANTIATE(Layouts, any_operation);

using SameBits = TargetTest;

TEST_P(SameBits, WhateverTheBatchSizeAndThePlaceInIt) {
  for (const Index n : sizes()) {
    if (n > same_bits_limit()) continue;
    // Tall shapes are cut down to those that the promise covers.
    Extents extents = next_extents(n);
    extents = {n, std::min<Index>(extents.width, 64), std::min<Index>(extents.rows, 64)};
    const Problem problem =
        sample(next_flags(), extents, n <= 18 ? 11 : 3, std::span(kKinds).subspan(n <= 18 ? 0 : 6));
    const Outcome whole = run(problem);
    for (const Index count : platform().batches) {
      if (n > 18 && count > 2) continue;
      const Index first = random().below(problem.count());
      ASSERT_TRUE(has_bits_of(run(problem.cycled(first, count)), whole, first)) << problem;
    }
  }
}

TEST_P(SameBits, WhateverTheNumberOfThreads) {
  for (const Index n : platform().tier_sizes) {
    if (n > same_bits_limit()) continue;
    const Problem problem = sample(next_flags(), {n, std::min<Index>(n, 3)}, 5);
    const Outcome alone = run(problem, {.threads = 1});
    const Problem many = problem.cycled(0, 3 + platform().long_batch / (n * n + 16));
    ASSERT_TRUE(has_bits_of(run(many, {.threads = 2 + static_cast<int>(n % 4)}), alone)) << problem;
  }
}

LANEWISE_INSTANTIATE(SameBits, any_operation);

}  // namespace
}  // namespace lanewise::test
