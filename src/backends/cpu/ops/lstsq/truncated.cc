// Least squares at any rank: x = v s⁺ uᴴ b, on copies of the matrices that need it.
#include "backends/cpu/gemm/product.h"
#include "backends/cpu/ops/lstsq/lstsq.h"
#include "backends/cpu/ops/svd/svd.h"
#include "backends/cpu/simd/copy.h"
#include "small/scaling.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

/// Contiguous matrices in scratch.
template <class T>
class Copies {
 public:
  Copies(Index count, Index rows, Index cols)
      : data_(count * rows * cols), run_(Strided<T>::row_major(data_.data(), rows, cols, cols)) {}

  Strided<T> operator[](Index first) const { return run_.from(first); }
  [[nodiscard]] View first(Index count) const {
    return run_.rows * run_.cols == 0 ? View() : view(data_.data(), {count, run_.rows, run_.cols});
  }

 private:
  Scratch<T> data_;
  Strided<T> run_;
};

/// Copies one matrix, times the power of two that brings it near 1. Returns that.
template <class T>
HWY_INLINE RealOf<T> copy_normalised(const Strided<const T>& from, const Strided<T>& to) {
  RealOf<T> largest = 0;
  for (Index i = 0; i < from.rows; ++i) {
    for (Index j = 0; j < from.cols; ++j) {
      largest =
          std::max({largest, std::abs(std::real(from(i, j))), std::abs(std::imag(from(i, j)))});
    }
  }
  const RealOf<T> factor = hn::GetLane(scaling_for<RealOf<T>>(reals<T>(largest), 1));
  for (Index i = 0; i < from.rows; ++i) {
    for (Index j = 0; j < from.cols; ++j) to(i, j) = from.value(i, j) * factor;
  }
  return factor;
}

template <class T>
class Fitter {
  using Real = RealOf<T>;

 public:
  /// For up to `count` matrices at a time.
  Fitter(const LstsqOperands<T>& operands, Index count, const Team& team)
      : operands_(operands),
        team_(team),
        m_(operands.a.rows),
        n_(operands.a.cols),
        k_(std::min(m_, n_)),
        cols_(operands.x.cols),
        step_(operands.a.batch_stride == 0 ? 0 : 1),
        distinct_(step_ == 0 ? 1 : count),
        b_(count, m_, operands.b.cols),
        c_(count, k_, cols_),
        x_(count, n_, cols_),
        b_units_(count, operands.b.cols, 1) {}

  HWY_NOINLINE void fit(std::span<const Index> matrices, bool is_first) const {
    if (is_first || step_ != 0) decompose(matrices.first(step_ == 0 ? 1 : matrices.size()));
    if (operands_.x) solve(matrices);
    for (Index i = 0; i < std::ssize(matrices); ++i) {
      operands_.report(matrices[i], *infos_[i * step_].data, rank_of(i));
    }
  }

 private:
  [[nodiscard]] Index rank_of(Index i) const {
    const Real* s = s_[i * step_].data;
    return std::count_if(s, s + k_, [&](Real value) { return value > operands_.rtol * s[0]; });
  }

  /// The vectors, for a product with each b.
  [[nodiscard]] Strided<const T> for_each_b(const Copies<T>& vectors) const {
    Strided<T> run = vectors[0];
    run.batch_stride *= step_;
    return run;
  }

  HWY_INLINE void decompose(std::span<const Index> matrices) const {
    const Index count = std::ssize(matrices);
    for (Index i = 0; i < count; ++i)
      a_units_[i] = copy_normalised(operands_.a.from(matrices[i]), a_[i]);
    const SvdTask task{a_.first(count),  u_.first(count), s_.first(count),
                       vh_.first(count), false,           {infos_.first(count)}};
    svd_kernel(task)(task, {.count = count, .team = team_});
  }

  HWY_INLINE void solve(std::span<const Index> matrices) const {
    const Index count = std::ssize(matrices);
    const Strided<const T> u = for_each_b(u_);
    const Strided<const T> uh = u.transposed().conjugated_if(kIsComplex<T>);
    if (operands_.b) {
      for (Index i = 0; i < count; ++i) {
        for (Index j = 0; j < cols_; ++j) {
          b_units_[i](j, 0) = 1 / copy_normalised(operands_.b.from(matrices[i]).block(0, j, m_, 1),
                                                  b_[i].block(0, j, m_, 1));
        }
      }
      multiply(Product<T>{uh, b_[0], {}, c_[0], 1, count});
    } else {
      copy_matrices(uh, c_[0], count);
    }
    for (Index i = 0; i < count; ++i) c_[i].block(rank_of(i), 0, k_ - rank_of(i), cols_).fill(0);
    if (operands_.b) multiply(Product<T>{u, c_[0], b_[0], b_[0], -1, count});
    for (Index i = 0; i < count; ++i) {
      for (Index row = rank_of(i) - 1; row >= 0; --row) {
        for (T& entry : std::span(&c_[i](row, 0), cols_)) entry /= s_[i * step_](row, 0);
      }
    }
    multiply(Product<T>{
        for_each_b(vh_).transposed().conjugated_if(kIsComplex<T>), c_[0], {}, x_[0], 1, count});
    for (Index i = 0; i < count; ++i) store(i, matrices[i]);
  }

  HWY_INLINE void store(Index i, Index matrix) const {
    const Strided<T> x = operands_.x.from(matrix);
    for (Index j = 0; j < cols_; ++j) {
      const Real unit = operands_.b ? b_units_[i](j, 0) : 1;
      for (Index row = 0; row < n_; ++row)
        x(row, j) = rescale(x_[i](row, j), a_units_[i * step_], unit);
      if (!operands_.b) continue;
      double squares = 0;
      for (Index row = 0; row < m_; ++row) squares += std::norm(b_[i](row, j));
      operands_.residuals.from(matrix)(j, 0) = static_cast<Real>(squares) * unit * unit;
    }
  }

  const LstsqOperands<T>& operands_;
  const Team& team_;
  Index m_, n_, k_, cols_;
  Index step_, distinct_;  // 0 and 1 for a shared a
  Copies<T> b_, c_, x_;
  Copies<Real> b_units_;
  Copies<T> a_{distinct_, m_, n_}, u_{distinct_, m_, cols_ > 0 ? k_ : 0},
      vh_{distinct_, cols_ > 0 ? k_ : 0, n_};
  Copies<Real> s_{distinct_, k_, 1};
  Copies<std::int32_t> infos_{distinct_, 1, 1};
  Scratch<Real> a_units_{distinct_};
};

}  // namespace

template <class T>
void fit_by_svd(const LstsqOperands<T>& operands, std::span<const Index> matrices,
                const Team& team) {
  const Index braid = kSvdStrands * kLanes<T>;
  const Index longest = std::max({operands.a.rows, operands.a.cols, operands.b.cols});
  const Index other = std::max(std::min(operands.a.rows, operands.a.cols), operands.b.cols);
  const Index count =
      std::min<Index>(suits_lanes(longest, other, braid) ? braid : 1, std::ssize(matrices));
  const Fitter<T> fitter(operands, count, team);
  for (Index first = 0; first < std::ssize(matrices); first += count) {
    poll();
    fitter.fit(matrices.subspan(first, std::min(count, std::ssize(matrices) - first)), first == 0);
  }
}

LANEWISE_INSTANTIATE_FUNCTION(fit_by_svd);

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
