#include "backends/cuda/kernels/qr.cuh"
#include "lanewise/error.h"
#include "lanewise/orthogonal_tasks.h"

namespace lanewise::gpu {
namespace {

template <class T>
struct Qr {
  struct Plan : QrCore<T> {
    int r_rows;
    bool turns;  ///< the reflectors by themselves leave LAPACK's signs

    Plan(const QrTask& task, Workspace& workspace)
        : QrCore<T>(task.a, task.q ? task.q.cols() : 0, workspace),
          r_rows(narrow(task.r.rows())),
          turns(task.signs == QrTask::Signs::nonnegative) {}
  };

  Plan plan;
  Operand a, q, r;

  template <class Team>
  __device__ void work(Site<Team>& site) const {
    // Row k of r and column k of q turn together. Adding zero leaves no -0.
    const auto turned = [&](const auto& slot, int k, T value) {
      return (plan.turns && k < plan.k && slot[plan.diagonal](k) < 0 ? -value : value) + T{};
    };
    const bool has_q = plan.factor(site, a, [&] {
      site.template store<T>(r, plan.r_rows, plan.n, [&](const auto& slot, int i, int j) {
        if (i > j) return T{};
        return turned(slot, i,
                      PowerOfTwo<Real<T>>(slot[plan.exponents](j)).times(plan.r(slot, i, j)));
      });
    });
    if (!has_q) return;
    site.template store<T>(q, plan.m, plan.q_cols, [&](const auto& slot, int i, int j) {
      return turned(slot, j, slot[plan.matrix](i, j));
    });
  }
};

}  // namespace

void add_qr(CudaBackend& table) {
  table.add<QrTask>([](Queue& queue, const QrTask& task) {
    if (task.signs == QrTask::Signs::lapack_or_nan)
      throw ValueError("qr: signs='lapack_or_nan' needs a CPU");
    with_scalar(task.a.dtype(), [&]<class T>(T) {
      using Job = Qr<T>;
      const Workspace workspace = workspace_for<Job>(queue, task, qr_suits_cusolver(queue, task.a));
      decompose<Job>(queue, task, workspace, [](const Batch<Job>& batch, const QrTask& part) {
        batch.plan.runner(batch, compute_type(part.a.dtype()))(part.a, part.q, part.r);
      });
    });
  });
}

}  // namespace lanewise::gpu
