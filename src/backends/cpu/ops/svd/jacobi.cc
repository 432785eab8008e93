// The SVD of the smallest squares, with a matrix in each lane: one-sided Jacobi.
#include "backends/cpu/lanes/jacobi.h"

#include "backends/cpu/ops/svd/polar.h"
#include "small/svd.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

template <class T, int kOrder>
class Jacobi {
  using Real = RealOf<T>;
  using Matrix = LaneMatrix<T, Fixed<kOrder>, Fixed<kOrder>>;
  using Values = LaneMatrix<Real, Fixed<kOrder>, Fixed<1>>;
  static constexpr Fixed<kOrder> kN = {};

 public:
  static constexpr bool kTakesOneSweep = false;

  HWY_INLINE void load(const SvdOperands<T>& operands, Group group) {
    Matrix matrix(kN, kN);
    matrix.load(operands.a, group);
    scaling_ = scale_block<T>(matrix.tile(), kOrder, kOrder, kOrthogonalisedSize<Real>);
    assign(b(), kOrder, kOrder,
           [&](Index i, Index j) LANEWISE_LAMBDA { return matrix.tile()(i, j); });
    if (operands.u) set_identity(kN, v());
    repeat(kN, [&](int j) LANEWISE_LAMBDA { weights_[j] = splat(Real{1}); });
  }

  HWY_INLINE void aim(int p, int q) {
    const Vec<T> first = column_squares(b(), kN, p), second = column_squares(b(), kN, q);
    const Pack<T> product = column_product(b(), kN, q, p);
    const Vec<T> two = hn::IfThenZeroElse(are_orthogonal(first, product, second), reals<T>(2));
    rotation_ = FastRotation<T>::of(first, product, second, weights_, p, q, two);
  }

  HWY_INLINE void turn(int p, int q, bool with_vectors) {
    const FastRotation<T> rotation{rotation_.to_p, rotation_.to_q};
    rotate_columns(b(), kN, p, q, rotation);
    if (with_vectors) rotate_columns(v(), kN, p, q, rotation);
    rotation.reweigh(weights_, p, q);
  }

  [[nodiscard]] HWY_INLINE Mask<T> converged() { return has_orthogonal_columns(b(), kN); }

  HWY_INLINE void store(const SvdOperands<T>& operands, Group group) {
    const Mask<T> solved = hn::And(scaling_.finite, converged());
    Values values(kN, {});
    Pack<Real>* const s = values.tile().data;  // negated until they are sorted
    Pack<Real> lengths[kOrder];
    scale_columns(b(), kN, kN, Real{1}, s);
    repeat(kN, [&](int j) LANEWISE_LAMBDA {
      lengths[j] = {hn::Sqrt(column_squares(b(), kN, j))};
      const Vec<T> to_unit = inverse_root<Real>(weights_[j].re);
      s[j] = scale(s[j], hn::Mul(lengths[j].re, hn::Neg(to_unit)));
      for (int i = 0; i < kOrder && operands.u; ++i) v()(i, j) = scale(v()(i, j), to_unit);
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

  /// `s` is negated, and is left so.
  HWY_INLINE void store_vectors(const SvdOperands<T>& operands, const Pack<Real>* lengths,
                                Pack<Real>* s, Group group) {
    assign(b(), kOrder, kOrder, [&](Index i, Index j) LANEWISE_LAMBDA {
      const Vec<T> length = hn::Max(lengths[j].re, reals<T>(std::numeric_limits<Real>::min()));
      Pack<T> entry = b()(i, j);
      entry.re = hn::Div(entry.re, length);
      if constexpr (kIsComplex<T>) entry.im = hn::Div(entry.im, length);
      return entry;
    });
    Matrix left(kN, kN), right(kN, kN);
    order_singular_vectors(b(), v(), kN, s, !operands.p, operands.rotation);
    find_left_vectors(b(), kN, s, operands.rotation, left.tile());
    assign(right.tile(), kOrder, kOrder,
           [&](Index i, Index j) LANEWISE_LAMBDA { return add(splat(T{0}), conj(v()(j, i))); });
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
  Pack<Real> weights_[kOrder];
  FastRotation<T> rotation_;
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
