// Cofactors are found by G. W. Stewart's method, which never divides by the determinant.
//
// Complete pivoting gives a = p l d u qᵀ, where l and u have unit diagonals and bounded entries
// and d is diagonal. Then adj(a) = ± q u⁻¹ adj(d) l⁻¹ pᵀ, and entry k of adj(d) is the product of
// all the pivots but the k-th.
#include "backends/textbook/determinant.h"

#include <limits>
#include <numeric>

#include "backends/textbook/algorithms.h"
#include "backends/textbook/unbounded.h"

namespace lanewise::textbook {
namespace {

/// A multiplier can underflow in T though the determinant is representable.
template <class T>
using Wider = std::conditional_t<kIsComplex<T>, UnboundedComplex, Unbounded>;

/// Where each row and column of the factors came from, and the determinant of p qᵀ.
struct CompletePivots {
  std::vector<Index> rows, cols;
  int sign = 1;
};

/// Leaves l, d and u packed in `a`. After a zero pivot, all that remains is zero.
template <class T>
CompletePivots factor_completely(Dense<T>& a) {
  const Index n = a.rows();
  std::vector<Index> in_order(static_cast<std::size_t>(n));
  std::iota(in_order.begin(), in_order.end(), 0);
  CompletePivots pivots{in_order, in_order};
  for (Index k = 0; k < n; ++k) {
    poll();
    Index row = k;
    Index col = k;
    for (Index i = k; i < n; ++i) {
      for (Index j = k; j < n; ++j) {
        if (abs1(a(i, j)) > abs1(a(row, col))) std::tie(row, col) = std::pair(i, j);
      }
    }
    if (a(row, col) == T{0}) break;
    a.swap_rows(k, row);
    for (Index i = 0; i < n; ++i) std::swap(a(i, k), a(i, col));
    std::swap(pivots.rows[k], pivots.rows[row]);
    std::swap(pivots.cols[k], pivots.cols[col]);
    if ((row == k) != (col == k)) pivots.sign = -pivots.sign;
    for (Index i = k + 1; i < n; ++i) {
      a(i, k) /= a(k, k);
      for (Index j = k + 1; j < n; ++j) a(i, j) -= a(i, k) * a(k, j);
    }
    for (Index j = k + 1; j < n; ++j) a(k, j) /= a(k, k);
  }
  return pivots;
}

/// As CofactorTask describes.
template <class T>
Dense<T> scaled_cofactors(const Dense<T>& given, T factor) {
  using Wide = Wider<T>;
  const Index n = given.rows();
  Dense<T> result(n, n);
  if (factor == T{0}) return result;
  Dense<Wide> a(n, n);
  bool finite = true;
  a.for_each([&](Index i, Index j, Wide& value) {
    value = given(i, j);
    finite = finite && abs1(value) < std::numeric_limits<double>::infinity();
  });
  if (!finite) {
    result.fill(not_a_number<T>());
    return result;
  }
  const CompletePivots pivots = factor_completely(a);
  auto adjugate = Dense<Wide>::identity(n);
  substitute(a, Triangle::lower, true, adjugate);
  for (Index i = 0; i < n; ++i) {
    Wide others = pivots.sign < 0 ? -factor : factor;
    for (Index k = 0; k < n; ++k) {
      if (k != i) others *= a(k, k);
    }
    for (Index j = 0; j <= i; ++j) adjugate(i, j) *= others;
  }
  substitute(a, Triangle::upper, true, adjugate);
  adjugate.for_each([&](Index i, Index j, Wide value) {
    result(pivots.rows[j], pivots.cols[i]) = static_cast<T>(value);
  });
  return result;
}

template <class T>
std::int32_t determinant(const DetTask& task, Index position) {
  using Wide = Wider<T>;
  Dense<Wide> a{Dense<T>(task.a, position)};
  const Index n = a.rows();
  const bool general = task.assume == Assume::general;
  Pivots pivots(n, 1);
  const std::int32_t info = general ? factor_lu(a, pivots, true) : factor_cholesky(a);

  Wide value = 1;
  for (Index k = 0; k < n; ++k) {
    value *= !general ? a(k, k) * a(k, k) : pivots(k, 0) == k + 1 ? a(k, k) : -a(k, k);
  }
  const Unbounded modulus = kIsComplex<T> ? sqrt(norm(value)) : abs1(value);
  if (modulus == 0) {
    value = 0;  // and not its negative
  } else if (task.log_abs) {
    value /= modulus;
  }
  const bool fails = !general && info != 0;
  write_element(task.value, matrix_offset(task.value, position),
                fails ? not_a_number<T>() : static_cast<T>(value));
  if (task.log_abs) {
    write_element(task.log_abs, matrix_offset(task.log_abs, position),
                  fails ? not_a_number<RealOf<T>>() : static_cast<RealOf<T>>(log(modulus)));
  }
  return fails ? info : 0;
}

}  // namespace

std::int32_t compute(const DetTask& task, Index position) {
  std::int32_t info = 0;
  with_compute_type(task.a.dtype(), [&]<class T>(T) { info = determinant<T>(task, position); });
  return info;
}

void compute(const CofactorTask& task, Index position) {
  with_compute_type(task.a.dtype(), [&]<class T>(T) {
    scaled_cofactors(Dense<T>(task.a, position), Dense<T>(task.scale, position)(0, 0))
        .store(task.c, position);
  });
}

}  // namespace lanewise::textbook
