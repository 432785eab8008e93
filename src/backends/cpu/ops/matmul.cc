// Products: by BLAS if very large, otherwise by gemm/, whole or in tiles.
#include <bit>

#include "backends/cpu/gemm/product.h"
#include "backends/cpu/simd/schedule.h"
#include "backends/cpu/vendor.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

using cutoffs::kProductTile;

/// A tile grows up to this length where the other sides are short.
constexpr Index kLongestTile = 16 * kProductTile;
/// A result of so few rows streams b, and has tiles of a fixed width.
constexpr Index kFewRows = 4;
constexpr Index kFewRowsTile = 4 * kProductTile;
/// Tiles begin at whole vectors.
constexpr Index kColumnGrain = 16;
/// Products of up to so many multiply-adds may run in lanes, so their chunks are whole vectors.
constexpr double kLaneWork = 512;
/// A product of fewer tiles than this is also cut along its inner axis, into parts that are at
/// least so long, and read so many entries.
constexpr Index kEnoughTiles = 32;
constexpr Index kShortestInnerPart = 1 << 10;
constexpr Index kInnerPartEntries = 1 << 17;

/// Cuts a length into nearly equal parts of at most about `limit`, on multiples of `grain`.
class Parts {
 public:
  Parts(Index length, Index limit, Index grain) : length_(length), step_(length) {
    if (length <= limit) return;
    step_ = round_up(divide_up(length, divide_up(length, limit)), grain);
    count_ = divide_up(length, step_);
  }

  [[nodiscard]] Index count() const { return count_; }
  [[nodiscard]] Index largest() const { return std::min(step_, length_); }

  template <class Byte>
  [[nodiscard]] BasicView<Byte> of(const BasicView<Byte>& stack, int axis, Index part) const {
    return stack ? stack.sliced(axis, part * step_, std::min(step_, length_ - part * step_))
                 : stack;
  }

 private:
  Index length_, step_, count_ = 1;
};

/// Runs a task, whole or as tiles of its result.
class Tiling {
 public:
  Tiling(const MatmulTask& task, const Context& context)
      : rows_(task.c.rows(), 2 * limit(task, task.c.cols()), cutoffs::kRowGrain),
        cols_(task.c.cols(), task.c.rows() <= kFewRows ? kFewRowsTile : limit(task, task.c.rows()),
              kColumnGrain),
        schedule_(task.c, cost(task), context) {}

  [[nodiscard]] Index tiles() const { return rows_.count() * cols_.count(); }
  [[nodiscard]] Index size() const { return schedule_.size() * tiles(); }
  [[nodiscard]] const Schedule& schedule() const { return schedule_; }

  /// One of `size()` pieces of a task with this result's shape.
  void run(const MatmulTask& task, Index item) const {
    const Index i = item % tiles() / cols_.count();
    const Index j = item % cols_.count();
    multiply_chunk({rows_.of(task.a, -2, i), cols_.of(task.b, -1, j),
                    cols_.of(rows_.of(task.add, -2, i), -1, j),
                    cols_.of(rows_.of(task.c, -2, i), -1, j), task.alpha},
                   schedule_[item / tiles()]);
  }

 private:
  static Index limit(const MatmulTask& task, Index other) {
    return std::clamp(kProductTile * kProductTile / std::max(other, task.a.cols()), kProductTile,
                      kLongestTile);
  }

  [[nodiscard]] Cost cost(const MatmulTask& task) const {
    const auto m = static_cast<double>(rows_.largest());
    const auto n = static_cast<double>(cols_.largest());
    const auto k = static_cast<double>(task.a.cols());
    return {task.a.dtype(), m * n * k, (m + n) * k + m * n, m * n * k <= kLaneWork};
  }

  Parts rows_, cols_;
  Schedule schedule_;
};

/// The parts that a long inner axis is cut into, where the result alone could not occupy a team.
/// The count of threads plays no part, so it changes no bit.
Index inner_parts(const MatmulTask& task, Index tiles) {
  const Index k = task.a.cols();
  if (k < 2 * kShortestInnerPart) return 1;
  const Index shortest =
      std::max(kShortestInnerPart, kInnerPartEntries / (task.c.rows() + task.c.cols()));
  const Index most =
      std::min(k / shortest, kEnoughTiles / tiles / element_count(task.c.batch_shape()));
  // Most teams divide a power of two.
  return static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(most)));
}

/// Each part of the inner axis has a result of its own. Those are added in order, and rounded once.
void run_in_parts(const MatmulTask& task, const Tiling& tiling, const Parts& parts,
                  const Team& team) {
  const DType dtype = compute_type(task.c.dtype());
  const Index size = task.c.size();
  const ScratchBytes scratch(parts.count() * size, size_of(dtype));
  const View sums(scratch.data(), dtype, task.c.shape(), contiguous_strides(task.c.shape()));
  parallel_for(team, parts.count() * tiling.size(), [&](Index item) {
    const Index part = item / tiling.size();
    tiling.run(
        {parts.of(task.a, -1, part), parts.of(task.b, -2, part), part == 0 ? task.add : ConstView(),
         sums.restrided(sums.shape(), sums.strides(), part * size), task.alpha},
        item % tiling.size());
  });
  const MatmulTask copy{task.a.sliced(-1, 0, 0), task.b.sliced(-2, 0, 0), sums, task.c};
  parallel_for({}, 1, [&](Index /*item*/) {  // for its floating-point mode
    with_compute_type(dtype, [&]<class T>(T) {
      T* const total = sums.data_as<T>();
      for (Index part = 1; part < parts.count(); ++part)
        std::transform(total, total + size, total + part * size, total, std::plus());
    });
    for (Index item = 0; item < tiling.size(); ++item) tiling.run(copy, item);
  });
}

void run(const MatmulTask& task, const Context& context) {
  const Team team = team_of(context);
  if (try_vendor_matmul(task, team)) return;
  const Tiling tiling(task, context);
  if (const Index parts = inner_parts(task, tiling.tiles()); parts > 1) {
    const Index k = task.a.cols();
    return run_in_parts(task, tiling, Parts(k, divide_up(k, parts), kColumnGrain), team);
  }
  if (tiling.tiles() == 1) {
    return tiling.schedule().for_each([&](const Chunk& chunk) { multiply_chunk(task, chunk); });
  }
  parallel_for(team, tiling.size(), [&](Index item) { tiling.run(task, item); });
}

}  // namespace

void add_matmul(KernelTable& table) { table.add(run); }

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
