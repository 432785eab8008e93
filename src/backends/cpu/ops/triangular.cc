// Functions of triangles and equations in them, with a matrix in each lane if that pays.
#include "backends/cpu/lanes/tile.h"
#include "backends/cpu/large_schur.h"
#include "backends/cpu/simd/schedule.h"
#include "backends/cpu/triangular_chunk.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

template <class T>
HWY_NOINLINE void solve_in_lanes(const TriangularTask& task, const Chunk& chunk) {
  const auto group = [&](Index first) {
    return Group{first, static_cast<int>(std::min<Index>(kLanes<T>, chunk.count - first))};
  };
  solve_triangular_chunk<T>(
      task, chunk, kLanes<T>,
      [&](const auto& from, Index first, Tile<T> to)
          LANEWISE_LAMBDA { load_tile(from, group(first), to, {}); },
      [&](Tile<T> from, const auto& to, Index first)
          LANEWISE_LAMBDA { store_tile(from, to, group(first)); });
}

void lane_triangular(const TriangularTask& task, const Chunk& chunk) {
  task.x.dtype() == DType::complex64 ? solve_in_lanes<std::complex<float>>(task, chunk)
                                     : solve_in_lanes<std::complex<double>>(task, chunk);
}

void run_triangular(const TriangularTask& task, const Context& context) {
  constexpr Index kFewest = 3, kLargest = 192;  // for lanes above 64 x 64
  const Index side = std::max(task.x.rows(), task.x.cols());
  const double passes = task.goal == TriangularTask::Goal::logarithm ? 2 : 1;
  const Cost cost{.dtype = task.x.dtype(),
                  .multiply_adds = passes * (static_cast<double>(side) + 10) * area(task.x),
                  .elements = 3 * area(task.x),
                  .in_lanes = fits_lanes(task.x) ||
                              (side <= kLargest && element_count(task.x.batch_shape()) >= kFewest)};
  run_chunks(cost.in_lanes ? lane_triangular : large_triangular, task, cost, context);
}

}  // namespace

void add_triangular(KernelTable& table) { table.add(run_triangular); }

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
