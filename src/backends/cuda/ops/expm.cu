// The exponential: by a team where it fits on chip, and otherwise step by step over the batch.
#include <vector>

#include "backends/cuda/device/products.cuh"
#include "backends/cuda/kernels/decompose.cuh"
#include "backends/cuda/kernels/each.cuh"
#include "backends/cuda/kernels/exponential.cuh"
#include "lanewise/expm_tasks.h"

namespace lanewise::gpu {
namespace {

template <class T, class Team>
struct TeamRunner {
  const Exponential<T>& plan;
  Site<Team>& site;

  __device__ __forceinline__ void each(ExpStep step, int turn, int rows, int cols) const {
    each_entry(site.team, rows, cols, [&](int i, int j) { plan.perform(step, turn, site, i, j); });
    site.team.sync();
  }

  __device__ void multiply(int to, int left, int right, bool adding) const {
    const Matrix<T> c = site[plan.slots[to]];
    gpu::multiply(site.team, site[plan.slots[left]], site[plan.slots[right]],
                  [&](int i, int j, T sum) { c(i, j) = adding ? c(i, j) + sum : sum; });
    site.team.sync();
  }

  [[nodiscard]] __device__ int most() const {
    const int own = site[plan.facts](Exponential<T>::kSquarings);
    return std::same_as<Team, Lanes> ? largest_across(kWarp, own) : own;
  }
};

template <class T>
struct Expm {
  struct Plan : Exponential<T> {
    Plan(const ExpmTask& task, Workspace& workspace)
        : Exponential<T>(narrow(task.a.rows()), workspace) {}
  };

  Plan plan;
  Operand a, result;

  template <class Team>
  __device__ void work(Site<Team>& site) const {
    site.load(a, plan.slots[0], plan.n);
    TeamRunner<T, Team> runner{plan, site};
    plan.compute(runner);
    site.template store<T>(result, plan.n, plan.n, [&](const auto& slot, int i, int j) {
      return slot[plan.slots[0]](i, j);
    });
  }
};

template <class T>
struct OneStep {
  Venue venue;
  Exponential<T> plan;
  ExpStep step;
  int turn;

  __device__ void operator()(Index at, Index j, Index i) const {
    plan.perform(step, turn, Slot<false>{venue, 0, at}, static_cast<int>(i), static_cast<int>(j));
  }
};

template <class T>
struct BatchRunner {
  const Batch<Expm<T>>& batch;
  DType dtype;

  [[nodiscard]] View slot(int number) const {
    return batch.memory.view(batch.plan.slots[number], dtype);
  }

  void each(ExpStep step, int turn, int rows, int cols) const {
    Venue venue = batch.venue();
    venue.numbering.strides[0] = 1;
    for_each_entry<OneStep<T>>(batch.queue, {batch.memory.count}, cols, rows, venue, batch.plan,
                               step, turn);
  }

  void multiply(int to, int left, int right, bool adding) const {
    const MatmulTask task =
        transposed({slot(left), slot(right), adding ? slot(to) : View{}, slot(to)});
    // Each derivative doubles the order. cuBLAS's bits depend on the batch, so the first two stay
    // on our product wherever the exponential itself does.
    if (batch.plan.n <= 4 * batch.queue.tuning().own_product) {
      multiply_small(batch.queue, task);
    } else {
      gpu::multiply(batch.queue, task);
    }
  }

  /// Waits for the device.
  [[nodiscard]] int most() const {
    const View facts = batch.memory.view(batch.plan.facts, DType::int32);
    std::vector<std::array<int, Exponential<T>::kFacts>> all(batch.memory.count);
    batch.queue.download(facts.data(), all.data(), all.size() * sizeof all[0]);
    int most = 0;
    for (const auto& own : all) most = std::max(most, own[Exponential<T>::kSquarings]);
    return most;
  }
};

template <class T>
void exponentiate(Queue& queue, const ExpmTask& task) {
  using Job = Expm<T>;
  constexpr int kGrain = 2;  // a thread takes a patch of each product
  const Workspace chosen = workspace_for<Job>(queue, task, false, kGrain);
  // Step by step, the host must learn how many squarings to launch, and a graph cannot.
  if (task.a.rows() <= queue.tuning().own_product || queue.is_capturing()) {
    return decompose<Job>(queue, task, chosen, [](const Batch<Job>& batch, const ExpmTask& part) {
      batch.run({}, part.a.transposed(), part.exponential.transposed());
    });
  }
  const Workspace global(Placement::global);
  decompose<Job>(queue, task, global, [](const Batch<Job>& batch, const ExpmTask& part) {
    BatchRunner<T> runner{batch, compute_type(part.a.dtype())};
    const Shape& shape = part.exponential.shape();
    const View held = runner.slot(0).restrided(shape, contiguous_strides(shape));
    copy(batch.queue, {.from = part.a, .to = held});
    batch.plan.compute(runner);
    runner.each(ExpStep::spoil, 0, batch.plan.n, batch.plan.n);
    copy(batch.queue, {.from = held, .to = part.exponential});
  });
}

}  // namespace

void add_expm(CudaBackend& table) {
  table.add<ExpmTask>([](Queue& queue, const ExpmTask& task) {
    with_scalar(task.a.dtype(), [&]<class T>(T) { exponentiate<T>(queue, task); });
  });
}

}  // namespace lanewise::gpu
