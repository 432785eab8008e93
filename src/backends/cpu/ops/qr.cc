// Householder's QR. Each column is scaled by itself, so that a small one keeps its digits.
#include "backends/cpu/blocked/factor.h"
#include "backends/cpu/blocked/lq.h"
#include "backends/cpu/lanes/doubtful_signs.h"
#include "backends/cpu/lanes/rounding.h"
#include "lanewise/orthogonal_tasks.h"
#include "small/signs.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

using Signs = QrTask::Signs;

/// `vectors` is the width of q, or n where the order is fixed.
template <class T, class Size>
HWY_NOINLINE void factor_tiles(const QrTask& task, const Chunk& chunk, Size m, Size n,
                               Size vectors) {
  using Real = RealOf<T>;
  const auto a = chunk.of<T>(task.a);
  const auto q = chunk.of<T>(task.q);
  const auto r = chunk.of<T>(task.r);
  const Size k = std::min(m, n);
  LaneMatrix<T, Size, Size> matrix(m, n), orthonormal(m, vectors);
  const Scratch<Pack<Real>> units(n);
  for (const Group group : Groups<T>{chunk.count}) {
    const Tile<T> tile = matrix.tile();
    const Grid<T> columns = matrix.grid().transposed();
    matrix.load(a, group);
    Mask<T> failed = hn::Not(scale_columns(tile, m, n, kReflectedSize<Real>, units.data()));
    Pack<T> tau[kBound<Size>];
    Pack<Real> beta[kBound<Size>], signs[kBound<Size>];
    factor_qr(columns, n, m, tau, beta);
    repeat(k, [&](int i) LANEWISE_LAMBDA {
      signs[i] = {task.signs == Signs::nonnegative ? sign_of<T>(beta[i].re) : reals<T>(1)};
    });
    if (task.signs == Signs::lapack_or_nan) {
      const auto column = [&](Index j, Index i) LANEWISE_LAMBDA {
        return i == j ? add(tile(j, j), from_real<T>(beta[j].re)) : tile(i, j);
      };
      const auto diagonal = [&](Index j) LANEWISE_LAMBDA { return beta[j].re; };
      failed = hn::Or(failed, has_doubtful_signs<T>(m, k, column, diagonal));
    }

    const Pack<T> zero = splat(T{0});  // which as an addend leaves no -0
    if (q) {
      reflect_back(columns, tau, k, m, orthonormal.grid().transposed(), vectors, true);
      const Tile<T> x = orthonormal.tile();
      assign(x, m, k, [&](Index i, Index j) LANEWISE_LAMBDA {
        return add_scaled(zero, x(i, j), signs[j].re);
      });
      orthonormal.store(q, group);
    }
    repeat(k, [&](int i) LANEWISE_LAMBDA {
      for (int j = 0; j < i; ++j) tile(i, j) = zero;
      tile(i, i) = from_real<T>(beta[i].re);
      for (int j = i; j < n; ++j)
        tile(i, j) = add_scaled(zero, tile(i, j), hn::Mul(signs[i].re, units[j].re));
    });
    if (!kIsFixed<Size>)
      assign(tile.from(k, 0), r.rows - k, n, [&](Index, Index) LANEWISE_LAMBDA { return zero; });
    matrix.store(r, group);
    fill_lanes(failed, group, r, not_a_number<T>());
    fill_lanes(failed, group, q, not_a_number<T>());
  }
}

/// Calls body(T{}, m, n), with the order fixed for a real square up to kTimes the usual bound.
template <int kTimes, class Body>
void with_type_and_shape(const ConstView& a, Body body) {
  with_compute_type(a.dtype(), [&]<class T>(T) {
    constexpr int kMost = kIsComplex<T> ? 0 : kTimes * kUnrolledOrder<T>;
    if (a.rows() == a.cols() && with_fixed<2, kMost>(a.rows(), [&](auto n) { body(T{}, n, n); }))
      return;
    body(T{}, static_cast<int>(a.rows()), static_cast<int>(a.cols()));
  });
}

void in_lanes(const QrTask& task, const Chunk& chunk) {
  with_type_and_shape<2>(task.a, [&]<class T, class Size>(T, Size m, Size n) {
    Size vectors = n;
    if constexpr (!kIsFixed<Size>) vectors = task.q ? static_cast<int>(task.q.cols()) : 0;
    factor_tiles<T>(task, chunk, m, n, vectors);
  });
}

/// Whether reflector j only changes the sign of a real entry, which LAPACK would leave as it is.
template <class T>
bool only_negates(const RowReflectors<T>& h, Index j) {
  for (Index i = j + 1; i < h.length(); ++i) {
    if (h.workspace().scalars()(j, i) != T{0}) return false;
  }
  return h.tau(j) != T{0} && std::imag(h.tau(j)) == 0;
}

/// With aᵀ = l hᴴ, q is conj(h) and r is lᵀ.
template <class T>
HWY_NOINLINE void blocked(const QrTask& task, const Chunk& chunk) {
  using Real = RealOf<T>;
  const Index m = task.a.rows();
  const Index n = task.a.cols();
  const Index k = std::min(m, n);
  const Index vectors = task.q ? task.q.cols() : 0;
  const RowReflectors<T> h(n, m, chunk.team);
  const Workspace<T> l(n, k);
  const Workspace<T> transposed_q(vectors, m);
  const Workspace<Real> signs(1, k);
  const Scratch<Real> units(n);
  const Pack<T> zero = splat(T{0});
  signs.clear_padding(k);
  for (Index matrix = 0; matrix < chunk.count; ++matrix) {
    const auto q = chunk.of<T>(task.q).from(matrix);
    const auto r = chunk.of<T>(task.r).from(matrix);
    load_whole(chunk.of<T>(task.a).from(matrix).transposed(), h.workspace());
    for (Index j = 0; j < n; ++j) units[j] = 1 / scale_rows(h.workspace().rows(j), 1, m);
    bool failed = std::any_of(units.data(), units.data() + n, [](Real x) { return std::isnan(x); });
    if (!failed) h.factor(l);
    if (!failed && task.signs == Signs::lapack_or_nan) {
      const auto beta = [&](Index j) LANEWISE_LAMBDA { return l.scalars().load(j, j).re; };
      // A reflector is its column less beta, divided by the first entry of that.
      const auto column = [&](Index j, Index i) LANEWISE_LAMBDA {
        if (i < j) return l.scalars().load(j, i);
        const Pack<T> head = scale(splat(-conjugate(h.tau(j))), beta(j));
        return i == j ? add(head, from_real<T>(beta(j)))
                      : mul(head, h.workspace().scalars().load(j, i));
      };
      failed = any<T>(has_doubtful_signs<T>(m, k, column, beta));
    }
    if (failed) {
      q.fill(not_a_number<T>());
      r.fill(not_a_number<T>());
      continue;
    }
    for (Index i = 0; i < k; ++i) {
      const bool turns =
          task.signs == Signs::nonnegative ? std::real(l.scalars()(i, i)) < 0 : only_negates(h, i);
      signs.rows().set(0, i, turns ? -1 : 1);
    }
    assign(l.rows(), n, vectors_for<T>(k), [&](Index i, Index j) LANEWISE_LAMBDA {
      return add_scaled(zero, l.rows().load(i, j),
                        hn::Mul(signs.rows().load(0, j).re, reals<T>(units[i])));
    });
    l.store(r.block(0, 0, k, n).transposed());
    r.block(k, 0, r.rows - k, n).fill(0);
    if (!q) continue;
    const Rows<T> rows = transposed_q.rows();
    h.undo(rows, vectors, true);
    assign(rows, k, vectors_for<T>(m), [&](Index i, Index j) LANEWISE_LAMBDA {
      return add_scaled(zero, rows.load(i, j), signs.scalars().load(0, i).re);
    });
    transposed_q.store(q.transposed());
  }
}

void run(const QrTask& task, const Context& context) {
  const ConstView& a = task.a;
  const Index count = element_count(a.batch_shape());
  const Index vectors = task.q ? task.q.cols() : 0;
  const auto k = static_cast<double>(std::min(a.rows(), a.cols()));
  const double entries = area(a) + static_cast<double>(a.rows() * vectors);
  const bool has_lanes = suits_lanes(a.rows(), std::max(a.cols(), vectors), count);
  const Cost cost{
      .dtype = a.dtype(),
      .multiply_adds = entries * k,
      .elements = entries + area(task.r),
      .in_lanes = has_lanes,
      .divisible = !has_lanes && entries * k > cutoffs::kTeamWork * (count > 1 ? 100 : 1)};
  with_compute_type(a.dtype(), [&]<class T>(T) {
    run_chunks(has_lanes ? in_lanes : blocked<T>, task, cost, context);
  });
}

/// The largest order at which the backward kernel beats the rule.
constexpr Index kLargestBackward = 48;

/// gaᴴ = r⁻¹ (gqᴴ - h qᴴ), where the Hermitian h has the upper triangle of qᴴ gq - gr rᴴ.
template <class T, class Size>
HWY_NOINLINE void backward(const QrVjpTask& task, const Chunk& chunk, Size m, Size n) {
  const auto given_q = chunk.of<T>(task.q), given_r = chunk.of<T>(task.r);
  const auto given_gq = chunk.of<T>(task.gq), given_gr = chunk.of<T>(task.gr);
  const auto ga = chunk.of<T>(task.ga);
  LaneMatrix<T, Size, Size> tall(m, n), qh(n, m), solved(n, m), r(n, n), gr(n, n), middle(n, n);
  for (const Group group : Groups<T>{chunk.count}) {
    const Tile<T> h = middle.tile();
    const Pack<T> zero = splat(T{0});
    tall.load(given_q, group);
    set_adjoint(qh.tile(), tall.tile(), n, m);
    r.load(given_r, group);
    given_gq ? tall.load(given_gq, group)
             : assign(tall.tile(), m, n, [&](Index, Index) LANEWISE_LAMBDA { return zero; });
    Mask<T> masked = zero_lanes(tall.tile(), m, n);
    if (given_gr) {
      gr.load(given_gr, group);
      masked = hn::And(masked, zero_lanes(gr.tile(), n, n));
      assign(gr.tile(), n, n, [&](Index i, Index j) LANEWISE_LAMBDA {
        return j < i ? zero : scale(gr.tile()(i, j), reals<T>(-1));
      });
      set_adjoint(solved.tile(), r.tile(), n, n);
      subtract_upper_product(h, gr.tile(), solved.tile(), n, n, true);
    }
    if (given_gq) subtract_upper_product(h, qh.tile(), tall.tile(), n, m, !given_gr);
    repeat(n, [&](int i) LANEWISE_LAMBDA {
      h(i, i) = from_real<T>(hn::Neg(h(i, i).re));
      for (int j = i + 1; j < n; ++j) h(j, i) = conj(h(i, j) = scale(h(i, j), reals<T>(-1)));
    });
    set_adjoint(solved.tile(), tall.tile(), n, m);
    subtract_product(solved.tile(), h, qh.tile(), n, m, n);

    Reciprocals<T, Size> reciprocals;
    reciprocals.compute(r.tile(), n);
    // In a real square, the last row is its pivot times that row of grᵀ qᵀ, but for rounding.
    const int divisors = !kIsComplex<T> && m == n ? n - 1 : n;
    if (divisors < n) {
      reciprocals.at[n - 1] = {reals<T>(1), splat(T{1})};
      repeat(n, [&](int j) LANEWISE_LAMBDA {
        Pack<T> sum = zero;
        for (int i = 0; given_gr && i < n; ++i)
          sum = sub_product(sum, gr.tile()(i, n - 1), qh.tile()(i, j));
        solved.tile()(n - 1, j) = sum;
      });
    }
    substitute(r.tile(), n, Triangle::upper, {false, reciprocals.at}, solved.tile(), m);
    set_adjoint(tall.tile(), solved.tile(), m, n);
    tall.store(ga, group);
    for_each_lane_in<T>(may_be_dependent(r.tile(), n, divisors), group, [&](Index i) {
      if (is_dependent(Entries(given_r, i), Entries(given_q, i), divisors))
        ga.from(i).fill(not_a_number<T>());
    });
    fill_lanes(masked, group, ga, T{0});
  }
}

bool run_backward(const QrVjpTask& task, const Context& context) {
  const auto kernel = [](const QrVjpTask& part, const Chunk& chunk) {
    with_type_and_shape<1>(part.ga,
                           [&]<class T>(T, auto m, auto n) { backward<T>(part, chunk, m, n); });
  };
  return try_backward<QrVjpTask>(kernel, task, kLargestBackward, 3 * product_work(task.q, task.r),
                                 context);
}

}  // namespace

void add_qr(KernelTable& table) {
  table.add(run);
  table.add(run_backward);
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
