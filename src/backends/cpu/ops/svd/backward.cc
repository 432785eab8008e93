// The derivative of the SVD of a square matrix, with one in each lane.
#include "backends/cpu/lanes/rounding.h"
#include "backends/cpu/ops/svd/svd.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

/// The largest order at which this kernel beats the rule.
constexpr Index kLargestInLanes = 48;

/// ga = u p vh. The diagonal of p is gs, its Hermitian part comes from uᴴ gu + vᴴ gv over the gaps
/// between the values, and its skew part from their difference over the sums.
template <class T>
class Backward {
  using Real = RealOf<T>;

 public:
  HWY_INLINE Backward(const SvdVjpTask& task, const Chunk& chunk)
      : task_(task), chunk_(chunk), n_(static_cast<int>(task.u.rows())) {}

  HWY_NOINLINE void run(Group group) {
    const int n = n_;
    u_.load(chunk_.of<T>(task_.u), group);
    s_.load(chunk_.of<Real>(task_.s), group);
    vh_.load(chunk_.of<T>(task_.vh), group);
    const Mask<T> masked = hn::And(
        hn::And(load_or_clear(gu_, task_.gu, n, group), load_or_clear(gvh_, task_.gvh, n, group)),
        load_or_clear(gs_, task_.gs, 1, group));
    if constexpr (kIsComplex<T>) {
      // In the rows of vh the phases have the other sign.
      for (int j = 0; j < n; ++j) {
        Pack<T> along = splat(T{0});
        for (int i = 0; i < n; ++i)
          along = add_conj_product(along, gu_.tile()(i, j), u_.tile()(i, j));
        remove_phase(along, vh_.grid().transposed().from(0, j), gvh_.grid().transposed().from(0, j),
                     n);
      }
    }
    const Tile<T> adjoint = adjoint_.tile();
    if (task_.gu) set_adjoint(adjoint, u_.tile(), n, n);
    subtract_product(left_.tile(), adjoint, gu_.tile(), n, n, task_.gu ? n : 0, true);
    const bool has_right = task_.gvh || kIsComplex<T>;
    if (has_right) set_adjoint(adjoint, gvh_.tile(), n, n);
    subtract_product(right_.tile(), vh_.tile(), adjoint, n, n, has_right ? n : 0, true);
    const Mask<T> doubtful = divide_by_values();
    subtract_product(right_.tile(), u_.tile(), left_.tile(), n, n, n, true);
    subtract_product(left_.tile(), right_.tile(), vh_.tile(), n, n, n, true);
    const auto ga = chunk_.of<T>(task_.ga);
    left_.store(ga, group);
    for_each_lane_in<T>(hn::AndNot(masked, doubtful), group, [&](Index matrix) {
      if (!has_gradient(matrix)) ga.from(matrix).fill(not_a_number<T>());
    });
    fill_lanes(masked, group, ga, T{0});
  }

 private:
  /// Returns the lanes that are zero.
  template <class Element>
  HWY_INLINE Mask<T> load_or_clear(LaneMatrix<Element>& g, const ConstView& given, int cols,
                                   Group group) const {
    if (given) {
      g.load(chunk_.of<Element>(given), group);
    } else {
      assign(g.tile(), n_, cols, [](Index, Index) LANEWISE_LAMBDA { return splat(Element{0}); });
    }
    return zero_lanes(g.tile(), n_, cols);
  }

  [[nodiscard]] HWY_INLINE Mask<T> is_unused(int i) const {
    return hn::And(zero_lanes(gu_.tile().from(0, i), n_, 1),
                   zero_lanes(gvh_.tile().from(i, 0), 1, n_));
  }

  [[nodiscard]] bool has_gradient(Index matrix) const {
    const auto values = [&](const ConstView& x) { return Entries(chunk_.of<Real>(x), matrix); };
    const auto columns = [&](const ConstView& x) { return Entries(chunk_.of<T>(x), matrix); };
    const auto rows = [&](const ConstView& x) {
      return Entries(chunk_.of<T>(x).transposed(), matrix);
    };
    const Decomposition<T> factors{values(task_.s), values(task_.gs), rows(task_.vh),
                                   rows(task_.gvh), columns(task_.u), columns(task_.gu)};
    return factors.has_gradient(kIsComplex<T> ? Modes::singular : Modes::signed_singular);
  }

  /// Zero where y is. If x is not, `has_gradient` finds that there is none.
  HWY_INLINE static Pack<T> over(Pack<T> x, Vec<T> y) {
    y = hn::IfThenElse(hn::Eq(y, reals<T>(0)), reals<T>(std::numeric_limits<Real>::infinity()), y);
    x.re = hn::Div(x.re, y);
    if constexpr (kIsComplex<T>) x.im = hn::Div(x.im, y);
    return x;
  }

  /// From -uᴴ gu on the left and -vᴴ gv on the right, to p on the left. Returns the lanes in
  /// which a gradient may tell tied values apart, or a value from zero.
  [[nodiscard]] HWY_INLINE Mask<T> divide_by_values() const {
    const Tile<T> p = left_.tile();
    const Tile<T> right = right_.tile();
    const Tile<Real> s = s_.tile();
    const Tile<Real> gs = gs_.tile();
    const Vec<T> half = reals<T>(0.5);
    const Vec<T> one = reals<T>(1);
    const Vec<T> widest = widest_tie(s, n_);
    Mask<T> doubtful = hn::FirstN(Tag<T>(), 0);
    for (int i = 0; i < n_; ++i) {
      for (int j = 0; j <= i; ++j) {
        const Pack<T> of_u = sub_scaled(scale(conj(p(j, i)), half), p(i, j), half);
        const Pack<T> of_v = sub_scaled(scale(conj(right(j, i)), half), right(i, j), half);
        const Vec<T> mean = hn::MulAdd(s(i, 0).re, half, hn::Mul(s(j, 0).re, half));
        // The phase of v is fixed, so on the diagonal u alone turns.
        const Pack<T> turn = i == j ? of_u : scale(sub_scaled(of_u, of_v, one), half);
        const Pack<T> skew = over(turn, mean);
        if (i != j || kIsComplex<T>) doubtful = hn::Or(doubtful, hn::Le(hn::Abs(mean), widest));
        const Vec<T> gap = hn::Sub(s(j, 0).re, s(i, 0).re);
        const Pack<T> hermitian = i == j ? from_real<T>(gs(i, 0).re) : over(add(of_u, of_v), gap);
        if (const Mask<T> tied = hn::Le(gap, widest); HWY_UNLIKELY(i != j && any<T>(tied))) {
          const Mask<T> idle =
              hn::And(hn::And(is_unused(i), is_unused(j)), hn::Eq(gs(i, 0).re, gs(j, 0).re));
          doubtful = hn::Or(doubtful, hn::AndNot(idle, tied));
        }
        p(j, i) = conj(sub_scaled(hermitian, skew, one));
        p(i, j) = add(hermitian, skew);
      }
    }
    return doubtful;
  }

  const SvdVjpTask& task_;
  const Chunk& chunk_;
  int n_;
  LaneMatrix<T> u_{n_, n_}, vh_{n_, n_}, gu_{n_, n_}, gvh_{n_, n_}, left_{n_, n_}, right_{n_, n_},
      adjoint_{n_, n_};
  LaneMatrix<Real> s_{n_, 1}, gs_{n_, 1};
};

template <class T>
HWY_NOINLINE void backward_chunk(const SvdVjpTask& task, const Chunk& chunk) {
  Backward<T> backward(task, chunk);
  for (const Group group : Groups<T>{chunk.count}) {
    backward.run(group);
  }
}

void compute(const SvdVjpTask& task, const Chunk& chunk) {
  with_compute_type(task.u.dtype(), [&]<class T>(T) { backward_chunk<T>(task, chunk); });
}

}  // namespace

bool try_svd_backward(const SvdVjpTask& task, const Context& context) {
  return try_backward(compute, task, kLargestInLanes, 4 * product_work(task.u, task.vh), context);
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
