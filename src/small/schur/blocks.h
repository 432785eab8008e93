// The blocks of order 2 that the QR iteration leaves on the diagonal.
#pragma once

#include "small/schur/space.h"
#include "small/signs.h"

LANEWISE_BEGIN_SMALL

/// [a b; c d].
template <class T>
struct Corner {
  Pack<T> a, b, c, d;

  LANEWISE_INLINE static Corner of(Tile<T> h, int k) {
    return {h(k, k), h(k, k + 1), h(k + 1, k), h(k + 1, k + 1)};
  }

  [[nodiscard]] LANEWISE_INLINE Pack<T> half_gap() const { return scale(sub(a, d), reals<T>(0.5)); }
  /// The eigenvalues are the mean of a and d, plus or minus the root of this.
  [[nodiscard]] LANEWISE_INLINE Pack<T> discriminant() const {
    return add_product(mul(b, c), half_gap(), half_gap());
  }
  /// Whether they are of the type T, but for what is negligible.
  [[nodiscard]] LANEWISE_INLINE Mask<T> can_split() const {
    if constexpr (kIsComplex<T>) return every_lane<T>();
    return hn::Lt(reals<T>(-kNegligibleSquare<RealOf<T>>), discriminant().re);
  }
};

template <class T>
LANEWISE_INLINE Corner<T> select(Mask<T> mask, const Corner<T>& yes, const Corner<T>& no) {
  return {select(mask, yes.a, no.a), select(mask, yes.b, no.b), select(mask, yes.c, no.c),
          select(mask, yes.d, no.d)};
}

/// Either root. A negative real number counts as zero.
template <class T>
LANEWISE_INLINE Pack<T> some_root(Pack<T> x) {
  if constexpr (kIsComplex<T>) {
    const Vec<T> large = hn::Sqrt(hn::Mul(hn::Add(modulus(x), hn::Abs(x.re)), reals<T>(0.5)));
    const Vec<T> small =
        hn::IfThenZeroElse(hn::Eq(large, reals<T>(0)), hn::Div(x.im, hn::Add(large, large)));
    return select(hn::Lt(x.re, reals<T>(0)), Pack<T>{small, large}, Pack<T>{large, small});
  } else {
    return {hn::Sqrt(hn::Max(x.re, reals<T>(0)))};
  }
}

/// A block's eigenvalues less d.
template <class T>
struct Offsets {
  Pack<T> far, near;

  /// If the block can split. Their product is -b c, which spares `near` a cancellation.
  LANEWISE_INLINE static Offsets of(const Corner<T>& x) {
    Pack<T> root = some_root(x.discriminant());
    root = scale(root, sign_of<T>(real_product(x.half_gap(), root)));
    const Pack<T> far = add(x.half_gap(), root);
    const Pack<T> near = divide(sub_product(splat(T{0}), x.b, x.c), far);
    return {far, select(hn::Lt(abs1(far), reals<T>(kNegligibleEntry<RealOf<T>>)),
                        sub(x.half_gap(), root), near)};
  }
};

/// A block after the similarity by the unitary [f -conj(g); g conj(f)].
template <class T>
struct Turned {
  Corner<T> block;
  Pack<T> f, g;

  LANEWISE_INLINE void normalise() {
    const Vec<T> length = hn::Sqrt(add_real_product(real_product(f, f), g, g));
    const Vec<T> factor = hn::Div(reals<T>(1), length);
    f = scale(f, factor);
    g = scale(g, factor);
  }
};

/// Makes a block triangular. Its first eigenvector is (far, c).
template <class T>
LANEWISE_INLINE Turned<T> split_block(const Corner<T>& x, const Offsets<T>& offsets) {
  Turned<T> to{{add(x.d, offsets.far), sub(x.b, x.c), splat(T{0}), add(x.d, offsets.near)},
               offsets.far,
               x.c};
  to.normalise();
  if constexpr (kIsComplex<T>) {
    const Pack<T> f = conj(to.f);
    const Pack<T> g = conj(to.g);
    to.block.b = sub_product(mul(f, sub_product(mul(x.b, f), sub(x.a, x.d), g)), mul(x.c, g), g);
  }
  return to;
}

/// Gives a real block that cannot split an equal diagonal. A rotation keeps b - c, the length of
/// (b + c, a - d) and the discriminant, which give the new b and c with no cancellation.
template <class Real>
LANEWISE_INLINE Turned<Real> equalise_block(const Corner<Real>& x) {
  const Vec<Real> sum = hn::Add(x.b.re, x.c.re);
  const Vec<Real> difference = hn::Sub(x.b.re, x.c.re);
  const Vec<Real> gap = hn::Sub(x.a.re, x.d.re);
  const Vec<Real> new_sum =
      hn::Mul(sign_of<Real>(sum), hn::Sqrt(hn::MulAdd(sum, sum, hn::Mul(gap, gap))));
  const Mask<Real> b_is_larger = hn::Lt(reals<Real>(0), hn::Mul(sign_of<Real>(sum), difference));
  const Pack<Real> large{hn::Mul(
      hn::Add(new_sum, negated_if<Real>(hn::Not(b_is_larger), difference)), reals<Real>(0.5))};
  const Pack<Real> small = divide(x.discriminant(), large);
  const Pack<Real> mean = add(x.d, x.half_gap());

  const Mask<Real> is_equal = hn::Lt(hn::Abs(gap), reals<Real>(kNegligibleEntry<Real>));
  Turned<Real> to{{mean, select(is_equal, x.b, select(b_is_larger, large, small)),
                   select(is_equal, x.c, select(b_is_larger, small, large)), mean},
                  {hn::IfThenElse(is_equal, reals<Real>(1), hn::Add(new_sum, sum))},
                  {hn::IfThenZeroElse(is_equal, hn::Neg(gap))}};
  to.normalise();
  return to;
}

/// Replaces each block of h by turn(block, k), and if z is present carries that to the rest of
/// both.
template <class Team, class T, class Turn>
LANEWISE_INLINE void turn_blocks(Team& team, Tile<T> h, Tile<T> z, int n, Turn turn) {
  for (int k = 0; k + 1 < n; ++k) {
    const Corner<T> old = Corner<T>::of(h, k);
    const Mask<T> lanes = hn::Not(is_zero(old.c));
    if (!team.any(lanes)) continue;
    const Turned<T> turned = turn(old, k);
    team.sync();
    if (team.leads()) {
      const Corner<T> block = select(lanes, turned.block, old);
      h(k, k) = block.a;
      h(k, k + 1) = block.b;
      h(k + 1, k) = block.c;
      h(k + 1, k + 1) = block.d;
    }
    const Pack<T> f = select(lanes, turned.f, splat(T{1}));
    const Pack<T> g = select(lanes, turned.g, splat(T{0}));
    const auto rotate = [](Pack<T>& x, Pack<T>& y, Pack<T> p, Pack<T> q) LANEWISE_LAMBDA {
      const Pack<T> first = x;
      x = add_product(mul(p, first), q, y);
      y = sub_conj_product(mul(conj(p), y), q, first);
    };
    team.share(0, z.data != nullptr ? n : 0, [&](int i) LANEWISE_LAMBDA {
      if (i < k) rotate(h(i, k), h(i, k + 1), f, g);
      if (i > k + 1) rotate(h(k, i), h(k + 1, i), conj(f), conj(g));
      rotate(z(i, k), z(i, k + 1), f, g);
    });
    team.sync();
  }
  team.sync();  // other threads may still be looking for blocks
}

/// Leaves only the blocks of a real matrix's complex eigenvalues, in LAPACK's standard form.
template <class Team, class T>
LANEWISE_INLINE void standardise_blocks(Team& team, const SchurSpace<T>& space) {
  turn_blocks(team, space.h, space.z, space.n, [](const Corner<T>& x, int) LANEWISE_LAMBDA {
    const Turned<T> split = split_block(x, Offsets<T>::of(x));
    if constexpr (kIsComplex<T>) {
      return split;
    } else {
      const Turned<T> equalised = equalise_block(x);
      const Mask<T> splits = x.can_split();
      return Turned<T>{select(splits, split.block, equalised.block),
                       select(splits, split.f, equalised.f), select(splits, split.g, equalised.g)};
    }
  });
}

/// Sets w from a standard form. The first of a pair has the positive imaginary part.
template <class Team, class T>
LANEWISE_INLINE void read_eigenvalues(Team& team, const SchurSpace<T>& space) {
  const Tile<T> h = space.h;
  team.share(0, space.n, [&](int i) LANEWISE_LAMBDA {
    space.w[i] = as_complex(h(i, i));
    if constexpr (!kIsComplex<T>) {
      const Vec<T> above = i > 0 ? mul(h(i - 1, i), h(i, i - 1)).re : reals<T>(0);
      const Vec<T> below = i + 1 < space.n ? mul(h(i, i + 1), h(i + 1, i)).re : reals<T>(0);
      space.w[i].im = negated_if<T>(hn::Lt(above, below), hn::Sqrt(hn::Abs(hn::Add(above, below))));
    }
  });
  team.sync();
}

/// Sets t and v to the complex Schur form, given w.
template <class Team, class T>
LANEWISE_INLINE void make_triangular(Team& team, const SchurSpace<T>& space) {
  if constexpr (!kIsComplex<T>) {
    using Complex = ComplexOf<T>;
    const int n = space.n;
    assign_square(team, space.t, n,
                  [&](int i, int j) LANEWISE_LAMBDA { return as_complex(space.h(i, j)); });
    assign_square(team, space.v, n,
                  [&](int i, int j) LANEWISE_LAMBDA { return as_complex(space.z(i, j)); });
    turn_blocks(team, space.t, space.v, n, [&](const Corner<Complex>& x, int k) LANEWISE_LAMBDA {
      const Pack<Complex> offset{reals<T>(0), space.w[k].im};
      return split_block(x, {offset, conj(offset)});
    });
  }
}

LANEWISE_END_SMALL
