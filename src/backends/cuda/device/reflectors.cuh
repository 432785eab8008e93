// Householder's reflections, for matrices whose entries are at most about 1.
#pragma once

#include "backends/cuda/device/columns.cuh"

namespace lanewise::gpu {

/// h = I - tau u uᴴ takes a column x to (beta, 0, ..., 0). Its u is x less that, not normalised.
template <class T>
struct Reflector {
  T tau;
  Real<T> beta;
};

/// Turns x into its reflector's u.
template <class Team, class T>
__device__ Reflector<T> make_reflector(Team& team, Matrix<T> x) {
  using R = Real<T>;
  const T head = x(0);
  const R rest = imag_part(head) * imag_part(head) +
                 sum_in_runs<1, R>(
                     team, 1, x.rows, [&](int i) { return x(i); },
                     [](R total, T entry) { return total + squared_modulus(entry); });
  Reflector<T> h{T{}, real_part(head)};  // which keeps a diagonal matrix exact
  T first{};
  if (rest > kNegligible<R> * kNegligible<R>) {
    h.beta = -std::copysign(std::sqrt(std::fma(h.beta, h.beta, rest)), h.beta);
    first = head - from_parts<T>(h.beta);
    if constexpr (kIsComplex<T>) {
      h.tau = divide_parts(divide_parts(conjugate(first), squared_modulus(first)), -h.beta);
    } else {
      h.tau = -1 / (first * h.beta);
    }
  }
  team.sync();
  if (team.rank() == 0) x(0) = first;
  team.sync();
  return h;
}

/// x = (I - tau u uᴴ) x.
template <class Team, class T>
__device__ void reflect(Team& team, Matrix<T> u, T tau, Matrix<T> x) {
  share_columns(team, x, [&](const Lanes& part, int j, int rows) {
    const auto both = [&](int i) { return Two<T>{u(i), x(i, j)}; };
    const T weight = tau * sum_in_runs<Team::kAhead, T>(part, 0, rows, both, [](T dot, Two<T> of) {
                       return plus_product(dot, conjugate(of.first), of.second);
                     });
    fetching_ahead<Team::kAhead>(part.rank(), rows, part.size(), both, [&](int i, Two<T> of) {
      x(i, j) = minus_product(of.second, of.first, weight);
    });
  });
  team.sync();
}

/// Clears column k of a below the diagonal, and leaves the reflector's u from the diagonal down.
template <class Team, class T>
__device__ void clear_column(Team& team, Matrix<T> a, int k, T& tau, Real<T>& beta) {
  const Matrix<T> u = a.block(k, k, a.rows - k, 1);
  const Reflector<T> h = make_reflector(team, u);
  if (team.rank() == 0) {
    tau = h.tau;
    beta = h.beta;
  }
  reflect(team, u, h.tau, a.block(k, k + 1, a.rows - k, a.cols - k - 1));
}

/// Overwrites q, whose first `count` columns hold reflectors, with the columns of h₀ᴴ h₁ᴴ ...
template <class Team, class T>
__device__ void accumulate(Team& team, Matrix<T> q, Matrix<T> taus, int count) {
  each_entry(team, q.rows, q.cols - count,
             [&](int i, int j) { q(i, count + j) = from_parts<T>(i == count + j ? 1 : 0); });
  team.sync();
#pragma unroll 1
  for (int k = count - 1; k >= 0; --k) {
    const T tau = conjugate(taus(k));
    const T weight = tau * conjugate(q(k, k));
    reflect(team, q.block(k, k, q.rows - k, 1), tau, q.block(k, k + 1, q.rows - k, q.cols - k - 1));
    share(team, 0, q.rows, [&](int i) {
      q(i, k) = i < k ? T{} : minus_product(from_parts<T>(i == k ? 1 : 0), q(i, k), weight);
    });
    team.sync();
  }
}

/// The same for a square q whose reflectors spare its first row and column.
template <class Team, class T>
__device__ void accumulate_below_first(Team& team, Matrix<T> q, Matrix<T> taus) {
  share(team, 0, q.rows, [&](int i) { q(i, 0) = q(0, i) = from_parts<T>(i == 0 ? 1 : 0); });
  accumulate(team, q.block(1, 1, q.rows - 1, q.rows - 1), taus, q.rows - 1);
}

}  // namespace lanewise::gpu
