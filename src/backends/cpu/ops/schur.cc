// The general eigenproblem and the Schur decomposition, with a matrix in each lane if that pays.
#include "backends/cpu/lanes/tile.h"
#include "backends/cpu/large_schur.h"
#include "backends/cpu/schur_storage.h"
#include "backends/cpu/simd/schedule.h"
#include "backends/cpu/vendor.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

/// Above 64 x 64, a tile takes about as long as LAPACK does for n / 50 matrices, or for n / 100
/// without vectors. The largest order keeps its arrays to 25 MB.
bool pays_in_lanes(const GeneralTask& task) {
  constexpr Index kLargest = 256;
  const Index lanes = real_type(task.a.dtype()) == DType::float64 ? kLanes<double> : kLanes<float>;
  const Index filled = std::min(element_count(task.a.batch_shape()), lanes);
  return fits_lanes(task.a) ||
         task.a.rows() <= std::min(kLargest, filled * (task.vectors ? 50 : 100));
}

/// Each step of the reduction and each sweep polls, and so fetches a part of what comes next.
struct FetchingThread : SoleThread {
  Prefetcher prefetcher;

  HWY_INLINE void poll() {
    prefetcher.step();
    SoleThread::poll();
  }
};

template <class T>
HWY_NOINLINE void solve_chunk(const GeneralTask& task, const Chunk& chunk) {
  const auto a = chunk.of<T>(task.a);
  const SchurResults<T> results(task, chunk);
  const SchurStorage<T> storage(a.rows, task.goal, static_cast<bool>(task.vectors));
  const SchurSpace<T> space = storage.space();
  const View eigenvectors = task.goal == SchurGoal::eigenpairs ? task.vectors : View();
  FetchingThread team{{.polls = !fits_lanes(task.a)},
                      {a, chunk.of<ComplexOf<T>>(eigenvectors), 4 * a.rows}};
  for (const Group group : Groups<T>{chunk.count}) {
    team.prefetcher.aim(group);
    const Mask<T> solved = solve_general(
        team, space, task.goal, [&]() LANEWISE_LAMBDA { load_tile(a, group, space.h, {}); },
        [&](Mask<T> has_isolated, Vec<T> size) LANEWISE_LAMBDA {
          return decompose_by_qr(team, space, task.goal, has_isolated, size);
        });
    results.store(space, group.first, group.count, solved,
                  [&](auto tile, const auto& to, Index)
                      LANEWISE_LAMBDA { store_tile(tile, to, group); });
  }
}

void lane_schur(const GeneralTask& task, const Chunk& chunk) {
  with_compute_type(task.a.dtype(), [&]<class T>(T) { solve_chunk<T>(task, chunk); });
}

template <class Task>
void run_general(const Task& given, const Context& context) {
  const GeneralTask task = GeneralTask::of(given);
  const Index n = task.a.rows();
  constexpr double kIterationWork = 100;  // as so many multiply-adds for each entry
  const Cost cost{
      .dtype = task.a.dtype(),
      .multiply_adds =
          ((task.vectors ? 15 : 5) * static_cast<double>(n) + kIterationWork) * area(task.a),
      .elements = (task.vectors ? 3 : 1) * area(task.a),
      .in_lanes = pays_in_lanes(task)};
  if (cost.in_lanes) return run_chunks(lane_schur, task, cost, context);
  if (!vendor_schur_pays(n, team_of(context))) return run_chunks(large_schur, task, cost, context);
  Context alone = context;
  alone.threads = 1;
  run_chunks(large_schur_by_lapack, task, cost, alone);
}

}  // namespace

void add_schur(KernelTable& table) {
  table.add(run_general<EigTask>);
  table.add(run_general<SchurTask>);
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
