// The SVD's order and signs, and the polar decomposition that follows from it.
#include "backends/cuda/kernels/svd.cuh"
#include "lanewise/orthogonal_tasks.h"

namespace lanewise::gpu {
namespace {

Index vectors_wanted(const SvdTask& task) {
  if (!task.u) return 0;
  return task.p ? tall(task.a).cols() : std::max(task.u.cols(), task.vh.rows());
}

template <class T>
struct Svd {
  using R = Real<T>;

  struct Plan : SvdCore<T> {
    bool rotation;
    Region<int> order;

    Plan(const SvdTask& task, Workspace& workspace)
        : SvdCore<T>(task.a, vectors_wanted(task), workspace),
          rotation(task.rotation),
          order(workspace.add<int>(this->k)) {}
  };

  Plan plan;
  Operand a, u, s, vh, p;
  Report status;

  template <class Team>
  __device__ void work(Site<Team>& site) const {
    if (!plan.factor(site, a)) return;
    const Two<int> flips = fix_signs(site);
    sort(site.team, site[plan.d], true, site[plan.order]);
    if constexpr (!kIsComplex<T>) {
      if (plan.rotation) make_rotations(site, flips);
    }
    p.data != nullptr ? store_polar(site) : store_triplets(site);
    site.report_to(status);
  }

  /// Returns how many left and right vectors this thread negated, if they are real.
  template <class Team>
  __device__ Two<int> fix_signs(Site<Team>& site) const {
    const Matrix<T> left = plan.left(site);
    const Matrix<T> right = plan.right(site);
    const Matrix<R> d = site[plan.d];
    Two<int> flips{0, 0};
    share(site.team, 0, std::max(plan.k, right.cols), [&](int j) {
      T turn = plan.long_cols > 0 ? conjugate(fix_sign(right.column(j))) : T{};
      if (j >= plan.k) return;
      flips.second += real_part(turn) < 0 ? 1 : 0;
      if (d(j) < 0) turn = -turn;
      flips.first += real_part(turn) < 0 ? 1 : 0;
      d(j) = std::abs(d(j));
      for (int i = 0; i < left.rows; ++i) left(i, j) = left(i, j) * turn + T{};
    });
    site.team.sync();
    return flips;
  }

  /// Each reflection, negated vector and swap has changed the sign of a determinant.
  template <class Team>
  __device__ void make_rotations(Site<Team>& site, Two<int> flips) const {
    const Matrix<int> order = site[plan.order];
    share(site.team, 0, plan.k, [&](int j) {
      int swaps = 0;
      for (int i = 0; i < j; ++i) swaps += order(i) > order(j) ? 1 : 0;
      flips.first += swaps + (site[plan.long_taus](j) != 0 ? 1 : 0);
      flips.second += swaps + (j + 1 < plan.k && site[plan.short_taus](j) != 0 ? 1 : 0);
    });
    const R of_left = sum(site.team, flips.first) % 2 == 0 ? 1 : -1;
    const R of_right = sum(site.team, flips.second) % 2 == 0 ? 1 : -1;
    const int last = order(plan.k - 1);
    share(site.team, 0, plan.k, [&](int i) {
      plan.left(site)(i, last) = plan.left(site)(i, last) * of_left + 0;
      plan.right(site)(i, last) = plan.right(site)(i, last) * of_right + 0;
      if (i == last) site[plan.d](i) = site[plan.d](i) * of_left * of_right + 0;
    });
    site.team.sync();
  }

  template <class Team>
  __device__ void store_triplets(Site<Team>& site) const {
    const auto sorted = [&](const auto& slot, int j) {
      return j < plan.k ? slot[plan.order](j) : j;
    };
    site.template store<R>(s, plan.k, 1, [&](const auto& slot, int i, int /*j*/) {
      return times_power_of_two(slot[plan.d](sorted(slot, i)), slot.note(kExponent));
    });
    site.template store<T>(
        u, plan.left(site).rows, plan.left(site).cols,
        [&](const auto& slot, int i, int j) { return plan.left(slot)(i, sorted(slot, j)); });
    site.template store<T>(
        vh, plan.right(site).cols, plan.right(site).rows,
        [&](const auto& slot, int i, int j) { return plan.right(slot)(j, sorted(slot, i)); });
  }

  template <class Team>
  __device__ void store_polar(Site<Team>& site) const {
    const int n = plan.right(site).rows;
    site.template store<T>(u, plan.left(site).rows, n, [&](const auto& slot, int i, int j) {
      const Matrix<T> left = plan.left(slot);
      const Matrix<T> right = plan.right(slot);
      T total{};
      for (int r = 0; r < plan.k; ++r) total = plus_product(total, left(i, r), right(j, r));
      return total;
    });
    site.template store<T>(p, n, n, [&](const auto& slot, int i, int j) {
      const Matrix<T> right = plan.right(slot);
      T total{};  // of the lower triangle, so that p is exactly Hermitian
      for (int r = 0; r < plan.k; ++r) {
        total = plus_product(total, conjugate(right(std::max(i, j), r)),
                             right(std::min(i, j), r) * slot[plan.d](r));
      }
      total = i == j ? from_parts<T>(real_part(total)) : conjugate(total, i < j);
      return times_power_of_two(total, slot.note(kExponent));
    });
  }
};

}  // namespace

void add_svd(CudaBackend& table) {
  table.add<SvdTask>([](Queue& queue, const SvdTask& task) {
    with_scalar(task.a.dtype(), [&]<class T>(T) {
      using Job = Svd<T>;
      // cuSOLVER does not say how many reflections it made.
      const bool by_vendor = !task.rotation && svd_suits_cusolver(queue, task.a);
      const Workspace workspace = workspace_for<Job>(queue, task, by_vendor);
      decompose<Job>(queue, task, workspace, [](const Batch<Job>& batch, const SvdTask& part) {
        batch.plan.runner(batch, compute_type(part.a.dtype()))(tall(part.a), part.u, part.s,
                                                               part.vh, part.p, part.status);
      });
    });
  });
}

}  // namespace lanewise::gpu
