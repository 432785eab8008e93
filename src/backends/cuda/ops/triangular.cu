// Functions of triangles and equations in them: small/schur, with a team for each matrix.
#include "backends/cuda/kernels/schur_team.cuh"
#include "small/schur/triangular.h"

namespace lanewise::gpu {
namespace {

template <class R>
struct TriangularJob {
  using C = Complex<R>;

  struct Plan {
    int m, n;
    TriangularTask::Goal goal;
    bool must_be_real;
    Region<C> t, s, x, y;

    Plan(const TriangularTask& task, Workspace& workspace)
        : m(narrow(task.x.rows())),
          n(narrow(task.x.cols())),
          goal(task.goal),
          must_be_real(task.must_be_real),
          t(workspace.add<C>(m, m)),
          s(workspace.add<C>(task.s ? n : 0, n)),
          x(workspace.add<C>(n, m)),
          y(workspace.add<C>(m, n)) {}
  };

  Plan plan;
  Operand transposed_t, transposed_s, transposed_c, x;
  Report status;

  template <class Team>
  __device__ void work(Site<Team>& site) const {
    using T = std::complex<R>;
    site.load(transposed_t, plan.t, plan.m);
    if (plan.s.rows > 0) {
      site.load(transposed_s, plan.s, plan.n);
      site.load(transposed_c, plan.x, plan.m);
    }
    SchurTeam<Team> team{site.team};
    on_device::Triangular<SchurTeam<Team>, T> solver{team,
                                                     plan.m,
                                                     plan.n,
                                                     tile_of<T>(site[plan.t]),
                                                     tile_of<T>(site[plan.s]),
                                                     tile_of<T>(site[plan.x]),
                                                     tile_of<T>(site[plan.y])};
    site.fail_with(solver.run(plan.goal, plan.must_be_real) ? 0 : 1);
    site.template store<C>(x, plan.m, plan.n,
                           [&](const auto& slot, int i, int j) { return slot[plan.x](j, i); });
    site.report_to(status);
  }
};

template <class Job>
void launch_triangular(Queue& queue, const TriangularTask& task) {
  decompose<Job>(queue, task, workspace_for<Job>(queue, task, false),
                 [](const Batch<Job>& batch, const TriangularTask& part) {
                   const auto transposed = [](const ConstView& a) {
                     return a ? a.transposed() : a;
                   };
                   batch.run({}, transposed(part.t), transposed(part.s), transposed(part.c), part.x,
                             part.status);
                 });
}

void run_triangular(Queue& queue, const TriangularTask& task) {
  task.x.dtype() == DType::complex64 ? launch_triangular<TriangularJob<float>>(queue, task)
                                     : launch_triangular<TriangularJob<double>>(queue, task);
}

}  // namespace

void add_triangular(CudaBackend& table) { table.add<TriangularTask>(run_triangular); }

}  // namespace lanewise::gpu
