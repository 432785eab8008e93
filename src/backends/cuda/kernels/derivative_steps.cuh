// The small tasks in the derivatives of decompositions. Each is called with a matrix's position and
// an entry: by a thread of a launch, or for every entry by one of a generated kernel.
#pragma once

#include "backends/cuda/device/matrix.cuh"
#include "backends/dependence.h"
#include "backends/ties.h"

namespace lanewise::gpu {

/// One matrix of an operand, in place. See backends/number.h.
template <class T>
struct Entries {
  const Operand& operand;
  Index position, rows;

  __device__ explicit operator bool() const { return operand.data != nullptr; }
  __device__ auto operator()(Index i, Index j) const {
    const T z = Stored<T>{operand, position}(i, j);
    if constexpr (kIsComplex<T>) {
      return Number(z.re, z.im);
    } else {
      return double{z};
    }
  }
  __device__ void set(Index i, Index j, Number z) const {
    Stored<T>{operand, position}.set(
        i, j, from_parts<T>(static_cast<Real<T>>(z.re), static_cast<Real<T>>(z.im)));
  }
};

template <class T>
using Reals = Entries<Real<T>>;

template <class T>
struct Gap {
  Operand x, w, slack, diagonal, to;
  Index n;
  Modes modes;
  double precision;

  __device__ void operator()(Index at, Index i, Index j) const {
    const Ties<Real<T>, Reals<T>> ties{
        {w, at, n}, {slack, at, n}, {diagonal, at, n}, modes, precision};
    const auto gap = static_cast<Real<T>>(ties.w(j, 0) - ties.w(i, 0));
    const auto pull = [&](Index k) { return largest_entry(Entries<T>{x, at, n}, k); };
    const T entry = ties.is_undefined(i, j, pull) ? not_a_number<T>()
                    : gap != 0                    ? divide_parts(Stored<T>{x, at}(i, j), gap)
                    : i == j && ties.g ? from_parts<T>(static_cast<Real<T>>(ties.g(i, 0)))
                                       : T{};
    Stored<T>{to, at}.set(i, j, entry);
  }
};

template <class T>
struct Quotient {
  Operand x, y, flushed, to;
  Index rows, cols;

  __device__ void operator()(Index at, Index i, Index j) const {
    const Real<T> below = Stored<Real<T>>{y, at}(i, j);
    const bool is_undefined = is_quotient_undefined<Real<T>>(
        Entries<T>{x, at, rows}, Reals<T>{y, at, rows}, Reals<T>{flushed, at, rows}, i, j, cols);
    const T quotient = below != 0 ? divide_parts(Stored<T>{x, at}(i, j), below) : T{};
    Stored<T>{to, at}.set(i, j, is_undefined ? not_a_number<T>() : quotient);
  }
};

template <class T>
struct Slack {
  Operand w, v, u, flushed, slack;
  Index k, v_rows, u_rows;
  Modes modes;
  bool needs_sums;

  __device__ void operator()(Index at, Index /*i*/, Index /*j*/) const {
    find_slack<Real<T>>(Reals<T>{w, at, k}, Entries<T>{v, at, v_rows}, Entries<T>{u, at, u_rows},
                        Reals<T>{flushed, at, k}, Reals<T>{slack, at, k}, modes, needs_sums);
  }
};

template <class T>
struct Dependence {
  Operand factor, q, work;
  Index pivots, q_rows;

  __device__ void operator()(Index at, Index /*i*/, Index /*j*/) const {
    flush_dependent<Real<T>>(Entries<T>{factor, at, pivots}, Entries<T>{q, at, q_rows},
                             Entries<T>{work, at, pivots});
  }
};

template <class T>
struct Peak {
  Operand from, to;
  Index rows;

  __device__ void operator()(Index at, Index /*top*/, Index j) const {
    const Stored<T> v{from, at};
    Index peak = 0;
    Real<T> height = real_part(v(0, j));
    for (Index i = 1; i < rows; ++i) {
      if (!(real_part(v(i, j)) > height)) continue;
      height = real_part(v(i, j));
      peak = i;
    }
    const T reciprocal = from_parts<T>(1 / height);
    for (Index i = 0; i < rows; ++i) Stored<T>{to, at}.set(i, j, i == peak ? reciprocal : T{});
  }
};

template <class T>
struct Cut {
  Operand x, s, to;
  double rtol;

  __device__ void operator()(Index at, Index i, Index j) const {
    const Stored<Real<T>> values{s, at};
    const double cut = rtol * values(0);
    T value{};
    if ((values(i) > cut) != (values(j) > cut)) {
      value = divide_parts(Stored<T>{x, at}(i, j), values(i) + values(j));
      value = divide_parts(value, std::abs(values(i) - values(j)));
    }
    Stored<T>{to, at}.set(i, j, value);
  }
};

/// The largest part in each column, or with `rounds` the magnitude that it stands for.
template <class T>
struct ColumnMagnitude {
  Operand x, to;
  Index rows;
  bool rounds;

  __device__ void operator()(Index at, Index /*i*/, Index j) const {
    using R = Real<T>;
    Largest<T> largest;
    for (Index i = 0; i < rows; ++i) largest.see(Stored<T>{x, at}(i, j));
    const bool is_normal = largest.value() >= std::numeric_limits<R>::min();
    const R rounded = times_power_of_two(R{1}, is_normal ? largest.exponent() : 0);
    Stored<T>{to, at}.set(0, j, from_parts<T>(rounds ? rounded : largest.value()));
  }
};

}  // namespace lanewise::gpu
