// Least squares, the pseudo-inverse and the rank, each judged in the basis of singular vectors.
#include <algorithm>

#include "support/residuals.h"
#include "support/rows.h"

namespace lanewise::test {
namespace {

constexpr double kCutOff = 0.25;

/// With a cut-off, a third of a benign matrix's singular values are well below it.
Matrices sample_matrix(const Recipe& recipe, Kind kind, Random& random) {
  const auto& [dtype, flags, extents] = recipe;
  const Index rows = flags.hermitian ? extents.n : extents.rows;
  if (kind != Kind::benign) {
    return {flags.hermitian
                ? with_nan_where_unread(hermitian_matrix(kind, rows, dtype, random), recipe)
                : general_matrix(kind, rows, extents.n, dtype, random)};
  }
  std::vector<Value> s(std::min(rows, extents.n));
  for (std::size_t i = 0; i < s.size(); ++i) {
    s[i] = (1 + 0.2 * random.real()) * (i % 2 == 0 ? 1 : -1) *
           (flags.rtol && i % 3 == 1 ? kCutOff / 4 : 1);
  }
  return {flags.hermitian ? with_nan_where_unread(with_eigenvalues(s, dtype, random), recipe)
                          : with_singular_values(s, rows, extents.n, dtype, random)};
}

Matrices sample_system(const Recipe& recipe, Kind kind, Random& random) {
  const auto& [dtype, flags, extents] = recipe;
  return {sample_matrix(recipe, kind, random)[0],
          uniform_matrix(extents.rows, flags.vector ? 1 : extents.width, dtype, random,
                         scale_of(kind, dtype))};
}

/// The matrix is taken times `unit`.
class Oracle {
 public:
  Oracle(const Recipe& recipe, const Matrix& given)
      : dtype_(recipe.dtype), eps_(roundings(given, dtype_)) {
    const Matrix a = recipe.flags.hermitian ? hermitian(given, Triangle::lower) : given;
    unit_ = unit_of(a);
    const Matrices factors = in_double("svd", {dtype_, {}, {}}, {unit_ * a});
    u_ = factors[0];
    s_ = factors[1];
    v_ = adjoint(factors[2]);

    const auto [shorter, longer] = std::minmax({a.rows(), a.cols()});
    const Index order = std::max(shorter, std::min<Index>(longer, 4));
    const double cut = recipe.flags.rtol.value_or(2 * roundings(Matrix(order, order), dtype_));
    const double doubt =
        (2 + std::sqrt(std::max(a.rows(), a.cols()))) * limits(compute_type(dtype_)).eps;
    const auto count_above = [&](double fraction) {
      return std::ranges::count_if(
          s_.values(), [&](Value s) { return s.real() > std::max(fraction, 0.0) * value(0); });
    };
    const bool is_full = recipe.flags.rank == Rank::full;
    least_rank_ = is_full ? s_.rows() : count_above(cut + doubt);
    most_rank_ = is_full || (cut < doubt && value(0) > 0) ? s_.rows() : count_above(cut - doubt);
  }

  [[nodiscard]] bool admits(Value rank) const {
    return least_rank_ <= rank.real() && rank.real() <= most_rank_;
  }

  /// At the rank that suits x best.
  [[nodiscard]] double inverse_ratio(const Matrix& x) const {
    double best = kInfinity;
    for (Index rank = most_rank_; rank >= least_rank_ && best > 1; --rank) {
      best = std::min(ratio(rank, Matrix::identity(u_.rows()), x), best);
    }
    return best;
  }

  /// The errors over those that a change of eps to a and b explains.
  [[nodiscard]] double ratio(Index rank, Matrix b, Matrix x,
                             std::optional<double> squared_residual = {}) const {
    const double unit_of_b = unit_of(b);
    const double spacing = over(std::sqrt(x.values().size()) * limits(dtype_).smallest(), eps_);
    const double x_norm = (frobenius_norm(x) + spacing) / unit_ * unit_of_b;
    b = unit_of_b * b;
    x = unit_of_b * (1 / unit_ * x);
    const Matrix u = leading(u_, u_.rows(), rank);
    const Matrix v = leading(v_, v_.rows(), rank);
    const Matrix c = adjoint(u) * b;
    const Matrix y = adjoint(v) * x;
    const double residual = frobenius_norm(b - u * c);
    const double noise = eps_ * (value(0) * x_norm + frobenius_norm(b));
    // How far the vectors of a kept value may turn towards those that are dropped.
    const auto leak = [&](Index i) {
      return std::min(1.0, eps_ * value(0) / (value(i) - value(rank)));
    };

    Matrix misfit = c;
    misfit.for_each([&](Index i, Index j, Value& entry) {
      entry = over(std::abs(entry - value(i) * y(i, j)), noise + leak(i) * residual);
    });
    const double last_leak = rank > 0 ? leak(rank - 1) : 0;
    const double worst =
        worse(frobenius_norm(misfit), over(frobenius_norm(x - v * y), last_leak * x_norm));
    if (!squared_residual) return worst;

    const double allowed = (noise + last_leak * value(rank) * x_norm) / unit_of_b +
                           std::sqrt(limits(dtype_).smallest());
    const double wanted = residual / unit_of_b;
    const bool overflows =
        *squared_residual == kInfinity && wanted + allowed > std::sqrt(limits(dtype_).largest);
    return worse(worst, overflows ? 0 : std::abs(std::sqrt(*squared_residual) - wanted) / allowed);
  }

 private:
  [[nodiscard]] double value(Index i) const { return i < s_.rows() ? s_(i, 0).real() : 0; }

  DType dtype_;
  double eps_, unit_;
  Matrix u_, s_, v_;
  Index least_rank_, most_rank_;
};

double ratio_of_lstsq(const Recipe& recipe, const Matrices& in, const Matrices& out) {
  const Oracle oracle(recipe, in[0]);
  if (!oracle.admits(out[2](0, 0))) return kNan;
  double worst = 0;
  for (Index j = 0; j < in[1].cols(); ++j) {
    worst = worse(worst, oracle.ratio(std::lround(out[2](0, 0).real()), column_of(in[1], j),
                                      column_of(out[0], j), out[1](j, 0).real()));
  }
  return worst;
}

double ratio_of_pinv(const Recipe& recipe, const Matrices& in, const Matrices& out) {
  if (recipe.flags.hermitian && out[0] != adjoint(out[0])) return kNan;
  return Oracle(recipe, in[0]).inverse_ratio(out[0]);
}

double ratio_of_rank(const Recipe& recipe, const Matrices& in, const Matrices& out) {
  return Oracle(recipe, in[0]).admits(out[0](0, 0)) ? 0 : kNan;
}

Operation row(const char* name, const Variants& variants, decltype(Operation::sample) sample,
              decltype(Operation::ratio) ratio) {
  return {
      .name = name,
      .variants = variants,
      .sample = sample,
      .ratio = ratio,
      .must_be_finite = true,
      // The condition number of 1.5, squared, on the way into the singular vectors' basis and back.
      .gradient_condition = [](Index) { return 2 * 1.5 * 1.5; }};
}

}  // namespace

std::vector<Operation> least_squares_rows() {
  const Variants of_matrices = each(&Flags::hermitian, {{}, {.rtol = kCutOff}});
  return {row("lstsq", each(&Flags::vector, {{}, {.rank = Rank::full}, {.rtol = kCutOff}}),
              sample_system, ratio_of_lstsq),
          row("pinv", of_matrices, sample_matrix, ratio_of_pinv),
          row("matrix_rank", of_matrices, sample_matrix, ratio_of_rank)};
}

}  // namespace lanewise::test
