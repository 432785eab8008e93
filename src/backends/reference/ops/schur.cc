#include "backends/reference/schur.h"

#include <numeric>

#include "lanewise/schur_tasks.h"

namespace lanewise::reference {
namespace {

template <class T>
Schur<Wide<T>> unsolved(const ConstView& a, Index position) {
  return {Dense<Wide<T>>(Dense<T>(a, position)), Dense<Wide<T>>::identity(a.rows())};
}

template <class T>
void finish_factors(Schur<Wide<T>> form, const SchurTask& task, Index position, std::int32_t info) {
  form.t.for_each([&](Index, Index, Wide<T>& value) { value = scale(value, form.exponent); });
  finish(Dense<T>(form.t), task.t, position, task.status, info);
  finish(Dense<T>(form.z), task.z, position, task.status, info);
}

/// The unit eigenvector of the eigenvalue t(j, j) as a conjugated row, by back substitution. If
/// `is_real`, each part of it is an eigenvector, and the larger is taken.
Dense<std::complex<double>> eigenvector_of(const Schur<std::complex<double>>& form, Index j,
                                           bool is_real) {
  const double least_gap = std::numeric_limits<double>::epsilon() * std::abs(form.t(j, j));
  Dense<std::complex<double>> x(form.t.rows(), 1);
  x(j, 0) = 1;
  for (Index i = j - 1; i >= 0; --i) {
    for (Index k = i + 1; k <= j; ++k) x(i, 0) += form.t(i, k) * x(k, 0);
    const std::complex<double> gap = form.t(j, j) - form.t(i, i);
    x(i, 0) /= std::abs(gap) > least_gap + kNegligible ? gap : least_gap + kNegligible;
    normalise(x, 0, 1);
  }
  Dense<std::complex<double>> row = (form.z * x).transposed(true);
  if (is_real) {
    const bool is_imaginary = (row * row.transposed())(0, 0).real() < 0;
    row.for_each([&](Index, Index, std::complex<double>& value) {
      value = is_imaginary ? value.imag() : value.real();
    });
  }
  const double length = std::sqrt((row * row.transposed(true))(0, 0).real());
  row.for_each([&](Index, Index, std::complex<double>& value) { value /= length; });
  return row;
}

template <class T>
void find_eigenpairs(const Schur<std::complex<double>>& form, Dense<ComplexOf<T>>& w,
                     Dense<ComplexOf<T>>& v) {
  const Index n = w.rows();
  const auto value = [&](Index j) { return ComplexOf<T>(scale(form.t(j, j), form.exponent)); };
  const auto key = [&](Index j) { return std::pair(value(j).real(), value(j).imag()); };
  std::vector<Index> order(n);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](Index i, Index j) { return key(i) < key(j); });
  for (Index place = 0; place < n; ++place) {
    const Index j = order[place];
    w(place, 0) = value(j) + ComplexOf<T>{0};  // leaves no -0
    if (v.cols() == 0) continue;
    const double imag = kIsComplex<T> ? 1 : form.t(j, j).imag();
    const auto row = eigenvector_of(form, imag < 0 ? j - 1 : j, imag == 0);
    set_signed_column(imag < 0 ? row.transposed(true).transposed() : row, 0, place, v);
  }
}

}  // namespace

void add_schur(KernelTable& table) {
  add_kernel<SchurTask>(table, []<class T>(T, const SchurTask& task, Index position) {
    Schur<Wide<T>> form = unsolved<T>(task.a, position);
    const std::int32_t info = form.solve() ? 0 : 1;
    if (!is_complex(task.t.dtype())) return finish_factors<T>(form, task, position, info);
    finish_factors<ComplexOf<T>>(form.triangular(), task, position, info);
  });
  add_kernel<EigTask>(table, []<class T>(T, const EigTask& task, Index position) {
    const Index n = task.a.rows();
    Schur<Wide<T>> form = unsolved<T>(task.a, position);
    const std::int32_t info = form.solve() ? 0 : 1;
    Dense<ComplexOf<T>> w(n, 1), v(n, task.v ? n : 0);
    if (info == 0) find_eigenpairs<T>(form.triangular(), w, v);
    finish(std::move(w), task.w, position, task.status, info);
    if (task.v) finish(std::move(v), task.v, position, task.status, info);
  });
}

}  // namespace lanewise::reference
