// The three steps of a SpectrumTask, which are called as those of derivative_steps.cuh are.
#pragma once

#include "backends/cuda/device/matrix.cuh"
#include "backends/scalar_function.h"

namespace lanewise::gpu {

/// The columns of the table: each eigenvalue as it is admitted, and the function there.
inline constexpr int kArgument = 0, kValue = 1;

template <class T>
struct Tabulate {
  ScalarFunction f;
  Operand w, table;
  Index n;

  __device__ void operator()(Index at, Index i, Index /*j*/) const {
    const Stored<Real<T>> given{w, at};
    const double argument = f.admitted(given(i), norm_between(given(0), given(n - 1)));
    Stored<double>{table, at}.set(i, kArgument, argument);
    Stored<double>{table, at}.set(i, kValue, f(argument));
  }
};

/// Marks a matrix that has failed by NaN for its first argument.
struct Admit {
  Operand table;
  Report status;
  Index n;

  __device__ void operator()(Index at, Index /*i*/, Index /*j*/) const {
    constexpr int kOutsideDomain = 2;
    const Stored<double> own{table, at};
    bool failed = false;
    for (Index i = 0; i < n; ++i) failed |= is_nan(own(i, kArgument));
    if (failed) own.set(0, kArgument, not_a_number<double>());
    report(status, at, failed ? kOutsideDomain : 0, failed);
  }
};

template <class T>
struct Apply {
  ScalarFunction f;
  Operand x, y, table, to;
  Index n;
  int order;

  __device__ void operator()(Index at, Index i, Index j) const {
    const bool failed = is_nan(Stored<double>{table, at}(0, kArgument));
    Stored<T>{to, at}.set(i, j, failed ? not_a_number<T>() : entry(at, i, j));
  }

  [[nodiscard]] __device__ T entry(Index at, Index i, Index j) const {
    using R = Real<T>;
    const Stored<double> own{table, at};
    const Stored<T> left{x, at};
    const Stored<T> right{y, at};
    const auto first = [&](Index low, Index high) {
      return f.first(own(high, kArgument), own(low, kArgument), own(high, kValue), own(low, kValue),
                     ScalarFunction::loss<R>(order));
    };
    // The eigenvalues ascend, so sorting their indices sorts them.
    const Index least = std::min(i, j);
    const Index most = std::max(i, j);
    if (order < 2)
      return left(i, j) * static_cast<R>(order == 0 ? own(j, kValue) : first(least, most));
    T total{};
    for (Index k = 0; k < n; ++k) {
      const Index low = std::min(least, k);
      const Index high = std::max(most, k);
      const Index middle = i + k + j - low - high;
      const double second = f.second(own(low, kArgument), own(middle, kArgument),
                                     own(high, kArgument), first(low, middle), first(middle, high));
      total =
          total + (left(i, k) * right(k, j) + right(i, k) * left(k, j)) * static_cast<R>(second);
    }
    return total;
  }
};

}  // namespace lanewise::gpu
