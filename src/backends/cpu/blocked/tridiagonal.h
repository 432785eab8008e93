// A Hermitian matrix as q t qᴴ, with t real and tridiagonal, and the eigenproblem of t.
#pragma once

#include "backends/cpu/blocked/workspace.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

/// Zeroed scratch for n reals, with room to load a vector from any of them.
template <class Real>
class Padded : public Scratch<Real> {
 public:
  explicit Padded(Index n) : Scratch<Real>(n + kLanes<Real>) {
    std::fill_n(this->data(), n + kLanes<Real>, Real{0});
  }

  [[nodiscard]] HWY_INLINE Vec<Real> load(Index i) const {
    return hn::LoadU(Tag<Real>(), this->data() + i);
  }
  HWY_INLINE void store(Index i, Vec<Real> value) const {
    hn::StoreU(value, Tag<Real>(), this->data() + i);
  }
};

/// The reduction takes this many rows at once, so a workspace's sides are a multiple of it.
inline constexpr int kReducedRows = 4;

/// Takes the entries below the diagonal from `a`, which is zero elsewhere, and the diagonal from
/// `d`. Leaves t in `d` and `e`, and the reflectors that make up q in `a` and `taus`.
template <class T>
void reduce_to_tridiagonal(const Workspace<T>& a, Index n, const Padded<RealOf<T>>& d, RealOf<T>* e,
                           T* taus);

/// x = q x, where x is n x n.
template <class T>
void undo_reduction(const Workspace<T>& a, Index n, const T* taus, Rows<T> x, const Team& team);

/// Overwrites `d` with the eigenvalues, ascending, and uses up n entries of `e`. Unless `vectors`
/// is absent, it must be zero, and receives the eigenvectors in columns. False if there is no
/// convergence.
template <class Real>
bool solve_tridiagonal(const Padded<Real>& d, Real* e, Index n, const Strided<Real>& vectors,
                       const Team& team);

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
