// The SVD with a matrix in each lane, by way of a bidiagonal matrix.
#include "backends/cpu/lanes/reflectors.h"
#include "backends/cpu/lanes/sorting.h"
#include "backends/cpu/lanes/sweep_log.h"
#include "backends/cpu/ops/svd/bidiagonal.h"
#include "backends/cpu/ops/svd/polar.h"
#include "small/signs.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

/// Takes a tile for each strand. Row i of a strand's vectors is the i-th on the short side, and
/// then the i-th on the long side: each a column of u, or a row of vh.
template <class T, int kStrands>
class Solver {
  using Real = RealOf<T>;

  struct Strand {
    Scaling<Real> scaling;
    Vec<T> long_determinant, short_determinant;  ///< of real vectors, for `rotation`
  };

 public:
  HWY_INLINE Solver(const SvdTask& task, const Chunk& chunk)
      : operands_(task, chunk),
        is_wide_(task.a.rows() < task.a.cols()),
        k_(static_cast<int>(shorter_side(task.a))),
        length_(static_cast<int>(longer_side(task.a))),
        rows_(static_cast<int>(long_vectors(task))),
        network_(k_),
        matrix_(task.a.rows(), task.a.cols()),
        vectors_(kStrands * rows_, k_ + length_),
        result_(rows_ * length_),
        polar_(operands_, task.p ? task.a.rows() : 0, task.p ? task.a.cols() : 0),
        b_(k_) {}

  HWY_NOINLINE void solve(std::span<const Group> groups) {
    const auto count = static_cast<int>(groups.size());
    Strand strands[kStrands];
    Tile<T> short_side[kStrands], long_side[kStrands];
    if (count < kStrands) b_.clear();
    for (int i = 0; i < count; ++i) {
      short_side[i] = vectors_.tile().from(i * rows_, 0);
      long_side[i] = short_side[i].from(0, k_);
      matrix_.load(operands_.a, groups[i]);
      strands[i] = reduce(i, short_side[i]);
    }
    using Log = SweepLog<T, kStrands>;
    const auto converged = rows_ > 0 ? b_.diagonalise(Log(long_side, count, k_, length_),
                                                      Log(short_side, count, k_, k_))
                                     : b_.diagonalise(NoVectors(), NoVectors());
    for (int i = 0; i < count; ++i) {
      operands_.p ? store_polar(i, strands[i], short_side[i], groups[i])
                  : store(i, strands[i], short_side[i], groups[i]);
      operands_.report(groups[i], hn::And(strands[i].scaling.finite, converged.strand[i]));
    }
  }

 private:
  [[nodiscard]] HWY_INLINE Scaling<Real> scale_matrix(Grid<T> lines) const {
    Largest<T> off_diagonal, diagonal;
    for (int i = 0; i < k_; ++i) {
      const Pack<T> entry = lines(i, i);
      diagonal.see(entry.re);
      lines(i, i).re = reals<T>(0);
      for (int j = 0; j < length_; ++j) off_diagonal.see(lines(i, j));
      lines(i, i) = entry;
    }
    const Scaling<Real> scaling =
        scaling_unless_diagonal(off_diagonal, diagonal, kReflectedSize<Real>);
    assign(lines, k_, length_,
           [&](Index i, Index j) LANEWISE_LAMBDA { return scaling.apply(lines(i, j)); });
    return scaling;
  }

  /// Reflects the long and the short lines by turns.
  HWY_INLINE Strand reduce(int strand, Tile<T> vectors) {
    const Grid<T> lines = matrix_.grid().transposed(!is_wide_);
    Strand found{scale_matrix(lines), reals<T>(1), reals<T>(1)};
    Pack<T> long_tau[cutoffs::kLanes], short_tau[cutoffs::kLanes];
    for (int step = 0; step < 2 * k_ - 1; ++step) {
      const int i = step / 2;
      const bool is_short = step % 2 == 1;
      const Reflector<T> h =
          reflect_by_first_row(is_short ? lines.transposed().from(i, i + 1) : lines.from(i, i),
                               (is_short ? length_ : k_) - i, is_short ? k_ - i - 1 : length_ - i);
      (is_short ? b_.above(i, strand) : b_.diagonal(i, strand)) = h.beta;
      (is_short ? short_tau : long_tau)[i] = h.tau;
      Vec<T>& determinant = is_short ? found.short_determinant : found.long_determinant;
      determinant = negated_if<T>(hn::Not(is_zero(h.tau)), determinant);
    }
    if (rows_ > 0) {
      reflect_back(lines, long_tau, k_, length_, Grid<T>::of(vectors.from(0, k_)), rows_, true);
      multiply_shifted_reflectors(lines.transposed(), short_tau, k_, Grid<T>::of(vectors));
    }
    return found;
  }

  HWY_INLINE void store_polar(int strand, const Strand& found, Tile<T> vectors, Group group) {
    Pack<Real> d[cutoffs::kLanes];
    for (int i = 0; i < k_; ++i) d[i] = {b_.diagonal(i, strand)};
    polar_.store(
        Grid<T>::of(vectors.from(0, is_wide_ ? 0 : k_)), vectors.from(0, is_wide_ ? k_ : 0), d,
        hn::Mul(found.long_determinant, found.short_determinant), found.scaling.factor, group);
  }

  HWY_INLINE void store(int strand, Strand found, Tile<T> vectors, Group group) const {
    Pack<Real> s[cutoffs::kLanes];  // negated until they are sorted
    for (int i = 0; i < k_; ++i) s[i] = {hn::Neg(hn::Abs(b_.diagonal(i, strand)))};
    Vec<T> last_sign = reals<T>(1);
    if (rows_ == 0) {
      network_.sort(s);
    } else {
      for (int i = 0; i < k_; ++i) {
        const Vec<T> sign = sign_of<T>(b_.diagonal(i, strand));
        for (int j = 0; j < k_; ++j) vectors(i, j) = scale(vectors(i, j), sign);
        found.short_determinant = hn::Mul(found.short_determinant, sign);
        for (int j = 0; operands_.rotation && j < i; ++j) {
          const Mask<T> swapped = hn::Lt(s[i].re, s[j].re);
          found.long_determinant = negated_if<T>(swapped, found.long_determinant);
          found.short_determinant = negated_if<T>(swapped, found.short_determinant);
        }
      }
      network_.sort(s, vectors, k_ + length_);
      store_vectors(found, vectors, group);
      if (operands_.rotation) last_sign = hn::Mul(found.long_determinant, found.short_determinant);
    }
    s[k_ - 1] = scale(s[k_ - 1], last_sign);
    for (int i = 0; i < k_; ++i) s[i] = {found.scaling.undo(hn::Neg(s[i].re))};
    store_tile(Tile<Real>{s, 1}, operands_.s, group);
  }

  HWY_INLINE void store_vectors(const Strand& found, Tile<T> vectors, Group group) const {
    const Strided<T> u = operands_.u;
    const Strided<T> vh = operands_.vh;
    const Tile<T> left = vectors.from(0, is_wide_ ? 0 : k_);
    const Tile<T> right = vectors.from(0, is_wide_ ? k_ : 0);
    const Pack<T> zero = splat(T{0});  // which as an addend leaves no -0
    Pack<T> turns[cutoffs::kLanes];
    Vec<T> turned = reals<T>(1);
    for (int i = 0; i < vh.rows; ++i) {
      turns[i] = conj(fix_sign<T>(Tile<T>{&right(i, 0), 1}, static_cast<int>(vh.cols)));
      turned = hn::Mul(turned, turns[i].re);
    }
    for (Index i = vh.rows; i < u.cols; ++i) turns[i] = splat(T{1});
    if (operands_.rotation) {
      turns[k_ - 1] = scale(turns[k_ - 1], hn::Mul(turned, found.long_determinant));
      const Vec<T> sign = hn::Mul(turned, found.short_determinant);
      for (int j = 0; j < k_; ++j) right(k_ - 1, j) = add_scaled(zero, right(k_ - 1, j), sign);
    }

    // Without gaps, each matrix is stored as one line.
    const Tile<T> rows{result_.data(), vh.cols};
    assign(rows, vh.rows, vh.cols, [&](Index i, Index j) LANEWISE_LAMBDA { return right(i, j); });
    store_tile(rows, vh, group);
    prefetch_beyond(vh, group);
    const Tile<T> columns{result_.data(), u.cols};
    assign(columns, u.rows, u.cols, [&](Index i, Index j) LANEWISE_LAMBDA {
      return add_product(zero, left(j, i), turns[j]);
    });
    store_tile(columns, u, group);
    prefetch_beyond(u, group);
  }

  SvdOperands<T> operands_;
  bool is_wide_;
  int k_, length_, rows_;
  SortingNetwork network_;
  LaneMatrix<T> matrix_, vectors_;
  Scratch<Pack<T>> result_;
  PolarTiles<T, int> polar_;
  Bidiagonal<Real, kStrands> b_;
};

template <class T, int kStrands>
HWY_NOINLINE void solve_chunk(const SvdTask& task, const Chunk& chunk) {
  Solver<T, kStrands> solver(task, chunk);
  for_each_braid<T, kStrands>(
      chunk.count, [&](std::span<const Group> groups) LANEWISE_LAMBDA { solver.solve(groups); });
}

}  // namespace

void lane_svd(const SvdTask& task, const Chunk& chunk) {
  with_compute_type(task.a.dtype(), [&]<class T>(T) {
    // Strands share no arithmetic, so their number may depend on the batch.
    constexpr Index kMostBraidedEntries = 600;
    const bool few = chunk.count <= 2 * kLanes<T> ||
                     long_vectors(task) * shorter_side(task.a) > kMostBraidedEntries;
    few ? solve_chunk<T, 2>(task, chunk) : solve_chunk<T, kSvdStrands>(task, chunk);
  });
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
