// Least squares by QR, with a matrix in each lane. A wide matrix is factored by rows, as l qᵀ.
#include "backends/cpu/lanes/reflectors.h"
#include "backends/cpu/lanes/vjp.h"
#include "backends/cpu/ops/lstsq/lstsq.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

template <class T>
class Fitter {
  using Real = RealOf<T>;
  /// The columns of r⁻¹ that are found together.
  static constexpr int kStrip = 8;

 public:
  HWY_INLINE explicit Fitter(const LstsqOperands<T>& operands)
      : operands_(operands),
        m_(static_cast<int>(operands.a.rows)),
        n_(static_cast<int>(operands.a.cols)),
        k_(std::min(m_, n_)),
        length_(std::max(m_, n_)),
        cols_(static_cast<int>(operands.x.cols)),
        inverts_(operands.x && !operands.b && m_ >= n_),
        matrix_(m_, n_),
        sides_(inverts_ ? n_ : length_, cols_),
        strip_(k_, kStrip) {}

  HWY_NOINLINE void fit(Group group, Doubtful& doubtful) {
    if (group.first == 0 || operands_.a.batch_stride != 0) factor(group);
    Ints<T> info = info_;
    if (inverts_) {
      invert();
    } else if (operands_.x) {
      info = select_ints<T>(solve(group), info, ints<T>(1));
    }
    if (operands_.x) sides_.store(operands_.x, group);

    const Spilled<IntTag<T>> infos(info);
    for (int lane = 0; lane < group.count; ++lane) {
      operands_.report(group.first + lane, static_cast<std::int32_t>(infos[lane]), k_);
    }
    for_each_lane_in<T>(hn::AndNot(is_full_, equal<T>(info, ints<T>(0))), group,
                        [&](Index matrix) { doubtful.push_back(matrix); });
  }

 private:
  /// The lines along the longer side, as rows.
  [[nodiscard]] HWY_INLINE Grid<T> lines() const { return matrix_.grid().transposed(m_ >= n_); }
  [[nodiscard]] HWY_INLINE Diagonal<T> diagonal() const { return {false, reciprocals_.at}; }
  /// What line j was multiplied by.
  [[nodiscard]] HWY_INLINE Vec<T> unit(Index j) const {
    return units_[operands_.full_rank ? j : 0].re;
  }

  HWY_INLINE void factor(Group group) {
    matrix_.load(operands_.a, group);
    Mask<T> finite = is_zero(splat(T{0}));
    for (int j = 0; j < (operands_.full_rank ? k_ : 1); ++j) {
      const Scaling<Real> scaling =
          operands_.full_rank ? scale_block<T>(lines().from(j, 0), 1, length_, kReflectedSize<Real>)
                              : scale_block<T>(matrix_.tile(), m_, n_, kReflectedSize<Real>);
      finite = hn::And(finite, scaling.finite);
      units_[j] = {scaling.factor};
    }
    Pack<Real> beta[cutoffs::kLanes];
    factor_qr(lines(), k_, length_, tau_, beta);
    for (int i = 0; i < k_; ++i) reciprocals_.at[i] = reciprocal_of(from_real<T>(beta[i].re));
    const Ints<T> zero_at =
        operands_.full_rank ? first_zero_pivot(Tile<Real>{beta, 0}, k_) : ints<T>(0);
    info_ = select_ints<T>(finite, zero_at, ints<T>(1));
    is_full_ =
        operands_.full_rank ? finite : operands_.is_surely_full(squares(beta), inverse_squares());
  }

  [[nodiscard]] HWY_INLINE Vec<T> squares(const Pack<Real>* beta) const {
    const Grid<T> triangle = lines();
    Vec<T> total = reals<T>(0);
    for (int i = 0; i < k_; ++i) {
      Vec<T> in_row = real_product(beta[i], beta[i]);
      for (int j = 0; j < i; ++j) in_row = add_real_product(in_row, triangle(i, j), triangle(i, j));
      total = hn::Add(total, in_row);
    }
    return total;
  }

  /// Each strip of the inverse needs only the rows that are not zero.
  [[nodiscard]] HWY_INLINE Vec<T> inverse_squares() const {
    const Tile<T> x = strip_.tile();
    Vec<T> total = reals<T>(0);
    for (int first = 0; first < k_; first += kStrip) {
      const int width = std::min(kStrip, k_ - first);
      const int top = m_ >= n_ ? 0 : first;
      const int rows = m_ >= n_ ? first + width : k_ - first;
      assign(x, rows, width, [](Index, Index) LANEWISE_LAMBDA { return splat(T{0}); });
      for (int j = 0; j < width; ++j) x(first - top + j, j) = splat(T{1});
      substitute(matrix_.tile().from(top, top), rows, m_ >= n_ ? Triangle::upper : Triangle::lower,
                 diagonal().from(top), x, width);
      for (int i = 0; i < rows; ++i) {
        Vec<T> in_row = reals<T>(0);
        for (int j = 0; j < width; ++j) in_row = add_real_product(in_row, x(i, j), x(i, j));
        total = hn::Add(total, in_row);
      }
    }
    return total;
  }

  /// r⁻¹ qᴴ.
  HWY_INLINE void invert() const {
    const Tile<T> x = sides_.tile();
    reflect_back(lines(), tau_, n_, m_, sides_.grid(), n_, true);
    conjugate_in_place(x, n_, m_);
    substitute(matrix_.tile(), n_, Triangle::upper, diagonal(), x, m_);
    assign(x, n_, m_, [&](Index i, Index j) LANEWISE_LAMBDA { return scale(x(i, j), unit(i)); });
  }

  /// Returns the lanes whose b is finite.
  HWY_INLINE Mask<T> solve(Group group) {
    const Tile<T> x = sides_.tile();
    const Grid<T> columns = sides_.grid().transposed();
    operands_.b ? sides_.load(operands_.b, group) : set_identity(m_, x);
    Pack<Real> units[cutoffs::kLanes], residuals[cutoffs::kLanes];
    const Mask<T> finite = scale_columns(x, m_, cols_, kReflectedSize<Real>, units);
    const bool scales_equations = operands_.scales_equations();
    Pack<Real> again[cutoffs::kLanes];
    if (scales_equations) {
      assign(x, m_, cols_, [&](Index i, Index j) LANEWISE_LAMBDA {
        return scale(x(i, j), hn::Mul(unit(i), reals<T>(1 / kReflectedSize<Real>)));
      });
      scale_columns(x, m_, cols_, kReflectedSize<Real>, again);
    }
    if (m_ >= n_) {
      reflect_forward(lines(), tau_, n_, m_, run_for(n_), columns, cols_);
      substitute(matrix_.tile(), n_, Triangle::upper, diagonal(), x, cols_);
    } else {
      substitute(matrix_.tile(), m_, Triangle::lower, diagonal(), x, cols_);
      assign(x.from(m_, 0), n_ - m_, cols_,
             [](Index, Index) LANEWISE_LAMBDA { return splat(T{0}); });
      conjugate_in_place(x, m_, cols_);
      reflect_back(lines(), tau_, m_, n_, columns, cols_, false);
      conjugate_in_place(x, n_, cols_);
    }
    for (int j = 0; j < cols_; ++j) {
      Vec<T> squares = reals<T>(0);
      for (int i = n_; i < m_; ++i) squares = add_real_product(squares, x(i, j), x(i, j));
      residuals[j] = scale(scale(Pack<Real>{squares}, units[j].re), units[j].re);
    }
    if (operands_.residuals) store_tile(Tile<Real>{residuals, 1}, operands_.residuals, group);
    assign(x, n_, cols_, [&](Index i, Index j) LANEWISE_LAMBDA {
      const Vec<T> of_a =
          scales_equations ? hn::Mul(again[j].re, reals<T>(kReflectedSize<Real>)) : unit(i);
      return rescale(x(i, j), of_a, units[j].re);
    });
    return finite;
  }

  const LstsqOperands<T>& operands_;
  int m_, n_, k_, length_, cols_;
  bool inverts_;
  LaneMatrix<T> matrix_, sides_, strip_;
  Pack<T> tau_[cutoffs::kLanes];
  Pack<Real> units_[cutoffs::kLanes];
  Reciprocals<T> reciprocals_;
  Ints<T> info_;
  Mask<T> is_full_;
};

}  // namespace

template <class T>
Doubtful fit_in_lanes(const LstsqOperands<T>& operands, Index count) {
  Doubtful doubtful;
  Fitter<T> fitter(operands);
  for (const Group group : Groups<T>{count}) {
    fitter.fit(group, doubtful);
  }
  return doubtful;
}

LANEWISE_INSTANTIATE_FUNCTION(fit_in_lanes);

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
