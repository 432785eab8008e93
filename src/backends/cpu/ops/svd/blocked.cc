// The SVD of one matrix at a time: reflections down to a bidiagonal matrix, and the QR iteration of
// the lanes with every lane alike, each turning its own columns of the vectors.
#include <numeric>

#include "backends/cpu/blocked/factor.h"
#include "backends/cpu/blocked/lq.h"
#include "backends/cpu/lanes/sweep_log.h"
#include "backends/cpu/ops/svd/bidiagonal.h"
#include "backends/cpu/ops/svd/operands.h"
#include "backends/cpu/vendor.h"
#include "small/signs.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

/// x = (1 - tau vᵀ conj(v)) x, a strip of columns at a time.
template <class T>
HWY_NOINLINE void reflect_columns(Scalars<T> v, T tau, Rows<T> x, Index rows, Index vectors) {
  for_blocks<kReflectedRows<T>>(Index{0}, vectors, [&](Index first, auto width) LANEWISE_LAMBDA {
    const Rows<T> strip = x.from(0, first);
    Pack<T> along[width];
    set_zero(along);
    for (Index i = 0; i < rows; ++i) {
      const Pack<T> entry = v.load(0, i);
      repeat(width, [&](int j) LANEWISE_LAMBDA {
        along[j] = add_conj_product(along[j], entry, strip.load(i, j));
      });
    }
    repeat(width, [&](int j) LANEWISE_LAMBDA { along[j] = mul(splat(tau), along[j]); });
    for (Index i = rows - 1; i >= 0; --i) {
      const Pack<T> entry = v.load(0, i);
      repeat(width, [&](int j) LANEWISE_LAMBDA {
        strip.store(i, j, sub_product(strip.load(i, j), entry, along[j]));
      });
    }
  });
}

/// Holds the k lines along a matrix's longer side as rows. Vectors are rows too: each a column of
/// u, or a row of vh.
template <class T>
class Solver {
  using Real = RealOf<T>;

 public:
  Solver(const SvdTask& task, const Chunk& chunk)
      : operands_(task, chunk),
        team_(chunk.team),
        is_wide_(task.a.rows() < task.a.cols()),
        k_(shorter_side(task.a)),
        length_(longer_side(task.a)),
        rows_(long_vectors(task)),
        for_lapack_(!task.rotation && vendor_svd_pays(length_, k_, rows_, team_)),
        is_long_(2 * length_ >= 3 * k_ + 2),
        lines_(k_, length_, team_),
        square_(is_long_ ? k_ : 0, k_, team_),
        across_(k_, k_, team_, 1),
        long_side_(rows_, length_),
        short_side_(std::min(rows_, k_), k_),
        s_(k_),
        b_(static_cast<int>(k_)) {}

  /// These iterate together, in a lane each.
  HWY_NOINLINE void find_values(Group group) const {
    Real factors[kLanes<T>];
    b_.clear();
    for (int lane = 0; lane < group.count; ++lane) {
      factors[lane] = load(group.first + lane);
      reduce(hn::Eq(hn::Iota(Tag<T>(), 0), reals<T>(lane)));
    }
    const Mask<T> converged = b_.diagonalise(NoVectors(), NoVectors()).strand[0];
    const Spilled<Tag<T>> solved(hn::IfThenElseZero(converged, reals<T>(1)));
    for (int lane = 0; lane < group.count; ++lane) {
      for (int i = 0; i < k_; ++i) s_[i] = std::abs(get_lane(Pack<Real>{b_.diagonal(i)}, lane));
      std::sort(s_.data(), s_.data() + k_, std::greater());
      finish(group.first + lane, factors[lane], solved[lane] != 0);
    }
  }

  HWY_NOINLINE void decompose(Index matrix) {
    const Real factor = load(matrix);
    const bool solved =
        !std::isnan(factor) && ((for_lapack_ && solve_with_lapack()) || solve_as_bidiagonal());
    if (solved && rows_ > 0) operands_.p ? store_polar(matrix, factor) : store_vectors(matrix);
    finish(matrix, factor, solved);
  }

  [[nodiscard]] bool shares_lanes() const { return rows_ == 0 && !for_lapack_; }

 private:
  /// The one that is reduced: the triangle of a long matrix, or the matrix itself.
  [[nodiscard]] const RowReflectors<T>& along() const { return is_long_ ? square_ : lines_; }

  /// Returns the factor of `scale_rows`.
  [[nodiscard]] HWY_INLINE Real load(Index matrix) const {
    const Strided<const T> a = operands_.a.from(matrix);
    load_whole(is_wide_ ? a : a.transposed(), lines_.workspace());
    return scale_rows(lines_.workspace().rows(), k_, length_);
  }

  void finish(Index matrix, Real factor, bool solved) const {
    for (Index i = 0; solved && i < operands_.s.rows; ++i)
      operands_.s.from(matrix)(i, 0) = s_[i] / factor + 0;
    operands_.report(matrix, solved && !std::isnan(factor));
  }

  /// Puts the bidiagonal matrix into these lanes.
  HWY_INLINE void reduce(Mask<T> lanes) const {
    if (is_long_) lines_.factor(square_.workspace());
    const Rows<T> a = along().workspace().rows();
    const Rows<T> v = across_.workspace().rows();
    across_.workspace().clear_padding(k_);
    for (int i = 0; i < k_; ++i) {
      poll();
      b_.diagonal(i) = hn::IfThenElse(lanes, reals<T>(along().make(i)), b_.diagonal(i));
      if (i + 1 == k_) break;
      along().apply_one(i, a.from(i + 1, 0), k_ - i - 1);
      for (Index j = i + 1; j < k_; ++j) v.set(i, j, a.scalars()(j, i));
      b_.above(i) = hn::IfThenElse(lanes, reals<T>(across_.make(i)), b_.above(i));
      const Index left = (i + 1) / kLanes<T>;
      reflect_columns(v.scalars().from(i, i + 1), across_.tau(i), a.from(i + 1, left), k_ - i - 1,
                      vectors_for<T>(along().length()) - left);
    }
  }

  [[nodiscard]] HWY_INLINE bool solve_as_bidiagonal() {
    reduce(is_zero(splat(T{0})));
    const auto k = static_cast<int>(k_);
    const auto width = static_cast<int>(vectors_for<T>(k_));
    const int turned = rows_ > 0 ? width : 0;
    const LaneMatrix<Real> rotations(2 * k, turned);
    const Tile<Real> left = rotations.tile();
    const Tile<Real> right = left.from(k, 0);
    assign(left, 2 * k, turned, [&](Index i, Index j) LANEWISE_LAMBDA {
      return select(equal<T>(columns_of<T>(j), ints<T>(i % k)), splat(Real{1}), splat(Real{0}));
    });
    using Log = SweepLog<Real, 1>;
    if (!every(b_.diagonalise(Log(&left, 1, k, turned), Log(&right, 1, k, turned)))) return false;

    const Scratch<int> order(k);
    const auto value = [&](int i) HWY_ATTR { return hn::GetLane(b_.diagonal(i)); };
    std::iota(order.data(), order.data() + k, 0);
    std::stable_sort(order.data(), order.data() + k,
                     [&](int i, int j) { return std::abs(value(i)) > std::abs(value(j)); });
    for (int i = 0; i < k; ++i) s_[i] = std::abs(value(order[i]));
    if (rows_ == 0) return true;

    long_determinant_ = along().determinant();
    short_determinant_ = across_.determinant();
    long_side_.rows().set_identity(rows_, vectors_for<T>(length_));
    for (int i = 0; i < k; ++i) {
      const Real sign = value(order[i]) < 0 ? -1 : 1;
      for (int j = 0; j < width; ++j) {
        long_side_.rows().store(i, j, from_real<T>(left(order[i], j).re));
        short_side_.rows().store(i, j,
                                 from_real<T>(hn::Mul(right(order[i], j).re, reals<T>(sign))));
      }
      const auto is_passed = [&](int earlier) { return earlier > order[i]; };
      const Real swaps = std::count_if(order.data(), &order[i], is_passed) % 2 == 0 ? 1 : -1;
      long_determinant_ *= swaps;
      short_determinant_ *= swaps * sign;
    }
    across_.undo(short_side_.rows(), k_);
    if (is_long_) square_.undo(long_side_.rows(), k_);
    lines_.undo(long_side_.rows(), rows_);
    return true;
  }

  /// Changes nothing if LAPACK fails.
  [[nodiscard]] bool solve_with_lapack() const {
    const Index short_rows = std::min(rows_, k_);
    const Scratch<T> a(vendor_room(length_, k_)), u(vendor_room(length_, rows_));
    const Scratch<T> vh(vendor_room(short_rows, k_));
    lines_.workspace().store(Strided<T>::row_major(a.data(), k_, length_, length_));
    if (!vendor_svd(dtype_of<T>, a.data(), length_, k_, s_.data(), u.data(), rows_, vh.data()))
      return false;
    if (rows_ == 0) return true;
    load_whole<T>(Strided<T>::row_major(u.data(), rows_, length_, length_), long_side_);
    load_whole<T>(Strided<T>::row_major(vh.data(), k_, k_, k_).transposed(), short_side_);
    return true;
  }

  /// As columns, the vectors have a lane each for the sign rule.
  HWY_INLINE void store_vectors(Index matrix) const {
    const Strided<T> u = operands_.u.from(matrix);
    const Strided<T> v = operands_.vh.from(matrix).transposed();
    const Workspace<T> left(u.rows, u.cols);
    const Workspace<T> right(v.rows, v.cols);
    left.load_transposed(is_wide_ ? short_side_ : long_side_, 0, 0, u.cols, u.rows);
    right.load_transposed(is_wide_ ? long_side_ : short_side_, 0, 0, v.cols, v.rows);
    Real turned = 1;
    for (Index j = 0; j < vectors_for<T>(v.cols); ++j) {
      const Mask<T> paired = greater<T>(ints<T>(k_), columns_of<T>(j));
      const Pack<T> turn = select(
          paired, fix_sign<T>(right.rows().from(0, j), static_cast<int>(v.rows)), splat(T{1}));
      if (hn::CountTrue(Tag<T>(), hn::Lt(turn.re, reals<T>(0))) % 2 == 1) turned = -turned;
      for (Index i = 0; j < vectors_for<T>(k_) && i < u.rows; ++i) {
        left.rows().store(i, j, add_conj_product(splat(T{0}), turn, left.rows().load(i, j)));
      }
    }
    left.store(u);
    right.store(v);
    if (!operands_.rotation) return;
    for (Index i = 0; i < k_; ++i) {
      u(i, k_ - 1) = turned * long_determinant_ * u(i, k_ - 1) + T{0};
      v(i, k_ - 1) = turned * short_determinant_ * v(i, k_ - 1) + T{0};
    }
    s_[k_ - 1] *= long_determinant_ * short_determinant_;
  }

  HWY_INLINE void store_polar(Index matrix, Real factor) const {
    const Strided<T> u = operands_.u.from(matrix);
    const Workspace<T>& left = is_wide_ ? short_side_ : long_side_;
    const Rows<T> right = (is_wide_ ? long_side_ : short_side_).rows();
    const Index n = u.cols;
    const Real last_sign = operands_.rotation ? long_determinant_ * short_determinant_ : 1;
    const Workspace<T> weighted(k_, n), product(std::max(u.rows, n), n);
    const auto multiply = [&](Scalars<T> x, Rows<T> y, Index rows, auto weight) LANEWISE_LAMBDA {
      assign(weighted.rows(), k_, vectors_for<T>(n), [&](Index i, Index j) LANEWISE_LAMBDA {
        return weight(i, scale(right.load(i, j), reals<T>(i == k_ - 1 ? -last_sign : -1)));
      });
      negated_product(product.rows(), x.transposed(), y, rows, vectors_for<T>(n), k_, team_);
    };
    multiply(left.scalars(), weighted.rows(), u.rows,
             [](Index, Pack<T> x) LANEWISE_LAMBDA { return x; });
    product.store(u);
    multiply(weighted.scalars(), right, n,
             [&](Index i, Pack<T> x) LANEWISE_LAMBDA { return scale(conj(x), reals<T>(s_[i])); });
    const Strided<T> p = operands_.p.from(matrix);
    const Real unit = 1 / factor;
    for (Index i = 0; i < n; ++i) {
      for (Index j = 0; j < i; ++j) p(j, i) = conjugate(p(i, j) = product.scalars()(i, j) * unit);
      p(i, i) = std::real(product.scalars()(i, i)) * unit;
    }
  }

  SvdOperands<T> operands_;
  const Team& team_;
  bool is_wide_;
  Index k_, length_, rows_;
  bool for_lapack_, is_long_;
  RowReflectors<T> lines_, square_, across_;
  Workspace<T> long_side_, short_side_;
  Scratch<Real> s_;
  Bidiagonal<Real, 1> b_;
  Real long_determinant_ = 1, short_determinant_ = 1;  // of real vectors, for `rotation`
};

template <class T>
HWY_NOINLINE void solve_chunk(const SvdTask& task, const Chunk& chunk) {
  Solver<T> solver(task, chunk);
  if (solver.shares_lanes()) {
    for (const Group group : Groups<T>{chunk.count}) solver.find_values(group);
    return;
  }
  for (Index matrix = 0; matrix < chunk.count; ++matrix) solver.decompose(matrix);
}

}  // namespace

void blocked_svd(const SvdTask& task, const Chunk& chunk) {
  with_compute_type(task.a.dtype(), [&]<class T>(T) { solve_chunk<T>(task, chunk); });
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
