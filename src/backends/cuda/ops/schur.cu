// The general eigenproblem and the Schur decomposition: small/schur, with a team for each matrix.
#include "backends/cuda/kernels/schur_team.cuh"
#include "small/schur/solver.h"

namespace lanewise::gpu {
namespace {

template <class T>
struct SchurPlan {
  using C = Complex<Real<T>>;
  /// T as src/small knows it.
  using Scalar = std::conditional_t<kIsComplex<T>, std::complex<Real<T>>, T>;
  using Space = on_device::SchurSpace<Scalar>;

  int n;
  SchurGoal goal;
  Region<T> h, z, log;
  Region<C> t, v, w;
  Region<Real<T>> notes;
  Region<int> order;

  SchurPlan(const GeneralTask& task, Workspace& workspace)
      : n(narrow(task.a.rows())),
        goal(task.goal),
        h(workspace.add<T>(n, n)),
        z(workspace.add<T>(task.vectors ? n : 0, n)),
        log(workspace.add<T>(Index{Space::kLogged} * n)),
        t(complex_twin(h, workspace)),
        v(complex_twin(z, workspace)),
        w(workspace.add<C>(n)),
        notes(workspace.add<Real<T>>(Index{Space::kNoted} * n)),
        order(workspace.add<int>(n)) {}

 private:
  [[nodiscard]] Region<C> complex_twin(const Region<T>& own, Workspace& workspace) const {
    if constexpr (kIsComplex<T>) {
      return own;
    } else {
      return workspace.add<C>(goal == SchurGoal::factors ? 0 : z.rows, n);
    }
  }
};

template <class T>
struct Schur {
  using Plan = SchurPlan<T>;
  using C = Complex<Real<T>>;
  using Scalar = typename Plan::Scalar;

  Plan plan;
  Operand transposed_a, values, vectors;
  Report status;

  template <class Team>
  __device__ void work(Site<Team>& site) const {
    using ComplexScalar = std::complex<Real<T>>;
    const int n = plan.n;
    const typename Plan::Space space{n,
                                     tile_of<Scalar>(site[plan.h]),
                                     tile_of<Scalar>(site[plan.z]),
                                     tile_of<ComplexScalar>(site[plan.t]),
                                     tile_of<ComplexScalar>(site[plan.v]),
                                     tile_of<ComplexScalar>(site[plan.w]).data,
                                     tile_of<Scalar>(site[plan.log]).data,
                                     tile_of<Real<T>>(site[plan.notes]).data};
    SchurTeam<Team> team{site.team};
    const bool solved = on_device::solve_general(
        team, space, plan.goal, [&] { site.load(transposed_a, plan.h, n); },
        [&](bool has_isolated, Real<T> size) {
          return on_device::decompose_by_qr(team, space, plan.goal, has_isolated, size);
        });
    site.fail_with(solved ? 0 : 1);

    if (plan.goal == SchurGoal::factors) {
      store_factors(site, plan.h, plan.z);
    } else if (plan.goal == SchurGoal::complex_factors) {
      store_factors(site, plan.t, plan.v);
    } else {
      team.share(0, n, [&](int j) { site[plan.order](static_cast<int>(site[plan.notes](j))) = j; });
      team.sync();
      site.template store<C>(values, n, 1, [&](const auto& slot, int i, int /*j*/) {
        return slot[plan.w](slot[plan.order](i));
      });
      site.template store<C>(vectors, n, n, [&](const auto& slot, int i, int j) {
        return slot[plan.v](slot[plan.order](j), i);
      });
    }
    site.report_to(status);
  }

  template <class Team, class Entry>
  __device__ void store_factors(Site<Team>& site, const Region<Entry>& t,
                                const Region<Entry>& z) const {
    site.template store<Entry>(values, plan.n, plan.n,
                               [&](const auto& slot, int i, int j) { return slot[t](j, i); });
    site.template store<Entry>(vectors, plan.n, plan.n,
                               [&](const auto& slot, int i, int j) { return slot[z](j, i); });
  }
};

template <class Task>
void solve_general(Queue& queue, const Task& given) {
  const GeneralTask task = GeneralTask::of(given);
  with_scalar(task.a.dtype(), [&]<class T>(T) {
    using Job = Schur<T>;
    decompose<Job>(queue, task, workspace_for<Job>(queue, task, false),
                   [](const Batch<Job>& batch, const GeneralTask& part) {
                     batch.run({}, part.a.transposed(), part.values, part.vectors, part.status);
                   });
  });
}

}  // namespace

void add_schur(CudaBackend& table) {
  table.add<EigTask>(solve_general<EigTask>);
  table.add<SchurTask>(solve_general<SchurTask>);
}

}  // namespace lanewise::gpu
