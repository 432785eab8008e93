// Francis's QR iteration on a Hessenberg matrix, real or complex, with two shifts at a time. Each
// lane has its own shifts, and its own window of rows in which to chase the bulge.
#pragma once

#include "small/schur/blocks.h"

LANEWISE_BEGIN_SMALL

/// The reflector 1 - tau u uᴴ with u = (1, u1, u2), and t = tau conj(u).
template <class T>
struct ShortReflector {
  Pack<T> u1, u2, t0, t1, t2;

  /// Its adjoint takes (x, y, z) to (beta, 0, 0), and x becomes beta. Outside `lanes`, and for a
  /// negligible vector, it is the identity.
  LANEWISE_INLINE static ShortReflector of(Pack<T>& x, Pack<T> y, Pack<T> z, Mask<T> lanes) {
    const Vec<T> square = add_real_product(add_real_product(real_product(z, z), y, y), x, x);
    lanes = hn::And(lanes, hn::Gt(square, reals<T>(kNegligibleSquare<RealOf<T>>)));
    const Vec<T> norm = negated_if<T>(hn::Lt(x.re, reals<T>(0)), hn::Sqrt(square));
    Pack<T> head = x;
    head.re = hn::Add(x.re, norm);
    Pack<T> tau{head};
    tau.re = hn::Div(head.re, norm);
    Pack<T> inverse;
    if constexpr (kIsComplex<T>) {
      tau.im = hn::Div(head.im, norm);
      inverse = scale(conj(head), hn::Div(reals<T>(1), real_product(head, head)));
    } else {
      inverse = {hn::Div(reals<T>(1), head.re)};
    }
    tau = select(lanes, tau, splat(T{0}));
    inverse = select(lanes, inverse, splat(T{0}));
    x = select(lanes, from_real<T>(hn::Neg(norm)), x);
    const Pack<T> u1 = mul(y, inverse);
    const Pack<T> u2 = mul(z, inverse);
    return {u1, u2, tau, mul(tau, conj(u1)), mul(tau, conj(u2))};
  }

  [[nodiscard]] LANEWISE_INLINE ShortReflector conjugated() const {
    return {conj(u1), conj(u2), conj(t0), conj(t1), conj(t2)};
  }

  /// Multiplies the row (x, y, z) by it.
  LANEWISE_INLINE void apply(Pack<T>& x, Pack<T>& y, Pack<T>& z) const {
    const Pack<T> along = add_product(add_product(x, z, u2), y, u1);
    x = sub_product(x, along, t0);
    y = sub_product(y, along, t1);
    z = sub_product(z, along, t2);
  }
  /// The same where u2 is zero.
  LANEWISE_INLINE void apply(Pack<T>& x, Pack<T>& y) const {
    const Pack<T> along = add_product(x, y, u1);
    x = sub_product(x, along, t0);
    y = sub_product(y, along, t1);
  }
};

template <class Team, class T>
class QrIteration {
  using Real = RealOf<T>;
  using Step = ShortReflector<T>;
  static_assert(sizeof(Step) == SchurSpace<T>::kLogged * sizeof(Pack<T>));

  // Counts of sweeps since a lane's window last lost its bottom row. Two or three are usual.
  static constexpr int kPlainSweeps = 8;        ///< after these, shifts are chosen with care
  static constexpr int kExceptionalEvery = 10;  ///< as in LAPACK
  static constexpr int kStrictSweeps = 16;      ///< after these, deflation goes by the norm
  static constexpr int kMostSweeps = 300;

 public:
  /// `size` is the largest entry that the matrix had.
  LANEWISE_INLINE QrIteration(Team& team, const SchurSpace<T>& space, Vec<T> size)
      : team_(team),
        n_(space.n),
        h_(space.h),
        z_(space.z),
        log_(reinterpret_cast<Step*>(space.log)),
        end_(space.n - 1),
        size_(size),
        low_(reals<T>(0)),
        high_(position<T>(end_)),
        sweeps_(reals<T>(0)),
        shifts_{splat(T{0}), splat(T{0}), splat(T{0}), splat(T{0})},
        links_(reals<T>(0)) {}

  /// Leaves blocks of order 1 and 2 on the diagonal, and returns the lanes in which it got so far.
  /// Without z, the entries above those blocks mean nothing.
  LANEWISE_INLINE Mask<T> run() {
    Mask<T> converged = every_lane<T>();
    while (true) {
      deflate();
      find_windows(converged);
      if (end_ == 0) return converged;
      if (any_lane<T>(has_taken(kPlainSweeps))) change_shifts();
      converged = hn::AndNot(has_taken(kMostSweeps), converged);
      team_.poll();
      sweep();
    }
  }

 private:
  [[nodiscard]] LANEWISE_INLINE Mask<T> has_taken(int sweeps) const {
    return hn::Gt(sweeps_, position<T>(sweeps));
  }

  /// Zeroes each subdiagonal entry that is rounding beside its neighbours on the diagonal and, by
  /// Ahues and Tisseur's test, would not move their eigenvalues by more.
  LANEWISE_INLINE void deflate() {
    const Vec<T> eps = reals<T>(std::numeric_limits<Real>::epsilon());
    const Vec<T> least = hn::Max(hn::IfThenElseZero(has_taken(kStrictSweeps), hn::Mul(eps, size_)),
                                 reals<T>(kNegligibleEntry<Real>));
    team_.share(0, end_, [&](int k) LANEWISE_LAMBDA {
      const Corner<T> x = Corner<T>::of(h_, k);
      const Vec<T> link = abs1(x.c);
      const Mask<T> is_rounding = hn::And(
          hn::Le(link, hn::Mul(eps, hn::Add(abs1(x.a), abs1(x.d)))),
          hn::Le(hn::Mul(link, abs1(x.b)), hn::Mul(hn::Mul(eps, abs1(x.d)), abs1(sub(x.a, x.d)))));
      const Mask<T> splits =
          hn::And(hn::Or(is_rounding, hn::Le(link, least)), hn::Lt(position<T>(k), high_));
      h_(k + 1, k) = select(splits, splat(T{0}), x.c);
    });
    team_.sync();
  }

  /// A lane's window is its lowest unreduced block of order 3 or more, from row low_ to row high_.
  /// Both are 0 if it has none. The shifts are the eigenvalues of the window's last corner.
  LANEWISE_INLINE void find_windows(Mask<T> lanes) {
    const Vec<T> before = high_;
    Vec<T> start = reals<T>(0);
    Vec<T> previous = end_ > 0 ? abs1(h_(1, 0)) : reals<T>(0);
    low_ = high_ = reals<T>(0);
    const int end = end_;
    end_ = 0;
    for (int i = 2; i <= end; ++i) {
      const Corner<T> x = Corner<T>::of(h_, i - 1);
      const Vec<T> link = abs1(x.c);
      start = hn::IfThenElse(hn::Eq(previous, reals<T>(0)), position<T>(i - 1), start);
      const Mask<T> is_inside = hn::And(lanes, hn::Gt(hn::Min(link, previous), reals<T>(0)));
      low_ = hn::IfThenElse(is_inside, start, low_);
      high_ = hn::IfThenElse(is_inside, position<T>(i), high_);
      shifts_ = select(is_inside, x, shifts_);
      links_ = hn::IfThenElse(is_inside, hn::Add(link, previous), links_);
      end_ = team_.any(is_inside) ? i : end_;
      previous = link;
    }
    const Mask<T> goes_on = hn::And(hn::Eq(high_, before), hn::Gt(high_, reals<T>(0)));
    sweeps_ = hn::Add(hn::IfThenElseZero(goes_on, sweeps_), reals<T>(1));
  }

  /// Two shifts that lie alike to two clusters make no progress, so a slow lane takes Wilkinson's
  /// twice. A permutation matrix is a fixed point even then, which an arbitrary pair breaks.
  LANEWISE_INLINE void change_shifts() {
    const Pack<T> zero = splat(T{0});
    const Pack<T> nearer = add(shifts_.d, Offsets<T>::of(shifts_).near);
    Mask<T> is_exceptional = hn::Not(every_lane<T>());
    for (int k = kExceptionalEvery; any_lane<T>(has_taken(k - 1)); k += kExceptionalEvery) {
      is_exceptional = hn::Or(is_exceptional, hn::Eq(sweeps_, position<T>(k)));
    }
    const Pack<T> reach = from_real<T>(links_);
    const Pack<T> centre = add_scaled(shifts_.d, reach, reals<T>(0.75));
    shifts_ = select(hn::And(has_taken(kPlainSweeps), shifts_.can_split()),
                     {nearer, zero, zero, nearer}, shifts_);
    shifts_ =
        select(is_exceptional, {centre, scale(reach, reals<T>(-0.4375)), reach, centre}, shifts_);
  }

  /// In these lanes, sets (x, y, z) along the first column of (h - s₁)(h - s₂) from row k on.
  LANEWISE_INLINE void start_bulge(int k, Mask<T> lanes, Pack<T>& x, Pack<T>& y, Pack<T>& z) const {
    const Corner<T> top = Corner<T>::of(h_, k);
    const Pack<T> p = sub(shifts_.a, top.a);
    const Pack<T> q = sub(shifts_.d, top.a);
    const Pack<T> first = add_product(sub_product(mul(p, q), shifts_.b, shifts_.c), top.b, top.c);
    const Pack<T> second = mul(top.c, sub(sub(top.d, top.a), add(p, q)));
    const Pack<T> third = mul(top.c, h_(k + 2, k + 1));
    const Vec<T> size = hn::Add(abs1(first), hn::Add(abs1(second), abs1(third)));
    const Vec<T> factor = normaliser<T>(binade(Pack<Real>{size}));
    x = select(lanes, scale(first, factor), x);
    y = select(lanes, scale(second, factor), y);
    z = select(lanes, scale(third, factor), z);
  }

  /// Step k reflects rows and columns k to k + 2. Rows above its block can wait for the end of the
  /// sweep, as z can, and then take all their steps in one pass.
  LANEWISE_INLINE void sweep() {
    int first = 0;
    while (!team_.any(hn::And(hn::Eq(low_, position<T>(first)), hn::Gt(high_, low_)))) ++first;
    for (int k = first; k + 1 < end_; ++k) chase<true>(k, k == first);
    chase<false>(end_ - 1, false);

    const bool is_whole = z_.data != nullptr;
    const int top = is_whole ? 0 : block_of(first);
    team_.share_blocks(top, block_of(end_ - 1), [&](int i, auto rows) LANEWISE_LAMBDA {
      catch_up(h_.from(i, 0), rows, i + rows > first ? i + rows : first);
    });
    team_.share_blocks(0, is_whole ? n_ : 0, [&](int i, auto rows) LANEWISE_LAMBDA {
      catch_up(z_.from(i, 0), rows, first);
    });
    team_.sync();
  }

  LANEWISE_INLINE static int block_of(int row) { return row / Team::kBlock * Team::kBlock; }

  /// The last step has only two rows.
  template <bool kHasThree>
  LANEWISE_INLINE void chase(int k, bool is_first) {
    const Tile<T> h = h_;
    const Vec<T> row = position<T>(k);
    const Mask<T> is_active = hn::And(hn::Le(low_, row), hn::Lt(row, high_));
    const Mask<T> starts = hn::And(is_active, hn::Eq(low_, row));
    Pack<T> x = splat(T{0}), y = x, z = x;
    if (!is_first) {
      x = h(k, k - 1);
      y = h(k + 1, k - 1);
      if (kHasThree) z = h(k + 2, k - 1);
    }
    if (kHasThree && (is_first || any_lane<T>(starts))) start_bulge(k, starts, x, y, z);
    const Step step = Step::of(x, y, z, is_active);
    team_.sync();
    if (team_.leads()) {
      log_[k] = step;
      if (!is_first) {
        h(k, k - 1) = select(starts, splat(T{0}), x);
        h(k + 1, k - 1) = splat(T{0});
        if (kHasThree) h(k + 2, k - 1) = splat(T{0});
      }
    }
    const auto reflect = [](const Step& by, Pack<T>* line, Index stride) LANEWISE_LAMBDA {
      Pack<T> p = line[0], q = line[stride];
      if constexpr (kHasThree) {
        Pack<T> r = line[2 * stride];
        by.apply(p, q, r);
        line[2 * stride] = r;
      } else {
        by.apply(p, q);
      }
      line[0] = p;
      line[stride] = q;
    };
    const Step mirrored = step.conjugated();
    team_.share(k, z_.data != nullptr ? n_ : end_ + 1,
                [&](int j) LANEWISE_LAMBDA { reflect(mirrored, &h(k, j), h.stride); });
    team_.sync();
    team_.share(block_of(k), k + 3 < end_ ? k + 4 : end_ + 1,
                [&](int i) LANEWISE_LAMBDA { reflect(step, &h(i, k), 1); });
    team_.sync();
  }

  /// Applies the steps from `first` on to a few rows, with two entries of each in registers.
  template <int kRows>
  LANEWISE_INLINE void catch_up(Tile<T> block, Fixed<kRows> rows, int first) const {
    const int end = end_;
    const Step* const log = log_;
    Pack<T> x[kRows], y[kRows];
    repeat(rows, [&](int r) LANEWISE_LAMBDA {
      x[r] = block(r, first);
      y[r] = block(r, first + 1);
    });
    for (int k = first; k + 1 < end; ++k) {
      const Step step = log[k];
      repeat(rows, [&](int r) LANEWISE_LAMBDA {
        Pack<T> z = block(r, k + 2);
        step.apply(x[r], y[r], z);
        block(r, k) = x[r];
        x[r] = y[r];
        y[r] = z;
      });
    }
    const Step step = log[end - 1];
    repeat(rows, [&](int r) LANEWISE_LAMBDA {
      step.apply(x[r], y[r]);
      block(r, end - 1) = x[r];
      block(r, end) = y[r];
    });
  }

  Team& team_;
  int n_;
  Tile<T> h_, z_;
  Step* log_;
  int end_;  // the last row of any window
  Vec<T> size_, low_, high_, sweeps_;
  Corner<T> shifts_;
  Vec<T> links_;  // the sum of the window's last two subdiagonal entries
};

LANEWISE_END_SMALL
