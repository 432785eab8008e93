// LAPACK's test ratios, for every operation, flag, size and kind of matrix.
#include "support/fixtures.h"

namespace lanewise::test {
namespace {

using Accuracy = TargetTest;

TEST_P(Accuracy, HoldsForEveryKindOfMatrixAtEverySize) {
  for (const Index n : sizes()) {
    // The kinds share a batch, so huge and tiny matrices meet in one vector.
    // Of these few, only the first has a determinant that is in range and has all its digits.
    const std::array few = {Kind::condition_2, Kind::condition_worst, Kind::near_underflow,
                            Kind::near_overflow};
    const auto kinds = n <= 65 ? std::span<const Kind>(kKinds) : std::span<const Kind>(few);
    for (int round = 0; round < (n <= 18 ? 4 : 2); ++round) {
      ASSERT_TRUE(solves(sample(next_flags(), next_extents(n), std::ssize(kinds), kinds)));
    }
  }
}

TEST_P(Accuracy, HoldsForEveryFlag) {
  for (const Index n : platform().tier_sizes) {
    for (const Flags& flags : operation().variants) {
      ASSERT_TRUE(solves(sample(flags, next_extents(n), n <= 32 ? 3 : 1), {.with_info = false}));
    }
  }
}

LANEWISE_INSTANTIATE(Accuracy, any_operation);

using Widths = TargetTest;

TEST_P(Widths, AnyNumberOfColumnsIsRight) {
  for (const Index n : sizes()) {
    std::vector<Index> widths = platform().widths;
    widths.push_back(n);
    for (const Index width : widths) {
      Flags flags = next_flags();
      flags.vector = false;
      ASSERT_TRUE(solves(sample(flags, {n, width}, n <= 32 ? 3 : 1)));
    }
  }
}

LANEWISE_INSTANTIATE(Widths, [](const Operation& operation) { return operation.has_width(); });

using Rectangles = TargetTest;

TEST_P(Rectangles, AnyProportionIsRight) {
  for (const Index rows : platform().tier_sizes) {
    for (const Index n : platform().tier_sizes) {
      for (int round = 0; round < 2; ++round) {
        const Index width = random().pick(platform().tier_sizes);
        ASSERT_TRUE(solves(sample(next_flags(), {n, width, rows}, 3)));
      }
    }
  }
}

TEST_P(Rectangles, LongAndThinIsRight) {
  for (const Index length : platform().inner_lengths) {
    for (const Index thin : {1, 5, 19}) {
      ASSERT_TRUE(solves(sample(next_flags(), {length, thin, thin + 1}, 2)));
      if (operation().name.starts_with("lu") && length > 300) continue;  // p is length x length
      ASSERT_TRUE(solves(sample(next_flags(), {thin, thin + 2, length}, 1)));
      if (operation().has_width()) {
        ASSERT_TRUE(solves(sample(next_flags(), {thin, length, thin + 2}, 2)));
      }
    }
  }
}

LANEWISE_INSTANTIATE(Rectangles,
                     [](const Operation& operation) { return operation.is_rectangular(); });

using LargeMatrices = TargetTest;

TEST_P(LargeMatrices, AreAccurate) {
  for (const Index n : platform().large_sizes) {
    // Past this order the checks take seconds, so a real and a complex type stand for all.
    if (n > 512 && dtype() != DType::float64 && dtype() != DType::complex64) continue;
    for (int round = 0; round < 2; ++round) {
      ASSERT_TRUE(solves(sample(next_flags(), {n, round == 0 ? 3 : 131}, 1)));
    }
  }
}

std::vector<Target> large_targets() {
  std::vector<Target> all = targets(any_operation);
  std::erase_if(all, [](const Target& target) {
    return platform().large_sizes.empty() || target.backend != platform().backends.front() ||
           target.operation->is_composed();
  });
  return all;
}

INSTANTIATE_TEST_SUITE_P(, LargeMatrices, testing::ValuesIn(large_targets()),
                         testing::PrintToStringParamName());
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(LargeMatrices);

using HalfTypes = TargetTest;

TEST_P(HalfTypes, AreComputedInFloat32AndRoundedOnce) {
  const Limits half = limits(dtype());
  for (const Index n : platform().tier_sizes) {
    for (int round = 0; round < 2; ++round) {
      const Problem problem = sample(next_flags(), next_extents(n), 3);
      Problem widened = problem;
      widened.recipe.dtype = DType::float32;
      for (Stack& input : widened.inputs) input.dtype = compute_type(input.dtype);
      const Outcome found = run(problem);
      const Outcome expected = run(widened);
      for (Index position = 0; position < problem.count(); ++position) {
        for (std::size_t output = 0; output < found.outputs.size(); ++output) {
          const Matrix& exact = expected.outputs[output].matrices[position];
          const double noise = 64 * limits(DType::float32).eps * largest_entry(exact);
          found.at(position)[output].for_each([&](Index i, Index j, Value entry) {
            if (entry == kInfinity * exact(i, j).real() && abs1(exact(i, j)) > half.largest) return;
            ASSERT_LE(abs1(entry - exact(i, j)),
                      half.eps * abs1(exact(i, j)) + half.smallest() + noise)
                << problem << ", output " << output;
          });
        }
      }
    }
  }
}

std::vector<Target> half_targets() {
  std::vector<Target> all = targets(any_operation);
  std::erase_if(all, [](const Target& target) { return !is_half(target.dtype); });
  return all;
}

INSTANTIATE_TEST_SUITE_P(, HalfTypes, testing::ValuesIn(half_targets()),
                         testing::PrintToStringParamName());
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(HalfTypes);

}  // namespace
}  // namespace lanewise::test
