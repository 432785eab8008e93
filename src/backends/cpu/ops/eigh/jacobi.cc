// The Hermitian eigenproblem for the smallest orders, with a matrix in each lane: cyclic Jacobi.
#include "backends/cpu/lanes/jacobi.h"
#include "backends/cpu/ops/eigh/eigh.h"
#include "backends/cpu/ops/eigh/operands.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

/// A tile on its way to diagonal form.
template <class T, int kOrder>
class Jacobi {
  using Real = RealOf<T>;
  using Matrix = LaneMatrix<T, Fixed<kOrder>, Fixed<kOrder>>;
  static constexpr Fixed<kOrder> kN = {};

 public:
  static constexpr bool kTakesOneSweep = kOrder <= 2;

  HWY_INLINE void load(const EighOperands<T>& operands, Group group) {
    Matrix matrix(kN, kN);
    matrix.load(operands.a, group);
    scaling_ = scale_hermitian(matrix.tile(), kN, kRotatedSize<Real>);
    repeat(kN, [&](int i) LANEWISE_LAMBDA {
      for (int j = 0; j <= i; ++j) a()(i, j) = matrix.tile()(i, j);
    });
    if (operands.v) set_identity(kN, v());
  }

  HWY_INLINE void aim(int p, int q) { rotation_ = annihilate<kOrder == 2>(a(), p, q); }

  HWY_INLINE void turn(int p, int q, bool with_vectors) {
    const Rotation<T> rotation{rotation_.c, rotation_.s};
    rotate_hermitian(a(), kN, p, q, rotation);
    if (with_vectors) rotate_columns(v(), kN, p, q, rotation);
  }

  [[nodiscard]] HWY_INLINE Mask<T> converged() { return is_diagonal(a(), kN); }

  HWY_INLINE void store(const EighOperands<T>& operands, Group group) {
    LaneMatrix<Real, Fixed<kOrder>, Fixed<1>> values(kN, {});
    Pack<Real>* const w = values.tile().data;
    repeat(kN, [&](int i) LANEWISE_LAMBDA { w[i] = {scaling_.undo(a()(i, i).re)}; });
    if (operands.v) {
      Matrix vectors(kN, kN);
      repeat(Fixed<kOrder * kOrder>(),
             [&](int e) LANEWISE_LAMBDA { vectors.tile().data[e] = v_[e]; });
      order_eigenpairs(w, vectors.tile(), kN);
      vectors.store(operands.v, group);
    } else {
      sort_few(w, kN, [](Mask<T>, int) LANEWISE_LAMBDA {});
    }
    values.store(operands.w, group);
    operands.report(group, hn::And(scaling_.finite, converged()));
  }

 private:
  HWY_INLINE Tile<T> a() { return {a_, kOrder}; }
  HWY_INLINE Tile<T> v() { return {v_, kOrder}; }

  Pack<T> a_[kOrder * kOrder];  // the lower triangle
  Pack<T> v_[kOrder * kOrder];
  Rotation<T> rotation_;
  Scaling<Real> scaling_;
};

template <class T, int kOrder>
HWY_NOINLINE void solve_chunk(const EighTask& task, const Chunk& chunk) {
  const EighOperands<T> operands(task, chunk);
  solve_by_sweeps<T, kOrder, Jacobi<T, kOrder>>(operands, chunk.count,
                                                static_cast<bool>(operands.v));
}

}  // namespace

void jacobi_eigh(const EighTask& task, const Chunk& chunk) {
  with_compute_type(task.a.dtype(), [&]<class T>(T) {
    with_fixed<1, kJacobiOrder>(task.a.rows(), [&](auto n) { solve_chunk<T, n>(task, chunk); });
  });
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
