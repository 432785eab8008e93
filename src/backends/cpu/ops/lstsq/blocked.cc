// Least squares by QR, one matrix at a time. The lines along its longer side are l hᴴ.
#include "backends/cpu/blocked/lq.h"
#include "backends/cpu/blocked/solver.h"
#include "backends/cpu/ops/lstsq/lstsq.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

template <class T>
class Fitter {
  using Real = RealOf<T>;

 public:
  Fitter(const LstsqOperands<T>& operands, const Team& team)
      : operands_(operands),
        team_(team),
        m_(operands.a.rows),
        n_(operands.a.cols),
        k_(std::min(m_, n_)),
        length_(std::max(m_, n_)),
        h_(k_, length_, team),
        l_(k_, k_),
        units_(k_) {}

  /// `count` matrices that share their a.
  HWY_NOINLINE void fit(Index first, Index count, Doubtful& doubtful) const {
    const std::int32_t info = factor(operands_.a.from(first));
    const bool is_full = info != 0 || operands_.full_rank || is_surely_full();
    const Scratch<std::int32_t> infos(count);
    std::fill_n(infos.data(), count, info);
    const Index cols = operands_.b.cols;
    for (Index done = 0; done < count * cols; done += cutoffs::kSolvePanel) {
      poll();
      solve(first, done, std::min(cutoffs::kSolvePanel, count * cols - done), info == 0 && is_full,
            infos.data());
    }
    for (Index i = 0; i < count; ++i) {
      if (operands_.x && !operands_.b && info == 0 && is_full) invert(operands_.x.from(first + i));
      operands_.report(first + i, infos[i], k_);
      if (!is_full && infos[i] == 0) doubtful.push_back(first + i);
    }
  }

 private:
  [[nodiscard]] Real unit(Index j) const { return units_[operands_.full_rank ? j : 0]; }
  /// l, or lᵀ.
  [[nodiscard]] Factors<T> triangle(bool transposed) const {
    const Factors<T> lower{k_, typename Factors<T>::Triangular{l_.scalars()}, {}};
    return transposed ? lower.transposed() : lower;
  }

  /// Returns `info`.
  [[nodiscard]] HWY_INLINE std::int32_t factor(const Strided<const T>& a) const {
    load_whole(m_ >= n_ ? a.transposed() : a, h_.workspace());
    for (Index j = 0; j < (operands_.full_rank ? k_ : 1); ++j) {
      units_[j] = scale_rows(h_.workspace().rows(j), operands_.full_rank ? 1 : k_, length_);
      if (std::isnan(units_[j])) return 1;
    }
    h_.factor(l_);
    return operands_.full_rank ? first_zero_pivot(l_.scalars(), k_) : 0;
  }

  HWY_INLINE static Vec<T> squares(Rows<T> x, Index rows, Index cols) {
    Vec<T> total = reals<T>(0);
    for (Index i = 0; i < rows; ++i) {
      Vec<T> in_row = reals<T>(0);
      for (Index j = 0; j < vectors_for<T>(cols); ++j)
        in_row = add_real_product(in_row, x.load(i, j), x.load(i, j));
      total = hn::Add(total, in_row);
    }
    return hn::SumOfLanes(Tag<T>(), total);
  }

  [[nodiscard]] HWY_INLINE bool is_surely_full() const {
    const Workspace<T> strip(k_, kStrip<T>);
    const Scratch<Reciprocal<T>> reciprocals(k_);
    for (Index i = 0; i < k_; ++i) reciprocals[i] = reciprocal_of(l_.scalars().load(i, i));
    Vec<T> inverse_squares = reals<T>(0);
    for (Index first = 0; first < k_; first += kStrip<T>) {
      const Index width = std::min(kStrip<T>, k_ - first);
      strip.rows().clear(k_ - first, vectors_for<T>(width));
      for (Index j = 0; j < width; ++j) strip.rows().set(j, j, 1);
      substitute(l_.scalars(first, first), {false, &reciprocals[first]}, strip.rows(), k_ - first,
                 vectors_for<T>(width));
      inverse_squares = hn::Add(inverse_squares, squares(strip.rows(), k_ - first, width));
    }
    return any<T>(operands_.is_surely_full(squares(l_.rows(), k_, k_), inverse_squares));
  }

  /// l⁻ᵀ hᵀ, or for a wide matrix its transpose.
  HWY_INLINE void invert(const Strided<T>& inverse) const {
    const Workspace<T> work(k_, length_);
    const Rows<T> x = work.rows();
    h_.undo(x, k_, true);
    work.conjugate(length_);
    solve_columns(triangle(true), work, length_, 0, team_);
    assign(x, k_, vectors_for<T>(length_), [&](Index i, Index j) LANEWISE_LAMBDA {
      return scale(x.load(i, j), reals<T>(unit(i)));
    });
    work.store(m_ >= n_ ? inverse : inverse.transposed());
  }

  /// For `width` columns from `start`, of the b from matrix `first` on laid side by side. Unless it
  /// `solves`, it only looks for entries that are not finite.
  HWY_INLINE void solve(Index first, Index start, Index width, bool solves,
                        std::int32_t* infos) const {
    const Index cols = operands_.b.cols;
    const Workspace<T> sides(width, length_);  // a column in each row
    const Scratch<Real> units(width);
    sides.rows().clear(width, vectors_for<T>(length_));
    for (Index j = 0; j < width;) {
      const Index left = (start + j) % cols;
      const Index piece = std::min(cols - left, width - j);
      sides.load(
          operands_.b.from(first + (start + j) / cols).block(0, left, m_, piece).transposed(), j);
      j += piece;
    }
    for (Index j = 0; j < width; ++j) {
      units[j] = 1 / scale_rows(sides.rows(j), 1, m_);
      if (std::isnan(units[j])) infos[(start + j) / cols] = 1;
    }
    if (!solves) return;
    const bool scales_equations = operands_.scales_equations();
    const Scratch<Real> again(scales_equations ? width : 0);
    for (Index j = 0; scales_equations && j < width; ++j) again[j] = scale_equations(sides.rows(j));

    const Workspace<T> x(n_, width);
    if (m_ >= n_) h_.apply(sides.rows(), width);
    x.load_transposed(sides, 0, 0, width, k_);
    solve_columns(triangle(m_ >= n_), x, width, 0, team_);
    for (Index j = 0; j < width; ++j) {
      for (Index i = 0; i < k_; ++i)
        sides.rows().set(j, i, m_ >= n_ ? T{0} : conjugate(x.scalars()(i, j)));
      const Real residual = m_ > n_ ? hn::GetLane(squares(sides.rows(j), 1, m_)) : 0;
      operands_.residuals.from(first + (start + j) / cols)((start + j) % cols, 0) =
          residual * units[j] * units[j];
    }
    if (m_ < n_) {
      h_.undo(sides.rows(), width);
      x.load_transposed(sides, 0, 0, width, n_);
      x.conjugate(width);
    }
    for (Index j = 0; j < width; ++j) {
      const Strided<T> column =
          operands_.x.from(first + (start + j) / cols).block(0, (start + j) % cols, n_, 1);
      for (Index i = 0; i < n_; ++i) {
        column(i, 0) = rescale(x.scalars()(i, j), scales_equations ? again[j] : unit(i), units[j]);
      }
    }
  }

  /// For one column of b, as a row. Returns what its solution is to be multiplied by.
  [[nodiscard]] HWY_INLINE Real scale_equations(Rows<T> side) const {
    for (Index i = 0; i < m_; ++i)
      side.set(0, i, side.scalars()(0, i) * (unit(i) / kReflectedSize<Real>));
    return kReflectedSize<Real> / scale_rows(side, 1, m_);
  }

  const LstsqOperands<T>& operands_;
  const Team& team_;
  Index m_, n_, k_, length_;
  RowReflectors<T> h_;
  Workspace<T> l_;
  Scratch<Real> units_;
};

}  // namespace

template <class T>
Doubtful fit_blocked(const LstsqOperands<T>& operands, Index count, const Team& team) {
  Doubtful doubtful;
  const Fitter<T> fitter(operands, team);
  const Index sharers = operands.a.batch_stride == 0 ? count : 1;
  for (Index first = 0; first < count; first += sharers) fitter.fit(first, sharers, doubtful);
  return doubtful;
}

LANEWISE_INSTANTIATE_FUNCTION(fit_blocked);

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
