#include "backends/reference/singular.h"
#include "lanewise/orthogonal_tasks.h"

namespace lanewise::reference {
namespace {

/// Makes a real orthogonal matrix a rotation, by the sign of its last column. Returns that sign.
template <class T>
RealOf<T> make_rotation(Dense<T>& q) {
  const Index n = q.rows();
  Dense<T> lu = q;
  Pivots pivots(n, 1);
  factor_lu(lu, pivots, true);
  RealOf<T> sign = 1;
  for (Index k = 0; k < n; ++k)
    sign *= (std::real(lu(k, k)) < 0) != (pivots(k, 0) != k + 1) ? -1 : 1;
  for (Index i = 0; i < n; ++i) q(i, n - 1) = sign * q(i, n - 1) + T{0};
  return sign;
}

/// With no columns in u and v, computes the values alone. Returns `info`.
template <class T>
std::int32_t decompose(Dense<Wide<T>> a, bool rotation, Dense<T>& u, Dense<RealOf<T>>& s,
                       Dense<T>& v) {
  const std::optional<int> exponent = normalise(a, 0, a.cols());
  if (!exponent) return 1;
  const auto b = singular_triplets(a, std::max(u.cols(), v.cols()));
  if (!b) return 1;
  for (Index k = 0; k < s.rows(); ++k) s(k, 0) = static_cast<RealOf<T>>(scale(b->d[k], *exponent));
  std::vector<Wide<T>> turns(std::max(u.cols(), v.cols()), 1);
  for (Index j = 0; j < v.cols(); ++j) turns[j] = set_signed_column(b->vh, j, j, v);
  u.for_each([&](Index i, Index j, T& value) {
    value = static_cast<T>(conjugate(b->uh(j, i)) * turns[j] + 0.0);
  });
  if (rotation) s(s.rows() - 1, 0) = make_rotation(u) * make_rotation(v) * s(s.rows() - 1, 0) + 0;
  return 0;
}

template <class T>
void decompose_as_polar(const SvdTask& task, Index position) {
  Dense<Wide<T>> a(Dense<T>(task.a, position));
  const int exponent = normalise(a, 0, a.cols()).value_or(0);
  const Index k = std::min(a.rows(), a.cols());
  Dense<Wide<T>> u(a.rows(), k), v(a.cols(), k);
  Dense<double> s(k, 1);
  const std::int32_t info = decompose(a, task.rotation, u, s, v);
  const Dense<Wide<T>> vh = v.transposed(true);
  v.for_each([&](Index, Index j, Wide<T>& value) { value *= s(j, 0) / 2; });
  const Dense<Wide<T>> half = v * vh;
  Dense<T> p(a.cols(), a.cols());
  p.for_each([&](Index i, Index j, T& value) {
    value = static_cast<T>(scale(half(i, j) + conjugate(half(j, i)), exponent));
  });
  finish(Dense<T>(u * vh), task.u, position, task.status, info);
  finish(std::move(p), task.p, position, task.status, info);
}

}  // namespace

void add_svd(KernelTable& table) {
  add_kernel<SvdTask>(table, []<class T>(T, const SvdTask& task, Index position) {
    if (task.p) return decompose_as_polar<T>(task, position);
    Dense<T> u(task.a.rows(), task.u ? task.u.cols() : 0);
    Dense<RealOf<T>> s(task.s.rows(), 1);
    Dense<T> v(task.a.cols(), task.vh ? task.vh.rows() : 0);
    const std::int32_t info =
        decompose(Dense<Wide<T>>(Dense<T>(task.a, position)), task.rotation, u, s, v);
    finish(std::move(s), task.s, position, task.status, info);
    if (task.u) finish(std::move(u), task.u, position, task.status, info);
    if (task.vh) finish(v.transposed(true), task.vh, position, task.status, info);
  });
}

}  // namespace lanewise::reference
