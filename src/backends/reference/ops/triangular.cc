// The kernels' own recurrences, on plain numbers. The tests judge them by their residuals.
#include "backends/reference/reference.h"

#define LANEWISE_PLAIN on_host
#define LANEWISE_PLAIN_FUSES false
#define LANEWISE_INLINE inline
#include "backends/cpu/schur_storage.h"
#include "small/schur/triangular.h"

namespace lanewise::reference {
namespace {

template <class T>
void solve_one(const TriangularTask& task, Index position) {
  const auto m = static_cast<int>(task.x.rows()), n = static_cast<int>(task.x.cols());
  Dense<T> t(task.t, position), s(n, n), x(m, n), y(n, m);
  if (task.s) s = Dense<T>(task.s, position), x = Dense<T>(task.c, position);
  const auto tile = [](Dense<T>& a) {
    return on_host::Tile<T>{reinterpret_cast<on_host::Pack<T>*>(&a(0, 0)), a.cols()};
  };
  on_host::SoleThread team{.polls = true};
  on_host::Triangular<on_host::SoleThread, T> solver{team,    m,       n,      tile(t),
                                                     tile(s), tile(x), tile(y)};
  const bool is_solved = solver.run(task.goal, task.must_be_real);
  finish(std::move(x), task.x, position, task.status, is_solved ? 0 : 1);
}

}  // namespace

void add_triangular(KernelTable& table) {
  add_kernel<TriangularTask>(table, []<class T>(T, const TriangularTask& task, Index position) {
    solve_one<ComplexOf<T>>(task, position);
  });
}

}  // namespace lanewise::reference
