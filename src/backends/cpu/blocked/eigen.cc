// Checks and scales a matrix, solves it by way of a tridiagonal one or LAPACK, and fixes the signs.
#include "backends/cpu/blocked/eigen.h"

#include "backends/cpu/blocked/tridiagonal.h"
#include "backends/cpu/vendor.h"
#include "small/signs.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

template <class T>
class Eigensolver {
  using Real = RealOf<T>;
  using Limits = std::numeric_limits<Real>;

 public:
  Eigensolver(Index n, bool with_vectors, const Team& team)
      : n_(n),
        side_(round_up(n, kReducedRows)),
        with_vectors_(with_vectors),
        team_(team),
        a_(side_, side_),
        v_(with_vectors ? n : 0, n),
        d_(n) {}

  /// False, with nothing written, if the matrix fails.
  bool solve(const Strided<const T>& a, const Strided<Real>& w, const Strided<T>& v) const {
    const auto [largest, is_diagonal] = load(a);
    if (largest == Limits::infinity()) return false;
    // A diagonal matrix stays exact: it is neither scaled nor shown to LAPACK.
    const Real factor = is_diagonal ? 1 : safe_factor(largest);
    if (factor != 1) scale_by(factor);
    const bool for_lapack = !is_diagonal && vendor_eigh_pays(n_, team_);
    if (!(for_lapack && solve_with_lapack()) && !solve_as_tridiagonal()) return false;

    for (Index i = 0; i < n_; ++i) w(i, 0) = d_[i] / factor;
    if (with_vectors_) {
      for (Index j = 0; j < vectors_for<T>(n_); ++j) {
        fix_sign<T>(v_.rows().from(0, j), static_cast<int>(n_));
      }
      v_.store(v);
    }
    return true;
  }

 private:
  struct Survey {
    Real largest;  ///< as `binade` gives it
    bool is_diagonal;
  };

  /// Lays the matrix out as `reduce_to_tridiagonal` takes it.
  [[nodiscard]] Survey load(const Strided<const T>& a) const {
    a_.load(a);
    const Rows<T> rows = a_.rows();
    Vec<T> largest = reals<T>(0);
    Mask<T> zeros = is_zero(splat(T{0}));
    for (Index i = 0; i < n_; ++i) {
      d_[i] = std::real(a(i, i));
      largest = hn::Max(largest, binade(splat(d_[i])));
      for (Index j = 0; j < vectors_for<T>(side_); ++j) {
        const Pack<T> x = before_column(i, j, rows.load(i, j));
        largest = hn::Max(largest, binade(x));
        zeros = hn::And(zeros, is_zero(x));
        rows.store(i, j, x);
      }
    }
    rows.from(n_, 0).clear(side_ - n_, vectors_for<T>(side_));
    return {hn::GetLane(hn::MaxOfLanes(Tag<T>(), largest)), hn::AllTrue(Tag<T>(), zeros)};
  }

  /// The power of two nearest to 1 that takes `largest` far from overflow and underflow.
  static Real safe_factor(Real largest) {
    constexpr int kSafe = Limits::max_exponent * 3 / 8;
    const int exponent = std::ilogb(std::max(largest, Limits::min()));
    return std::scalbn(Real{1}, std::clamp(exponent, -kSafe, kSafe) - exponent);
  }

  void scale_by(Real factor) const {
    const Rows<T> rows = a_.rows();
    for (Index i = 0; i < n_; ++i) {
      d_[i] *= factor;
      for (Index j = 0; j < vectors_for<T>(i); ++j) {
        rows.store(i, j, scale(rows.load(i, j), reals<T>(factor)));
      }
    }
  }

  [[nodiscard]] bool solve_as_tridiagonal() const {
    const Scratch<Real> e(n_);
    const Scratch<T> taus(n_);
    reduce_to_tridiagonal(a_, n_, d_, e.data(), taus.data());
    if (!with_vectors_) return solve_tridiagonal(d_, e.data(), n_, {}, team_);
    v_.rows().clear(n_, vectors_for<T>(n_));
    if (!solve_tridiagonal(d_, e.data(), n_, v_.plane(0, 0, 0, n_, n_), team_)) return false;
    undo_reduction(a_, n_, taus.data(), v_.rows(), team_);
    return true;
  }

  /// Changes nothing if LAPACK fails.
  [[nodiscard]] bool solve_with_lapack() const {
    const Scratch<T> copy(vendor_room(n_, n_));
    const Scratch<Real> w(n_);
    const Strided<T> columns = Strided<T>::row_major(copy.data(), n_, n_, n_).transposed();
    a_.store(columns);
    for (Index i = 0; i < n_; ++i) columns(i, i) = d_[i];
    if (!vendor_eigh(dtype_of<T>, copy.data(), n_, w.data(), with_vectors_)) return false;
    std::copy_n(w.data(), n_, d_.data());
    if (with_vectors_) {
      v_.clear_padding(n_);
      v_.load(columns);
    }
    return true;
  }

  Index n_, side_;
  bool with_vectors_;
  const Team& team_;
  Workspace<T> a_, v_;
  Padded<Real> d_;
};

template <class T>
HWY_NOINLINE void eigh_chunk(const EighTask& task, const Chunk& chunk) {
  const auto a = chunk.of<T>(task.a);
  const auto w = chunk.of<RealOf<T>>(task.w);
  const auto v = chunk.of<T>(task.v);
  const Reporter reporter(task.status, chunk);
  const Eigensolver<T> solver(a.rows, static_cast<bool>(v), chunk.team);
  for (Index matrix = 0; matrix < chunk.count; ++matrix) {
    const bool solved = solver.solve(a.from(matrix), w.from(matrix), v.from(matrix));
    reporter.report(matrix, solved ? 0 : 1, w);
    if (!solved) v.from(matrix).fill(not_a_number<T>());
  }
}

}  // namespace

void blocked_eigh(const EighTask& task, const Chunk& chunk) {
  with_compute_type(task.a.dtype(), [&]<class T>(T) { eigh_chunk<T>(task, chunk); });
}

Cost blocked_eigh_cost(const EighTask& task) {
  // A team shares only our products, so it is better spent on a batch, unless LAPACK takes over.
  const Index n = task.a.rows();
  const bool is_alone = element_count(task.w.batch_shape()) == 1;
  return {.dtype = task.a.dtype(),
          .multiply_adds = (task.v ? 4 : 2) * product_work(task.a, task.a),
          .elements = (task.v ? 2 : 1) * area(task.a),
          .divisible = n >= (is_alone ? cutoffs::kTeamEigh : cutoffs::kVendorEigh)};
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
