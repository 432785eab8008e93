// Results that are known exactly: pivots, the ends of the range, and long sums and batches.
#include "support/fixtures.h"
#include "support/residuals.h"

namespace lanewise::test {
namespace {

class Exact : public TargetTest {
 protected:
  /// The outputs for one set of inputs, which stands in a batch of three.
  static Matrices result(std::string_view name, const Matrices& in, const Flags& flags = {}) {
    const Extents extents{in.front().cols(), in.back().cols(), in.front().rows()};
    std::vector<Matrices> inputs;
    for (const Matrix& input : in) inputs.emplace_back(3, input);
    return run(Problem::given(name, {dtype(), flags, extents}, inputs)).at(2);
  }

  static Matrix scaled_identity(Index n, Value scale) { return scale * Matrix::identity(n); }
  /// Of modulus 1 if real, and with both parts if complex.
  static Value direction() { return is_complex(dtype()) ? Value(1, -1) : -1; }
};

TEST_P(Exact, PivotsAreLapacksWhereTheChoiceIsClear) {
  for (const Index n : platform().sizes) {
    for (const Index rows : {n, n + 3}) {
      const Problem problem =
          Problem::sample(operation_named("lu_factor"), {dtype(), {}, {n, 1, rows}}, 3, random());
      const Outcome outcome = run(problem);
      for (Index position = 0; position < problem.count(); ++position) {
        ASSERT_EQ(outcome.at(position)[1], lu_of(problem.inputs[0].matrices[position]).pivots)
            << problem;
      }
    }
  }
}

TEST_P(Exact, TheFirstLargestEntryIsThePivot) {
  // Entries of 0 and ±1 in two places of each column keep elimination exact and full of ties,
  // among them ties between rows that earlier swaps have moved.
  for (const Index n : platform().sizes) {
    for (int round = 0; round < 4; ++round) {
      Matrix a(n, n);
      std::vector<Index> rows;
      for (Index j = 0; j < n; ++j) rows.insert(rows.begin() + random().below(j + 1), j);
      for (Index j = 0; j < n; ++j) {
        a(rows[j], j) = 1;
        if (j + 1 < n) a(rows[j + 1 + random().below(n - j - 1)], j) = -1;
      }
      const auto [lu, pivots] = lu_of(a);
      ASSERT_EQ(result("lu_factor", {a}), (Matrices{lu, pivots})) << a;
    }
  }
}

TEST_P(Exact, ComplexPivotsAreChosenByTheSumOfTheirParts) {
  for (const Index n : platform().tier_sizes) {
    Matrix a = Matrix::identity(n);
    a(0, 0) = 5;
    a(n - 1, 0) = Value(3, 3);  // smaller in modulus
    a = rounded(dtype(), a);
    EXPECT_EQ(result("lu_factor", {a})[1](0, 0), is_complex(dtype()) ? static_cast<double>(n) : 1);
  }
}

TEST_P(Exact, PivotsAreToldApartAtTheEndsOfTheRange) {
  const Limits range = limits(dtype());
  for (const Index n : platform().tier_sizes) {
    // The sums of the parts overflow, or are the least that there are.
    for (const auto& [less, more] : {std::pair(0.6 * range.largest, 0.9 * range.largest),
                                     std::pair(range.smallest(), 2 * range.smallest())}) {
      Matrix a = Matrix::identity(n);
      a(0, 0) = less * direction();
      a(n - 1, 0) = more * direction();
      EXPECT_EQ(result("lu_factor", {rounded(dtype(), a)})[1](0, 0), static_cast<double>(n))
          << more;
    }
  }
}

TEST_P(Exact, TwoEqualRowsAreSingular) {
  for (const Index n : platform().sizes) {
    if (n < 2 || n > 64) continue;
    Matrices batch;
    for (const Value factor : {1.0, 1.0, 1.0, -1.0, 2.0}) {
      Matrix& a = batch.emplace_back(rounded(dtype(), uniform_matrix(n, n, dtype(), random())));
      const Index row = random().below(n);
      const Index other = (row + 1 + random().below(n - 1)) % n;
      for (Index j = 0; j < n; ++j) a(other, j) = factor * a(row, j);
    }
    for (const char* name : {"inv", "lu_factor"}) {
      const Outcome outcome = run(Problem::given(name, {dtype(), {}, {n, n, n}}, {batch}));
      EXPECT_EQ(std::ranges::count(outcome.info, 0), 0) << name << ", n=" << n;
    }
  }
}

TEST_P(Exact, AnInfinitePivotGivesAQuotientOfZero) {
  for (const Index n : platform().tier_sizes) {
    for (const Index width : {1, 3}) {
      Matrix a = Matrix::identity(n);
      a(0, 0) = kInfinity;
      const Matrix b(n, width, 1);
      Matrix x = b;
      for (Index j = 0; j < width; ++j) x(0, j) = 0;
      SCOPED_TRACE(testing::Message() << "n=" << n << ", width " << width);
      EXPECT_EQ(result("solve", {a, b})[0], x);
      EXPECT_EQ(result("solve", {a, b}, {.assume = Assume::positive_definite})[0], x);
      EXPECT_EQ(result("solve_triangular", {a, b})[0], x);
    }
  }
}

TEST_P(Exact, ARankDeficientMatrixHasItsZeroPivotInEveryBatch) {
  const Matrix a = {{2, 4, 6}, {1, 3, 3}, {4, 1, 12}};
  for (const Index count : {1, 2, 3, 100}) {
    const Problem problem = Problem::given("solve", {dtype(), {}, {3, 1}},
                                           {Matrices(count, a), Matrices(count, Matrix(3, 1, 1))});
    EXPECT_EQ(run(problem).info, std::vector<std::int32_t>(count, 3));
  }
}

TEST_P(Exact, PivotsAtTheEndsOfTheRangeAreDividedBy) {
  // The reciprocal of the first overflows. The squared modulus of each is out of range.
  const Limits range = limits(dtype());
  for (const double size :
       {range.smallest_normal / 16, range.smallest_normal, 1 / range.smallest_normal}) {
    for (const Index n : platform().tier_sizes) {
      SCOPED_TRACE(testing::Message() << "n=" << n << ", size " << size);
      const Value pivot = size * direction();
      Matrix a = scaled_identity(n, pivot);
      const Matrix b(n, 1, 0.5 * pivot);
      const Matrix half(n, 1, 0.5);
      const double tolerance = 4 * range.eps;
      EXPECT_LE(largest_entry(result("solve", {a, b})[0] - half), tolerance);
      EXPECT_LE(largest_entry(result("solve_triangular", {a, b})[0] - half), tolerance);
      EXPECT_LE(largest_entry(result("solve", {scaled_identity(n, size), Matrix(n, 1, size / 2)},
                                     {.assume = Assume::positive_definite})[0] -
                              half),
                tolerance);
      EXPECT_LE(abs1(result("rcond", {a})[0](0, 0) - 1.0), 2 * tolerance);
      if (n == 1) continue;
      a(n - 1, 0) = 0.5 * pivot;
      EXPECT_LE(abs1(result("lu_factor", {a})[0](n - 1, 0) - 0.5), tolerance);
    }
  }
}

TEST_P(Exact, ADeterminantInRangeSurvivesPartialProductsThatAreNot) {
  const Limits range = limits(dtype());
  for (const Index n : platform().sizes) {
    for (const double first : {range.smallest_normal, 1 / range.smallest_normal}) {
      Matrix a = Matrix::identity(n);
      for (Index i = 0; i < n / 2; ++i) {
        a(i, i) = first;
        a(n - 1 - i, n - 1 - i) = 1 / first;
      }
      for (const Assume assume : {Assume::general, Assume::positive_definite}) {
        SCOPED_TRACE(testing::Message() << "n=" << n << ", from " << first);
        EXPECT_EQ(result("det", {a}, {.assume = assume})[0], Matrix(1, 1, 1));
        const Matrices parts = result("slogdet", {a}, {.assume = assume});
        EXPECT_EQ(parts[0], Matrix(1, 1, 1));
        EXPECT_LE(largest_entry(parts[1]), 4 * range.eps);
      }
    }
  }
}

TEST_P(Exact, LongSumsDoNotLoseTheirSmallTerms) {
  for (const Index n : {1, 2, 20}) {
    EXPECT_EQ(result("matmul", {Matrix(n, 768, 1), Matrix(768, n, 1)})[0], Matrix(n, n, 768));
  }
}

TEST_P(Exact, LongSumsAreBlocked) {
  // One running sum of this many positive terms is out by tens of eps. With the bits of float32
  // they add up exactly in double precision, which keeps the oracle right.
  const Index length = 30'000;
  for (const Index n : {1, 3, 9}) {
    const Matrix a =
        rounded(dtype(), absolute(uniform_matrix(n, length, DType::float32, random())));
    const Matrix b(length, n, 1);
    EXPECT_LT(product_ratio(1, a, b, Matrix(n, n), result("matmul", {a, b})[0], dtype()), 16);
  }
}

TEST_P(Exact, ProductsKeepEveryBit) {
  for (const Index n : platform().tier_sizes) {
    const Matrix a(n, n, 1 + 2 * limits(dtype()).eps);
    EXPECT_EQ(result("matmul", {a, Matrix::identity(n)})[0], a);
  }
}

TEST_P(Exact, EveryMatrixOfALongBatchGetsItsOwnResult) {
  Matrices powers;
  Matrices reciprocals;
  for (int i = 0; i < 7; ++i) {
    powers.push_back(scaled_identity(2, std::exp2(i)));
    reciprocals.push_back(scaled_identity(2, std::exp2(-i)));
  }
  const Problem problem = Problem::given("inv", {dtype(), {}, {2}}, {powers});
  const Outcome outcome = run(problem.cycled(0, platform().long_batch));
  for (Index position = 0; position < platform().long_batch; ++position) {
    ASSERT_EQ(outcome.outputs[0].matrices[position], reciprocals[position % 7]) << position;
  }
}

LANEWISE_INSTANTIATE(Exact, nullptr);

}  // namespace
}  // namespace lanewise::test
