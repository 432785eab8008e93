// The Hermitian eigenproblem for the smallest orders, with a matrix in each lane: cyclic Jacobi.
#include "backends/cpu/lanes/jacobi.h"
#include "backends/cpu/lanes/signs.h"
#include "backends/cpu/lanes/sorting.h"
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
      for (int j = 0; j <= i; ++j) a_[i][j] = matrix.tile()(i, j);
    });
    if (operands.v) set_identity(kN, Tile<T>{v_, kOrder});
  }

  /// Finds the rotation that removes a(q, p), for p < q.
  HWY_INLINE void aim(int p, int q) {
    const Mask<T> idle = is_negligible(a_[q][p], a_[p][p].re, a_[q][q].re);
    rotation_ = diagonalise_pair<kOrder == 2>(a_[p][p].re, a_[q][p], a_[q][q].re, idle);
    a_[q][p] = splat(T{0});
  }

  /// Applies it to the rest.
  HWY_INLINE void turn(int p, int q, bool with_vectors) {
    const Rotation<T> rotation{rotation_.c, rotation_.s};
    repeat(kN, [&](int i) LANEWISE_LAMBDA {
      if (i == p || i == q) return;
      Pack<T> x = i > p ? a_[i][p] : conj(a_[p][i]);
      Pack<T> y = i > q ? a_[i][q] : conj(a_[q][i]);
      rotation.apply(x, y);
      (i > p ? a_[i][p] : a_[p][i]) = i > p ? x : conj(x);
      (i > q ? a_[i][q] : a_[q][i]) = i > q ? y : conj(y);
    });
    if (!with_vectors) return;
    const Tile<T> v{v_, kOrder};
    repeat(kN, [&](int i) LANEWISE_LAMBDA { rotation.apply(v(i, p), v(i, q)); });
  }

  [[nodiscard]] HWY_INLINE Mask<T> converged() const {
    Mask<T> all = is_zero(splat(T{0}));
    repeat(kN, [&](int i) LANEWISE_LAMBDA {
      for (int j = 0; j < i; ++j)
        all = hn::And(all, is_negligible(a_[i][j], a_[i][i].re, a_[j][j].re));
    });
    return all;
  }

  HWY_INLINE void store(const EighOperands<T>& operands, Group group) const {
    LaneMatrix<Real, Fixed<kOrder>, Fixed<1>> values(kN, {});
    Pack<Real>* const w = values.tile().data;
    repeat(kN, [&](int i) LANEWISE_LAMBDA { w[i] = {scaling_.undo(a_[i][i].re)}; });
    if (operands.v) {
      Matrix vectors(kN, kN);
      const Tile<T> v = vectors.tile();
      repeat(Fixed<kOrder * kOrder>(), [&](int e) LANEWISE_LAMBDA { v.data[e] = v_[e]; });
      sort_few(w, kN, [&](Mask<T> lanes, int j) LANEWISE_LAMBDA {
        repeat(kN, [&](int i) LANEWISE_LAMBDA { swap_where(lanes, v(i, j), v(i, j + 1)); });
      });
      repeat(kN, [&](int j) LANEWISE_LAMBDA { fix_sign<T>(v.from(0, j), kN); });
      vectors.store(operands.v, group);
    } else {
      sort_few(w, kN, [](Mask<T>, int) LANEWISE_LAMBDA {});
    }
    values.store(operands.w, group);
    operands.report(group, hn::And(scaling_.finite, converged()));
  }

 private:
  Pack<T> a_[kOrder][kOrder];  // the lower triangle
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
