// The checks that the suites rest on must themselves reject a wrong answer.
#include "support/fixtures.h"

namespace lanewise::test {
namespace {

TEST(Ratios, RejectAnErrorOfAThousandRoundingsAndNan) {
  Random random;
  for (const Operation& operation : operations()) {
    for (const Flags& flags : operation.variants) {
      const Problem problem =
          Problem::sample(operation, {DType::complex128, flags, {3, 2}}, 2, random);
      const Outcome right = run(find_backend("reference"), problem);
      ASSERT_TRUE(is_accurate(problem, right));
      for (std::size_t output = 0; output < right.outputs.size(); ++output) {
        for (const double error : {1000 * limits(DType::float64).eps, kNan}) {
          Outcome wrong = right;
          Matrix& result = wrong.outputs[output].matrices[1];
          if (result.values().empty()) continue;
          if (wrong.outputs[output].dtype == DType::int32) {
            result(0, 0) = result(0, 0) == 1.0 ? 2 : 1;
          } else {
            result(0, 0) += error * (1 + norm1(result));
          }
          EXPECT_FALSE(is_accurate(problem, wrong)) << problem << ", output " << output;
          EXPECT_FALSE(has_bits_of(wrong, right)) << problem << ", output " << output;
        }
      }
    }
  }
}

TEST(Ratios, RejectZeroAndTheWrongSignInEveryTypeAndCondition) {
  Random random;
  for (const Operation& operation : operations()) {
    for (const DType dtype : platform().dtypes) {
      for (const Kind kind : {Kind::condition_2, Kind::condition_root, Kind::condition_worst}) {
        for (const Index n : {2, 9, 66}) {
          const Problem problem =
              Problem::sample(operation, {dtype, {}, {n, 2}}, 1, random, std::array{kind});
          const Outcome right = run(find_backend("reference"), problem);
          ASSERT_TRUE(is_accurate(problem, right));
          for (const double factor : {0, -1}) {
            // Once 30 eps times the condition passes 1, -x exactly solves a system that is near.
            const bool is_number = right.at(0).front().values().size() == 1;
            if (factor == -1 && !is_number && (kind != Kind::condition_2 || is_half(dtype)))
              continue;
            Outcome wrong = right;
            wrong.outputs.front().matrices[0] = factor * right.at(0).front();
            EXPECT_FALSE(is_accurate(problem, wrong)) << problem << ", " << kind << ", " << factor;
          }
        }
      }
    }
  }
}

TEST(Samples, HaveTheConditionThatTheirKindNames) {
  Random random;
  const double worst = 0.1 / (2 * limits(DType::float32).eps);
  for (const Index n : {2, 9, 40}) {
    for (const Matrix& a :
         {general_matrix(Kind::condition_worst, n, n, DType::float32, random),
          positive_definite_matrix(Kind::condition_worst, n, DType::complex64, random)}) {
      const double condition = norm1(a) * norm1(inverse_of(a));
      EXPECT_GT(condition, worst / 2);
      EXPECT_LT(condition, worst * static_cast<double>(n));
    }
  }
}

}  // namespace
}  // namespace lanewise::test
