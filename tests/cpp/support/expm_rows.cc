// The exponential.
#include "support/residuals.h"
#include "support/rows.h"

namespace lanewise::test {
namespace {

/// With norms that need no squaring or a few. Near overflow, it is the result that is.
Matrices sample_exponent(const Recipe& recipe, Kind kind, Random& random) {
  const Index n = recipe.extents.n;
  const Matrix a = general_matrix(kind, n, n, recipe.dtype, random);
  if (n == 0 || kind == Kind::benign || kind == Kind::near_underflow) return {a};
  const double norm = kind == Kind::near_overflow ? 2 : 5 + 4 * random.real();
  return {rounded(recipe.dtype, norm / norm1(a) * a +
                                    std::log(scale_of(kind, recipe.dtype)) * Matrix::identity(n))};
}

/// exp(a) x, by Taylor's series in steps of a norm up to 1.
Matrix flow(Matrix a, Matrix x) {
  constexpr int kTerms = 19;
  Value mean = 0;
  for (Index i = 0; i < a.rows(); ++i) mean += a(i, i) / static_cast<double>(a.rows());
  a = a - mean * Matrix::identity(a.rows());
  const int steps = 1 + static_cast<int>(norm1(a));
  for (int step = 0; step < steps; ++step) {
    Matrix sum = x;
    for (int k = kTerms; k > 0; --k) sum = x + 1.0 / (k * steps) * (a * sum);
    x = sum;
  }
  return std::exp(mean) * x;
}

/// Above a small order, two dense vectors stand for the identity.
double ratio_of_expm(const Recipe& recipe, const Matrices& in, const Matrices& out) {
  const Index n = in[0].rows();
  if (!std::isfinite(norm1(in[0]))) return kNan;
  Random random;
  const Matrix probes = n <= 4 ? Matrix::identity(n) : uniform_matrix(n, 2, recipe.dtype, random);
  const Matrix exact = flow(in[0], probes);
  return function_ratio(exact, out[0] * probes, norm1(in[0]) * norm1(exact), recipe.dtype);
}

}  // namespace

std::vector<Operation> expm_rows() {
  return {{.name = "expm",
           .variants = Variants(1),
           .sample = sample_exponent,
           .ratio = ratio_of_expm,
           .must_be_finite = true,
           .takes_extremes = false}};
}

}  // namespace lanewise::test
