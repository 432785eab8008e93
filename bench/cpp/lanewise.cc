#include "lanewise/lanewise.h"

#include "harness.h"

namespace bench {
namespace {

namespace lw = lanewise;

struct Views {
  lw::View a, b, x, pivots, eigenvalues, w, v;
  lw::Context context;
};

template <class T>
void add(Op op, void (*call)(const Views&)) {
  const auto run = [call](Batch<T>& batch) {
    const lw::Index n = batch.n, count = batch.count, k = std::ssize(batch.x) / (count * n);
    call({lw::view(batch.a, {count, n, n}),
          lw::view(batch.b, {count, n, k}),
          lw::view(batch.x, {count, n, k}),
          lw::view(batch.pivots, {count, n}),
          lw::view(batch.eigenvalues, {count, n}),
          lw::view(batch.w, {count, n}),
          lw::view(batch.v, {count, n, n}),
          {.threads = batch.threads}});
  };
  entries<T>().push_back({.library = "lanewise", .op = op, .run = run, .column_major = false});
}

const bool kAdded = for_each_dtype([]<class T>(T) {
  using V = const Views&;
  add<T>(Op::solve, [](V v) { lw::solve(v.a, v.b, v.x, {}, v.context); });
  add<T>(Op::inv, [](V v) { lw::inv(v.a, v.x, {}, v.context); });
  add<T>(Op::lu_factor, [](V v) { lw::lu_factor(v.a, v.x, v.pivots, {}, v.context); });
  add<T>(Op::matmul, [](V v) { lw::matmul(v.a, v.b, v.x, {}, v.context); });
  add<T>(Op::cholesky, [](V v) { lw::cholesky(v.a, v.x, {}, v.context); });
  add<T>(Op::eigh, [](V v) { lw::eigh(v.a, v.eigenvalues, v.x, {}, v.context); });
  add<T>(Op::eig, [](V v) { lw::eig(v.a, v.w, v.v, {}, v.context); });
  add<T>(Op::solve_triangular,
         [](V v) { lw::solve_triangular(v.a, lw::Triangle::lower, v.b, v.x, {}, v.context); });
});

}  // namespace
}  // namespace bench
