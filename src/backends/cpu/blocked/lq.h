// Products of reflectors that act on rows, so that vectors lie along a matrix's longer side.
#pragma once

#include "backends/cpu/blocked/reflectors.h"
#include "backends/cpu/lanes/reflectors.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

/// Brings rows of a workspace near kReflectedSize. The factor is NaN unless they are finite.
template <class T>
HWY_INLINE RealOf<T> scale_rows(Rows<T> x, Index rows, Index length) {
  const auto scaling =
      scale_block<T>(x, rows, vectors_for<T>(length), kReflectedSize<RealOf<T>>, true);
  return any<T>(scaling.finite) ? hn::GetLane(scaling.factor) : not_a_number<RealOf<T>>();
}

/// h = h₀ h₁ ..., where reflector k is made from row k of a workspace, and takes its place.
template <class T>
class RowReflectors {
 public:
  /// Reflector k starts at column k + `offset`.
  RowReflectors(Index rows, Index length, const Team& team, Index offset = 0)
      : y_(rows, length),
        taus_(rows),
        rows_(rows),
        length_(length),
        offset_(offset),
        count_(std::min(rows, length - offset)),
        team_(team) {}

  [[nodiscard]] const Workspace<T>& workspace() const { return y_; }
  [[nodiscard]] Index length() const { return length_; }
  [[nodiscard]] T tau(Index k) const { return taus_[k]; }
  /// For real ones.
  [[nodiscard]] RealOf<T> determinant() const {
    return (count_ - std::count(taus_.data(), taus_.data() + count_, T{0})) % 2 == 0 ? 1 : -1;
  }

  /// Makes reflector k, dropping the entries before its start. Returns what it leaves there.
  [[nodiscard]] RealOf<T> make(Index k) const;
  /// x = x h_k or x h_kᴴ.
  void apply_one(Index k, Rows<T> x, Index rows, bool adjoint = false) const;

  /// Factors the workspace as l hᴴ. `l` has as many rows, and a column for each reflector.
  void factor(const Workspace<T>& l) const;

  /// x = x h.
  void apply(Rows<T> x, Index rows) const;
  /// x = x hᴴ. With `from_identity`, x is first set to its rows.
  void undo(Rows<T> x, Index rows, bool from_identity = false) const;

 private:
  [[nodiscard]] Index block() const {
    return count_ <= cutoffs::kFewReflectorsOrder ? cutoffs::kFewReflectors
                                                  : cutoffs::kManyReflectors;
  }
  void apply_block(Index first, Rows<T> x, Index rows, bool adjoint) const;

  Workspace<T> y_;
  Scratch<T> taus_;
  Index rows_, length_, offset_, count_;
  const Team& team_;
};

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
