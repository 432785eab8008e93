// The derivative of the Hermitian eigensolver, with a matrix in each lane.
#include "backends/cpu/lanes/rounding.h"
#include "backends/cpu/ops/eigh/eigh.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

/// The largest order at which this kernel beats the rule.
constexpr Index kLargestInLanes = 48;

/// From m = -vᴴ g to the Hermitian part of its GapTask. Returns the lanes in which a gradient may
/// tell tied values apart.
template <class T, class Size, class Real = RealOf<T>>
HWY_INLINE Mask<T> divide_by_gaps(Tile<T> m, Tile<T> g, Tile<Real> w, Tile<Real> gw, Size n) {
  const Vec<T> widest = widest_tie(w, n);
  Mask<T> doubtful = hn::FirstN(Tag<T>(), 0);
  repeat(n, [&](int i) LANEWISE_LAMBDA {
    for (int j = 0; j < i; ++j) {
      const Vec<T> gap = hn::Sub(w(i, 0).re, w(j, 0).re);
      Pack<T> entry = sub_scaled(scale(m(i, j), reals<T>(0.5)), conj(m(j, i)), reals<T>(0.5));
      entry.re = hn::Div(entry.re, gap);
      if constexpr (kIsComplex<T>) entry.im = hn::Div(entry.im, gap);
      if (const Mask<T> tied = hn::Le(gap, widest); HWY_UNLIKELY(any<T>(tied))) {
        const Mask<T> unused =
            hn::And(zero_lanes(g.from(0, i), n, 1), zero_lanes(g.from(0, j), n, 1));
        const Mask<T> idle = hn::And(unused, hn::Eq(gw(i, 0).re, gw(j, 0).re));
        doubtful = hn::Or(doubtful, hn::AndNot(idle, tied));
        entry = select(hn::Eq(gap, reals<T>(0)), splat(T{0}), entry);
      }
      m(i, j) = entry;
      m(j, i) = conj(entry);
    }
    m(i, i) = from_real<T>(gw(i, 0).re);
  });
  return doubtful;
}

template <class T, class Size>
HWY_NOINLINE void backward_chunk(const EighVjpTask& task, const Chunk& chunk, Size n) {
  using Real = RealOf<T>;
  using One = std::conditional_t<kIsFixed<Size>, Fixed<1>, int>;
  const auto ga = chunk.of<T>(task.ga);
  const auto given_gv = chunk.of<T>(task.gv);
  const auto given_gw = chunk.of<Real>(task.gw);
  const auto given_v = chunk.of<T>(task.v);
  const auto given_w = chunk.of<Real>(task.w);
  const One one = Fixed<1>();
  LaneMatrix<Real, Size, One> w(n, one);
  LaneMatrix<Real, Size, One> gw(n, one);
  LaneMatrix<T, Size, Size> v(n, n);
  LaneMatrix<T, Size, Size> adjoint(n, n);
  LaneMatrix<T, Size, Size> g(n, n);
  LaneMatrix<T, Size, Size> m(n, n);
  for (const Group group : Groups<T>{chunk.count}) {
    w.load(given_w, group);
    v.load(given_v, group);
    if (given_gw) gw.load(given_gw, group);
    if (given_gv) g.load(given_gv, group);
    repeat(n, [&](int i) LANEWISE_LAMBDA {
      if (!given_gw) gw.tile()(i, 0) = splat(Real{0});
      repeat(n, [&](int j) LANEWISE_LAMBDA {
        adjoint.tile()(i, j) = conj(v.tile()(j, i));
        if (!given_gv) g.tile()(i, j) = m.tile()(i, j) = splat(T{0});
      });
    });
    const Mask<T> masked = hn::And(zero_lanes(g.tile(), n, n), zero_lanes(gw.tile(), n, one));
    if (given_gv) {
      if constexpr (kIsComplex<T>) {
        for (int j = 0; j < n; ++j)
          remove_phase(splat(T{0}), v.tile().from(0, j), g.tile().from(0, j), n);
      }
      subtract_product(m.tile(), adjoint.tile(), g.tile(), n, n, n, true);
    }
    const Mask<T> doubtful = divide_by_gaps(m.tile(), g.tile(), w.tile(), gw.tile(), n);
    subtract_product(g.tile(), v.tile(), m.tile(), n, n, n, true);
    subtract_product(m.tile(), g.tile(), adjoint.tile(), n, n, n, true);
    take_hermitian_part(m.tile(), n);
    m.store(ga, group);
    for_each_lane_in<T>(doubtful, group, [&](Index i) {
      const Decomposition<T> pairs{Entries(given_w, i), Entries(given_gw, i), Entries(given_v, i),
                                   Entries(given_gv, i)};
      if (!pairs.has_gradient(Modes::eigen)) ga.from(i).fill(not_a_number<T>());
    });
    fill_lanes(masked, group, ga, T{0});
  }
}

void compute(const EighVjpTask& task, const Chunk& chunk) {
  with_type_and_real_order(task.v.dtype(), task.v.rows(),
                           [&]<class T>(T, auto n) { backward_chunk<T>(task, chunk, n); });
}

}  // namespace

bool try_eigh_backward(const EighVjpTask& task, const Context& context) {
  return try_backward(compute, task, kLargestInLanes, 3 * product_work(task.v, task.v), context);
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
