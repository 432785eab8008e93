// The tasks that judge what is equal, zero or infinite but for the limits of a type.
#include "backends/dependence.h"
#include "backends/host_number.h"
#include "backends/overflow.h"
#include "backends/reference/reference.h"
#include "backends/ties.h"
#include "core/batch.h"
#include "lanewise/orthogonal_tasks.h"

namespace lanewise::reference {
namespace {

/// One matrix of a stack, in place. See backends/number.h.
template <class T>
struct Entries {
  Entries(const ConstView& operand, Index position)
      : stack(operand),
        first(operand ? matrix_offset(operand, position) : 0),
        rows(operand ? operand.rows() : 0) {}

  explicit operator bool() const { return static_cast<bool>(stack); }
  auto operator()(Index i, Index j) const { return widened(read_element<T>(stack, offset(i, j))); }
  void set(Index i, Index j, Number z) const {
    write_element(writable(stack), offset(i, j), narrowed<T>(z));
  }
  [[nodiscard]] Index offset(Index i, Index j) const {
    return first + i * stack.row_stride() + j * stack.col_stride();
  }

  ConstView stack;
  Index first, rows;
};

template <class T>
using Reals = Entries<RealOf<T>>;

template <class T>
void divide_by_gaps(T /*type*/, const GapTask& task, Index at) {
  const Entries<T> x(task.x, at);
  const Ties<RealOf<T>, Reals<T>> ties{
      {task.w, at}, {task.slack, at}, {task.diagonal, at}, task.modes, task.precision};
  Dense<T> to(task.x, at);
  to.for_each([&](Index i, Index j, T& value) {
    const auto gap = static_cast<RealOf<T>>(ties.w(j, 0) - ties.w(i, 0));
    value = ties.is_undefined(i, j, [&](Index k) { return largest_entry(x, k); })
                ? not_a_number<T>()
            : gap != 0         ? value / gap
            : i == j && ties.g ? narrowed<T>(ties.g(i, 0))
                               : T{0};
  });
  to.store(task.to, at);
}

}  // namespace

void add_rounding(KernelTable& table) {
  add_kernel<GapTask>(
      table, [](auto type, const GapTask& task, Index at) { divide_by_gaps(type, task, at); });

  add_kernel<QuotientTask>(table, []<class T>(T, const QuotientTask& task, Index at) {
    const Entries<T> x(task.x, at);
    const Reals<T> y(task.y, at), flushed(task.flushed, at);
    Dense<T> to(task.x, at);
    to.for_each([&](Index i, Index j, T& value) {
      if (y(i, j) != 0) value /= static_cast<RealOf<T>>(y(i, j));
      if (is_quotient_undefined<RealOf<T>>(x, y, flushed, i, j, to.cols()))
        value = not_a_number<T>();
    });
    to.store(task.to, at);
  });

  add_kernel<SlackTask>(table, [](auto, const SlackTask& task, Index at) {
    with_compute_type(task.v.dtype(), [&]<class T>(T) {
      find_slack<RealOf<T>>(Reals<T>(task.w, at), Entries<T>(task.v, at), Entries<T>(task.u, at),
                            Reals<T>(task.flushed, at), Reals<T>(task.slack, at), task.modes,
                            task.needs_sums);
    });
  });

  add_kernel<ClusterTask>(table, []<class T>(T, const ClusterTask& task, Index at) {
    shift_clusters(Entries<T>(task.m, at), Reals<T>(task.w, at), Reals<T>(task.slack, at),
                   Entries<T>(task.blocks, at), Reals<T>(task.weights, at),
                   Reals<T>(task.offsets, at), task.modes);
  });

  add_kernel<DependenceTask>(table, []<class T>(T, const DependenceTask& task, Index at) {
    flush_dependent<RealOf<T>>(Entries<T>(task.factor, at), Entries<T>(task.q, at),
                               Entries<T>(task.work, at));
  });

  add_kernel<OverflowTask>(table, []<class T>(T, const OverflowTask& task, Index at) {
    const Entries<T> product(task.product, at), a(task.a, at), v(task.v, at);
    const Reals<T> w(task.w, at);
    if (!has_overflowed(product, w)) return;
    const ScalarFunction f(task);
    const auto value = [&](Index k) { return scaled_value<RealOf<T>>(f, a, w, v, k); };
    Dense<T> to(w.rows, w.rows);
    to.for_each([&](Index i, Index j, T& entry) { entry = narrowed<T>(mended(v, value, i, j)); });
    to.store(task.to, at);
  });
}

}  // namespace lanewise::reference
