#include "backends/reference/singular.h"
#include "lanewise/orthogonal_tasks.h"

namespace lanewise::reference {
namespace {

/// For a finite a, and columns of b with entries near 1.
template <class T>
struct Fit {
  Dense<T> x;
  std::vector<int> exponents;  ///< of the powers of two that the rows of x are yet to be divided by
  Dense<T> fitted;             ///< a x, without the errors of x
  std::int32_t rank = -1, info = 1;

  Fit(Index m, Index n, Index cols) : x(n, cols), exponents(n), fitted(m, cols) {}

  void by_svd(Dense<T> a, const Dense<T>& b, double rtol) {
    std::ranges::fill(exponents, normalise(a, 0, a.cols()).value_or(0));
    const auto svd = singular_triplets(a, std::min(a.rows(), a.cols()));
    if (!svd) return;
    const auto is_kept = [&](double s) { return s > rtol * svd->d.front(); };
    rank = static_cast<std::int32_t>(std::ranges::count_if(svd->d, is_kept));
    info = 0;
    const Dense<T> uh = svd->uh.resized(rank, a.rows());
    Dense<T> c = uh * b;
    fitted = uh.transposed(true) * c;
    c.for_each([&](Index i, Index, T& value) { value /= svd->d[i]; });
    x = svd->vh.resized(rank, a.cols()).transposed(true) * c;
  }

  void by_qr(const Dense<T>& a, const Dense<T>& b) {
    const bool is_wide = a.rows() < a.cols();
    Dense<T> r = is_wide ? a.transposed(true) : a;
    const Index k = r.cols();
    std::vector<int> of_lines(k);
    for (Index j = 0; j < k; ++j) of_lines[j] = normalise(r, j, j + 1).value_or(0);
    const Dense<T> q = product_of(triangularise(r), r.rows(), k);
    info = first_zero_diagonal(r);
    if (info != 0) return;
    rank = static_cast<std::int32_t>(k);
    r = r.resized(k, k);
    x = is_wide ? b : q.transposed(true) * b;
    fitted = is_wide ? b : q * x;
    if (!is_wide) {
      exponents = std::move(of_lines);
    } else if (k > 0) {
      // The lines are equations, so their right-hand sides are scaled with them.
      const int least = std::ranges::min(of_lines);
      std::ranges::fill(exponents, least);
      x.for_each([&](Index i, Index, T& value) { value = scale(value, least - of_lines[i]); });
    }
    substitute(is_wide ? r.transposed(true) : r, is_wide ? Triangle::lower : Triangle::upper, false,
               x);
    if (is_wide) x = q * x;
  }
};

template <class T>
void fit_one(const LstsqTask& task, Index position) {
  using Matrix = Dense<Wide<T>>;
  const Matrix a(Dense<T>(task.a, position));
  Matrix b = task.b   ? Matrix(Dense<T>(task.b, position))
             : task.x ? Matrix::identity(a.rows())
                      : Matrix(a.rows(), 0);
  Fit<Wide<T>> fit(a.rows(), a.cols(), b.cols());
  std::vector<int> of_b(b.cols());
  if (exponent_of(a, 0, a.cols()) && exponent_of(b, 0, b.cols())) {
    for (Index j = 0; j < b.cols(); ++j) of_b[j] = normalise(b, j, j + 1).value_or(0);
    task.full_rank ? fit.by_qr(a, b) : fit.by_svd(a, b, task.rtol);
  }

  Dense<double> residuals(b.cols(), 1);
  b.for_each([&](Index i, Index j, Wide<T> value) {
    residuals(j, 0) += std::norm(value - fit.fitted(i, j));
  });
  residuals.for_each([&](Index j, Index, double& value) { value = scale(value, 2 * of_b[j]); });
  fit.x.for_each(
      [&](Index i, Index j, Wide<T>& value) { value = scale(value, of_b[j] - fit.exponents[i]); });
  if (task.x) finish(Dense<T>(fit.x), task.x, position, task.status, fit.info);
  if (task.residuals)
    finish(Dense<RealOf<T>>(residuals), task.residuals, position, task.status, fit.info);
  if (task.rank) {
    report(task.status, position, fit.info);
    one_by_one(fit.rank).store(task.rank, position);
  }
}

}  // namespace

void add_lstsq(KernelTable& table) {
  add_kernel<LstsqTask>(
      table, []<class T>(T, const LstsqTask& task, Index position) { fit_one<T>(task, position); });
}

}  // namespace lanewise::reference
