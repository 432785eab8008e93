// The small tasks on eigenvectors, singular vectors and their derivatives.
#include "backends/reference/orthogonal.h"
#include "lanewise/eigen_tasks.h"
#include "lanewise/orthogonal_tasks.h"

namespace lanewise::reference {

void add_modes(KernelTable& table) {
  add_kernel<SignTask>(table, []<class T>(T, const SignTask& task, Index position) {
    Dense<T> v(task.from, position);
    Dense<Wide<T>> rows(v.cols(), v.rows());
    rows.for_each([&](Index i, Index j, Wide<T>& value) { value = conjugate(v(j, i)); });
    for (Index j = 0; j < v.cols(); ++j) set_signed_column(rows, j, j, v);
    v.store(task.to, position);
  });

  add_kernel<PeakTask>(table, []<class T>(T, const PeakTask& task, Index position) {
    const Dense<T> v(task.from, position);
    Dense<T> to(v.rows(), v.cols());
    for (Index j = 0; j < v.cols(); ++j) {
      Index peak = 0;
      for (Index i = 0; i < v.rows(); ++i) {
        if (std::real(v(i, j)) > std::real(v(peak, j))) peak = i;
      }
      to(peak, j) = 1 / std::real(v(peak, j));
    }
    to.store(task.to, position);
  });

  add_kernel<CutTask>(table, []<class T>(T, const CutTask& task, Index position) {
    Dense<T> x(task.x, position);
    const Dense<RealOf<T>> s(task.s, position);
    const auto is_kept = [&](Index i) { return s(i, 0) > task.rtol * s(0, 0); };
    x.for_each([&](Index i, Index j, T& value) {
      value = is_kept(i) == is_kept(j) ? T{0}
                                       : value / (s(i, 0) + s(j, 0)) / std::abs(s(i, 0) - s(j, 0));
    });
    x.store(task.to, position);
  });
}

}  // namespace lanewise::reference
