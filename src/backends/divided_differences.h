// The SpectrumTask on the host.
#pragma once

#include <algorithm>
#include <cmath>

#include "backends/scalar_function.h"
#include "core/memory.h"
#include "core/stack.h"

namespace lanewise {

/// Computes a SpectrumTask a matrix at a time, in double precision.
template <class T>
class Spectrum {
  using Real = RealOf<T>;

 public:
  explicit Spectrum(const SpectrumTask& task)
      : f_(task),
        n_(task.w.rows()),
        order_(task.order),
        w_(n_),
        values_(n_),
        firsts_(order_ > 0 ? n_ * n_ : 0) {}

  /// The operands are called with a row and a column. Returns `info`.
  std::int32_t apply(const auto& x, const auto& w, const auto& y, auto& to) const {
    const double norm = norm_between(w(0, 0), w(n_ - 1, 0));
    for (Index i = 0; i < n_; ++i) {
      w_[i] = f_.admitted(w(i, 0), norm);
      if (std::isnan(w_[i])) return 2;
      values_[i] = f_(w_[i]);
    }
    if (order_ > 0) tabulate();
    const Index n = n_;
    for (Index i = 0; i < n && order_ < 2; ++i) {
      const double* factors = order_ == 0 ? values_.data() : &firsts_[i * n];
      for (Index j = 0; j < n; ++j) to(i, j) = x(i, j) * static_cast<Real>(factors[j]);
    }
    for (Index i = 0; i < n && order_ == 2; ++i) {
      for (Index j = 0; j < n; ++j) {
        T sum = 0;
        for (Index k = 0; k < n; ++k) {
          sum += (x(i, k) * y(k, j) + y(i, k) * x(k, j)) * static_cast<Real>(second(i, k, j));
        }
        to(i, j) = sum;
      }
    }
    return 0;
  }

 private:
  void tabulate() const {
    const double loss = ScalarFunction::loss<Real>(order_);
    for (Index i = 0; i < n_; ++i) {
      for (Index j = 0; j <= i; ++j) {
        firsts_[i * n_ + j] = firsts_[j * n_ + i] =
            f_.first(w_[i], w_[j], values_[i], values_[j], loss);
      }
    }
  }

  /// The eigenvalues ascend, so sorting their indices sorts them.
  [[nodiscard]] double second(Index i, Index k, Index j) const {
    const auto [low, high] = std::minmax({i, k, j});
    const Index middle = i + k + j - low - high;
    return f_.second(w_[low], w_[middle], w_[high], firsts_[low * n_ + middle],
                     firsts_[middle * n_ + high]);
  }

  ScalarFunction f_;
  Index n_;
  int order_;
  Scratch<double> w_, values_, firsts_;
};

}  // namespace lanewise
