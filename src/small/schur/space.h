// What the steps of the general eigensolver share: their arrays, and the team that works on them.
//
// They branch on whether any lane needs a step, which then leaves the other lanes as they were but
// for the signs of zeros. So no result may depend on such a sign.
//
// A team shares out the rows or columns of an update, and each of its threads repeats the scalar
// arithmetic. On a GPU the teams of a warp take the place of lanes.
#pragma once

#include "small/scaling.h"

LANEWISE_BEGIN_SMALL

/// The size to scale a matrix to. Products of two entries stay finite, and so does an entry over
/// kNegligibleEntry.
template <class Real>
inline constexpr Real kSchurSize = sizeof(Real) == 4 ? 0x1p30 : 0x1p200;
/// The root of kNegligibleSquare, rounded up.
template <class Real>
inline constexpr Real kNegligibleEntry = sizeof(Real) == 4 ? 0x1p-51 : 0x1p-484;

/// For matrices of order n. Without vectors, z and v are absent and t is not used.
template <class T>
struct SchurSpace {
  using Real = RealOf<T>;
  using Complex = ComplexOf<T>;
  static constexpr int kLogged = 5, kNoted = 3;

  int n;
  Tile<T> h, z;        ///< the matrix is z h z⁻¹ throughout
  Tile<Complex> t, v;  ///< the same in complex numbers: if T is complex, h and z themselves
  Pack<Complex>* w;    ///< n eigenvalues
  Pack<T>* log;        ///< kLogged n entries, for reflectors
  Pack<Real>* notes;   ///< kNoted n numbers, by which threads tell each other what they found

  [[nodiscard]] LANEWISE_INLINE bool has_vectors() const { return z.data != nullptr; }
};

/// Of this thread's own lanes, whatever the rest of its team does.
template <class T>
LANEWISE_INLINE bool any_lane(Mask<T> mask) {
  return !hn::AllFalse(Tag<T>(), mask);
}

template <class T>
LANEWISE_INLINE Mask<T> every_lane() {
  return hn::Eq(reals<T>(0), reals<T>(0));
}

/// A row's or a column's number, which is exact as a real one.
template <class T>
LANEWISE_INLINE Vec<T> position(int i) {
  return reals<T>(static_cast<RealOf<T>>(i));
}

template <class T>
LANEWISE_INLINE Pack<ComplexOf<T>> as_complex(Pack<T> x) {
  if constexpr (kIsComplex<T>) {
    return x;
  } else {
    return {x.re, reals<T>(0)};
  }
}

/// Every zero comes out positive.
template <class T>
LANEWISE_INLINE Pack<T> without_negative_zeros(Pack<T> x) {
  return add(x, splat(T{0}));
}

/// Sets each entry of a square matrix to entry(i, j), and synchronises.
template <class Team, class T, class Entry>
LANEWISE_INLINE void assign_square(Team& team, Tile<T> x, int n, Entry entry) {
  team.share(0, n, [&](int i) LANEWISE_LAMBDA {
    for (int j = 0; j < n; ++j) x(i, j) = entry(i, j);
  });
  team.sync();
}

LANEWISE_END_SMALL
