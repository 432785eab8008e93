// The SVD of the smallest squares, with a matrix in each lane. One-sided Jacobi turns the columns
// of b = a v until they are orthogonal. Then u comes from their QR, and so is orthogonal at any
// rank.
#include "backends/cpu/lanes/jacobi.h"

#include "backends/cpu/lanes/reflectors.h"
#include "backends/cpu/lanes/sorting.h"
#include "backends/cpu/ops/svd/polar.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

template <class T, int kOrder>
class Jacobi {
  using Real = RealOf<T>;
  using Matrix = LaneMatrix<T, Fixed<kOrder>, Fixed<kOrder>>;
  using Values = LaneMatrix<Real, Fixed<kOrder>, Fixed<1>>;
  static constexpr Fixed<kOrder> kN = {};
  /// The size to scale a matrix to. Fourth powers stay finite.
  static constexpr Real kSize = sizeof(Real) == 4 ? 0x1p26 : 0x1p240;

 public:
  static constexpr bool kTakesOneSweep = false;

  HWY_INLINE void load(const SvdOperands<T>& operands, Group group) {
    Matrix matrix(kN, kN);
    matrix.load(operands.a, group);
    scaling_ = scale_block<T>(matrix.tile(), kOrder, kOrder, kSize);
    assign(b(), kOrder, kOrder,
           [&](Index i, Index j) LANEWISE_LAMBDA { return matrix.tile()(i, j); });
    if (operands.u) set_identity(kN, v());
  }

  /// Finds the rotation that makes the columns p < q orthogonal.
  HWY_INLINE void aim(int p, int q) {
    Vec<T> first = squares(p), second = squares(q);
    const Pack<T> product = inner_product(q, p);
    rotation_ =
        diagonalise_pair<false>(first, product, second, are_orthogonal(first, product, second));
  }

  HWY_INLINE void turn(int p, int q, bool with_vectors) {
    const Rotation<T> rotation{rotation_.c, rotation_.s};
    repeat(kN, [&](int i) LANEWISE_LAMBDA { rotation.apply(b()(i, p), b()(i, q)); });
    if (with_vectors)
      repeat(kN, [&](int i) LANEWISE_LAMBDA { rotation.apply(v()(i, p), v()(i, q)); });
  }

  [[nodiscard]] HWY_INLINE Mask<T> converged() const {
    Mask<T> all = is_zero(splat(T{0}));
    repeat(kN, [&](int q) LANEWISE_LAMBDA {
      for (int p = 0; p < q; ++p)
        all = hn::And(all, are_orthogonal(squares(p), inner_product(q, p), squares(q)));
    });
    return all;
  }

  HWY_INLINE void store(const SvdOperands<T>& operands, Group group) {
    const Mask<T> solved = hn::And(scaling_.finite, converged());
    Values values(kN, {});
    Pack<Real>* const s = values.tile().data;  // negated until they are sorted
    Pack<Real> lengths[kOrder];
    scale_columns(b(), kN, kN, Real{1}, s);
    repeat(kN, [&](int j) LANEWISE_LAMBDA {
      lengths[j] = {hn::Sqrt(squares(j))};
      s[j] = scale(s[j], hn::Neg(lengths[j].re));
    });
    if (operands.u) {
      store_vectors(operands, lengths, s, group);
    } else {
      sort_few(s, kN, [](Mask<T>, int) LANEWISE_LAMBDA {});
    }
    repeat(kN, [&](int j) LANEWISE_LAMBDA { s[j] = {scaling_.undo(hn::Neg(s[j].re))}; });
    if (operands.s) values.store(operands.s, group);
    operands.report(group, solved);
  }

 private:
  HWY_INLINE Tile<T> b() { return {b_, kOrder}; }
  HWY_INLINE Tile<T> v() { return {v_, kOrder}; }

  [[nodiscard]] HWY_INLINE Vec<T> squares(int j) const {
    Vec<T> sum = real_product(b_[j], b_[j]);
    for (int i = 1; i < kOrder; ++i)
      sum = add_real_product(sum, b_[i * kOrder + j], b_[i * kOrder + j]);
    return sum;
  }

  [[nodiscard]] HWY_INLINE Pack<T> inner_product(int q, int p) const {
    Pack<T> sum = mul(conj(b_[q]), b_[p]);
    for (int i = 1; i < kOrder; ++i)
      sum = add_conj_product(sum, b_[i * kOrder + q], b_[i * kOrder + p]);
    return sum;
  }

  /// To within rounding; or else the shorter's part along the longer is far below the longer's
  /// rounding, which ends the turning of a column that should be zero.
  HWY_INLINE static Mask<T> are_orthogonal(Vec<T> first, Pack<T> product, Vec<T> second) {
    constexpr Real kEps = std::numeric_limits<Real>::epsilon();
    const Vec<T> larger = hn::Max(first, second);
    const Vec<T> tolerance = hn::MulAdd(hn::Min(first, second), reals<T>(4 * kEps * kEps),
                                        hn::Mul(larger, reals<T>(kEps * kEps / 256)));
    return hn::Lt(real_product(product, product),
                  hn::MulAdd(larger, tolerance, reals<T>(kNegligibleSquare<Real>)));
  }

  /// `s` is negated, and is left so.
  HWY_INLINE void store_vectors(const SvdOperands<T>& operands, const Pack<Real>* lengths,
                                Pack<Real>* s, Group group) {
    const Pack<T> zero = splat(T{0});  // as an addend it leaves no -0, whose sign neighbours chose
    assign(b(), kOrder, kOrder, [&](Index i, Index j) LANEWISE_LAMBDA {
      const Vec<T> length = hn::Max(lengths[j].re, reals<T>(std::numeric_limits<Real>::min()));
      Pack<T> entry = b()(i, j);
      entry.re = hn::Div(entry.re, length);
      if constexpr (kIsComplex<T>) entry.im = hn::Div(entry.im, length);
      return entry;
    });
    Vec<T> determinant = reals<T>(1);  // of a real v
    sort_few(s, kN, [&](Mask<T> lanes, int j) LANEWISE_LAMBDA {
      determinant = negated_if<T>(lanes, determinant);
      repeat(kN, [&](int i) LANEWISE_LAMBDA {
        swap_where(lanes, b()(i, j), b()(i, j + 1));
        swap_where(lanes, v()(i, j), v()(i, j + 1));
      });
    });
    repeat(kN, [&](int j) LANEWISE_LAMBDA {
      Pack<T> turn = operands.p ? splat(T{1}) : fix_sign<T>(v().from(0, j), kN);
      determinant = hn::Mul(determinant, turn.re);
      if (j == kOrder - 1 && operands.rotation) {
        turn = scale(turn, determinant);
        repeat(kN, [&](int i)
                       LANEWISE_LAMBDA { v()(i, j) = add_scaled(zero, v()(i, j), determinant); });
      }
      repeat(kN, [&](int i) LANEWISE_LAMBDA { b()(i, j) = add_product(zero, b()(i, j), turn); });
    });

    Matrix left(kN, kN), right(kN, kN);
    const Tile<T> u = left.tile();
    const Grid<T> columns = Grid<T>::of(b()).transposed();
    Pack<T> tau[kOrder];
    Pack<Real> beta[kOrder];
    factor_qr(columns, kN, kN, tau, beta);
    reflect_back(columns, tau, kN, kN, left.grid().transposed(), kN, true);
    determinant = reals<T>(1);  // of a real u
    repeat(kN, [&](int j) LANEWISE_LAMBDA {
      Vec<T> sign = sign_of<T>(beta[j].re);
      determinant = negated_if<T>(hn::Not(is_zero(tau[j])), hn::Mul(determinant, sign));
      if (j == kOrder - 1 && operands.rotation) {
        sign = hn::Mul(sign, determinant);
        s[j] = scale(s[j], determinant);
      }
      repeat(kN, [&](int i) LANEWISE_LAMBDA {
        u(i, j) = add_scaled(zero, u(i, j), sign);
        right.tile()(j, i) = add(zero, conj(v()(i, j)));
      });
    });
    if (operands.p) {
      Pack<Real> d[kOrder];
      repeat(kN, [&](int j) LANEWISE_LAMBDA { d[j] = {hn::Neg(s[j].re)}; });
      return PolarTiles<T, Fixed<kOrder>>(operands, kN, kN)
          .store(left.grid().transposed(), right.tile(), d, reals<T>(1), scaling_.factor, group);
    }
    left.store(operands.u, group);
    right.store(operands.vh, group);
  }

  Pack<T> b_[kOrder * kOrder], v_[kOrder * kOrder];
  Rotation<T> rotation_;
  Scaling<Real> scaling_;
};

template <class T, int kOrder>
HWY_NOINLINE void solve_chunk(const SvdTask& task, const Chunk& chunk) {
  const SvdOperands<T> operands(task, chunk);
  solve_by_sweeps<T, kOrder, Jacobi<T, kOrder>>(operands, chunk.count,
                                                static_cast<bool>(operands.u));
}

}  // namespace

void jacobi_svd(const SvdTask& task, const Chunk& chunk) {
  with_compute_type(task.a.dtype(), [&]<class T>(T) {
    with_fixed<2, kUnrolledOrder<T>>(task.a.rows(),
                                     [&](auto n) { solve_chunk<T, n>(task, chunk); });
  });
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
