#include "backends/reference/lost_pivots.h"

namespace lanewise::reference {
namespace {

template <class T>
std::int32_t solve(const SolveTask& task, Index position, Dense<T>& x) {
  using Form = SolveTask::Form;
  Dense<T> a(task.a, position);
  switch (task.form) {
    case Form::general: {
      Pivots pivots(a.rows(), 1);
      factor_to_solve(a, pivots);
      return solve_lu(a, pivots, task.transposed, x);
    }
    case Form::lu: return solve_lu(a, Pivots(task.pivots, position), task.transposed, x);
    case Form::positive_definite:
      if (const std::int32_t info = factor_to_solve(a); info != 0) return info;
      [[fallthrough]];
    case Form::cholesky:
      substitute(a, Triangle::lower, false, x);
      substitute(a.transposed(true), Triangle::upper, false, x);
      return first_zero_diagonal(a);
    default:
      substitute(a, task.form == Form::lower ? Triangle::lower : Triangle::upper,
                 task.unit_diagonal, x);
      return task.unit_diagonal ? 0 : first_zero_diagonal(a);
  }
}

}  // namespace

void add_solve(KernelTable& table) {
  add_kernel<SolveTask>(table, []<class T>(T, const SolveTask& task, Index position) {
    Dense<T> x = task.b ? Dense<T>(task.b, position) : Dense<T>::identity(task.a.rows());
    const std::int32_t info = solve(task, position, x);
    finish(std::move(x), task.x, position, task.status, info);
  });
}

}  // namespace lanewise::reference
