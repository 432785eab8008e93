// What a library must supply to be timed. Inputs stay as they are, so any copy that an in-place
// routine needs is part of its time. Results are allocated beforehand.
#pragma once

#include <complex>
#include <functional>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

namespace bench {

enum class Op { solve, inv, lu_factor, matmul, solve_triangular, cholesky, eigh, eig };

/// `count` matrices of n x n, one after another. A solve's `b` and `x` have one column.
template <class T>
struct Batch {
  int n = 0, count = 0, threads = 1;
  std::vector<T> a, b, x;
  std::vector<int> pivots;  ///< 1-based row swaps
  std::vector<T> eigenvalues;
  std::vector<std::complex<T>> w, v;  ///< of `eig`
};

template <class T>
struct Entry {
  std::string library;
  Op op;
  std::function<void(Batch<T>&)> run;
  int only_size = 0;  ///< for code that is compiled for one n
  bool column_major = true;
  bool pivots = true;  ///< if not, a large residual is reported and is no error
};

/// Each library's file adds to these as the program starts.
template <class T>
std::vector<Entry<T>>& entries() {
  static std::vector<Entry<T>> all;
  return all;
}

/// Calls `add(T{})` for float and double. Its result is there to initialise a global.
template <class Add>
bool for_each_dtype(Add add) noexcept {
  add(float{});
  add(double{});
  return true;
}

/// Chooses between the s and d versions of a routine.
template <class T, class Single, class Double>
constexpr auto pick(Single single, Double twice) {
  if constexpr (std::is_same_v<T, float>) {
    return single;
  } else {
    return twice;
  }
}

/// Registers OP/DTYPE/N/LIBRARY with Google Benchmark, for every entry and size.
void register_entries(std::span<const int> sizes, int threads);

}  // namespace bench
