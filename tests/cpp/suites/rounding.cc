// Gradients where values are equal, or zero, but for rounding: right, or NaN.
#include <gmock/gmock.h>

#include <functional>

#include "support/derivatives.h"
#include "support/fixtures.h"

namespace lanewise::test {
namespace {

/// A half type's matrices are exact data for float32, and its rounding splits a tie for good.
class Rounding : public TargetTest {
 protected:
  static constexpr Index kCount = 4;

  /// Unrolled, in lanes, and by the rule.
  static std::vector<Index> orders() {
    std::vector<Index> all = {3, 4, 9, 49};
    std::erase_if(all, [](Index n) { return n > platform().longest_hard; });
    return all;
  }

  /// Distinct values from 1 to 2, but for `first` and `second`.
  static std::vector<Value> spectrum(Index n, double first, double second) {
    std::vector<Value> w = {first, second};
    while (std::ssize(w) < n) w.emplace_back(1 + static_cast<double>(w.size()) / double(n));
    return w;
  }

  Matrices rotated(std::string_view name, const std::vector<Value>& w, Index extra_rows = 0) {
    const Index n = std::ssize(w);
    Matrices all;
    for (Index i = 0; i < (n > 9 ? 1 : kCount); ++i) {
      all.push_back(is_half(dtype())
                        ? leading(diagonal_matrix(padded(w, extra_rows)), n + extra_rows, n)
                    : name.starts_with("eig") || name.ends_with("mh")
                        ? with_eigenvalues(w, dtype(), random())
                        : with_singular_values(w, n + extra_rows, n, dtype(), random()));
      all.back() = rounded(dtype(), all.back());
    }
    return all;
  }

  static Problem problem_of(const char* name, const Matrices& a) {
    return Problem::given(name, {dtype(), {}, {a[0].cols(), 1, a[0].rows()}}, {a});
  }

  /// Of a loss of the values alone, which has the gradient slope(i, wᵢ).
  static Matrices gradient_of_values(const char* name, const Matrices& a,
                                     const std::function<double(Index, double)>& slope) {
    Pullback pullback = Pullback::of_sum(problem_of(name, a));
    const Outcome outcome = run(pullback.problem);
    const std::size_t values = std::string_view(name) == "svd" ? 1 : 0;
    for (std::size_t part = 0; part < pullback.cotangents.size(); ++part) {
      for (std::size_t k = 0; k < a.size(); ++k) {
        Matrix& g = pullback.cotangents[part].matrices[k];
        g.for_each([&](Index i, Index, Value& entry) {
          entry = part == values ? slope(i, outcome.outputs[part].matrices[k](i, 0).real()) : 0;
        });
        g = rounded(dtype(), g);
      }
    }
    return gradients(backend(), pullback)[0].matrices;
  }

  /// Of a loss that weighs every result at random.
  Matrices gradient_of_all(const char* name, const Matrices& a) {
    return gradients(backend(), Pullback::sample(problem_of(name, a), random()))[0].matrices;
  }

  static bool is_finite(const Matrix& a) { return std::isfinite(largest_entry(a)); }

 private:
  static std::vector<Value> padded(std::vector<Value> w, Index zeros) {
    w.resize(w.size() + zeros);
    return w;
  }
};

constexpr std::array kOfValues = {"eigvalsh", "eigh", "svdvals", "svd"};

TEST_P(Rounding, ASymmetricFunctionHasItsGradientThoughItsSlopesDifferByRounding) {
  const double eps = limits(dtype()).eps;
  for (const char* name : kOfValues) {
    for (const Index n : orders()) {
      Matrices a = rotated(name, spectrum(n, 0.625, 0.625));
      a.push_back(rounded(dtype(), diagonal_matrix(spectrum(n, 0.625, 0.625))));
      const Matrices found = gradient_of_values(name, a, [&](Index i, double w) {
        return w * (1 + 4 * eps * static_cast<double>(i % 2));
      });
      for (std::size_t k = 0; k < a.size(); ++k) {
        EXPECT_LE(largest_entry(found[k] - a[k]), 200 * eps) << name << ", order " << n;
      }
    }
  }
}

TEST_P(Rounding, AStiffEnergyHasItsGradientAtRest) {
  constexpr double kStiffness = 0x1p26;
  for (const char* name : kOfValues) {
    for (const Index n : orders()) {
      const Matrices found =
          gradient_of_values(name, rotated(name, std::vector<Value>(n, 1)),
                             [](Index, double w) { return kStiffness * (w - 1); });
      for (const Matrix& g : found) {
        EXPECT_LE(largest_entry(g), 100 * kStiffness * limits(dtype()).eps) << name << ", " << n;
      }
    }
  }
}

TEST_P(Rounding, ALossThatTellsTiedValuesApartHasNone) {
  for (const char* name : kOfValues) {
    for (const Index n : orders()) {
      const Matrices a = rotated(name, spectrum(n, 0.625, 0.625));
      const Index least = name[0] == 'e' ? 0 : n - 1;
      EXPECT_THAT(gradient_of_values(name, a, [&](Index i, double) { return i == least ? 1 : 0; }),
                  testing::Each(testing::Truly(is_all_nan)))
          << name << ", order " << n;
    }
  }
}

TEST_P(Rounding, NorHasALossOfTheirVectors) {
  for (const char* name : {"eigh", "svd"}) {
    for (const Index n : orders()) {
      EXPECT_THAT(gradient_of_all(name, rotated(name, spectrum(n, 0.625, 0.625))),
                  testing::Each(testing::Truly(is_all_nan)))
          << name << ", order " << n;
    }
  }
}

TEST_P(Rounding, AZeroSingularValueLeavesAGradientOnlyToARealSquare) {
  for (const char* name : {"svd", "polar"}) {
    for (const Index n : orders()) {
      for (const Index extra_rows : {0, 2}) {
        const bool is_smooth = extra_rows == 0 && !is_complex(dtype());
        for (const Matrix& g :
             gradient_of_all(name, rotated(name, spectrum(n, 0, 0.5), extra_rows)))
          EXPECT_TRUE(is_smooth ? is_finite(g) : is_all_nan(g)) << name << ", " << n << ": " << g;
        EXPECT_THAT(gradient_of_all(name, rotated(name, spectrum(n, 0, 0), extra_rows)),
                    testing::Each(testing::Truly(is_all_nan)))
            << name << ", order " << n;
      }
    }
  }
}

TEST_P(Rounding, ARootHasNoneAtASingularMatrix) {
  for (const Index n : orders()) {
    EXPECT_THAT(gradient_of_all("sqrtmh", rotated("sqrtmh", spectrum(n, 0, 0.5))),
                testing::Each(testing::Not(testing::Truly(is_finite))))
        << n;
  }
}

TEST_P(Rounding, DependentColumnsHaveNoneUnlessTheyAreMasked) {
  for (const char* name : {"qr", "lu_factor"}) {
    for (const Index n : orders()) {
      for (const Index extra_rows : {0, 2}) {
        Matrices a;
        for (Index k = 0; k < kCount; ++k) {
          Matrix x = uniform_matrix(n + extra_rows, n, dtype(), random());
          const double factor = is_half(dtype()) ? 1 : 0.3;
          for (Index i = 0; i < x.rows(); ++i) x(i, n - 2) = factor * x(i, 0);
          a.push_back(rounded(dtype(), x));
        }
        Pullback pullback = Pullback::sample(problem_of(name, a), random());
        for (Stack& g : pullback.cotangents) g.matrices[0] = 0 * g.matrices[0];
        const Matrices found = gradients(backend(), pullback)[0].matrices;
        EXPECT_EQ(found[0], 0 * a[0]) << pullback.problem;
        // A real square q does not depend on the last column, which so may keep its gradient.
        const bool spares_last =
            name == std::string_view("qr") && extra_rows == 0 && !is_complex(dtype());
        for (Index k = 1; k < kCount; ++k) {
          EXPECT_TRUE(is_all_nan(leading(found[k], n + extra_rows, spares_last ? n - 1 : n)))
              << pullback.problem;
        }
      }
    }
  }
}

TEST_P(Rounding, ABadScaleIsNoTieAndNoDependence) {
  const double small = dtype() == DType::float16              ? 0x1p-6
                       : real_type(dtype()) == DType::float64 ? 0x1p-80
                                                              : 0x1p-40;
  for (const Index n : orders()) {
    std::vector<Value> sizes(n, small);
    sizes[0] = 1;
    const Matrix scales = diagonal_matrix(sizes);
    const Matrix x =
        rounded(dtype(),
                general_matrix(Kind::benign, n, n, DType::bfloat16, random()) + Matrix(n, n, 0.25));
    for (const char* name : {"qr", "lu_factor"}) {
      EXPECT_THAT(
          gradient_of_all(name, {rounded(dtype(), x * scales), rounded(dtype(), scales * x)}),
          testing::Each(testing::Truly(is_finite)))
          << name << ", order " << n;
    }
    const Matrix graded = rounded(dtype(), diagonal_matrix(spectrum(n, small, 3 * small)));
    for (const char* name : {"eigh", "svd", "polar", "logmh"}) {
      EXPECT_TRUE(is_finite(gradient_of_all(name, {graded})[0])) << name << ", order " << n;
    }
  }
}

LANEWISE_INSTANTIATE(Rounding, nullptr);

}  // namespace
}  // namespace lanewise::test
