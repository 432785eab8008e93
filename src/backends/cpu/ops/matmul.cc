// Products: by BLAS if very large, otherwise by gemm/, whole or in tiles.
#include <optional>

#include "backends/cpu/gemm/lookahead.h"
#include "backends/cpu/simd/copy.h"
#include "backends/cpu/simd/pack.h"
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
/// No more of the inner axis than this is widened from a half type at once.
constexpr Index kWidenedDepth = 1 << 13;

void compute(const MatmulTask& task, const Chunk& chunk) {
  with_compute_type(task.c.dtype(), [&]<class T>(T) {
    T alpha = static_cast<RealOf<T>>(task.alpha.real());
    if constexpr (kIsComplex<T>) alpha = static_cast<T>(task.alpha);
    const Product<T> p{
        chunk.of<T>(task.a), chunk.of<T>(task.b), chunk.of<T>(task.add), chunk.of<T>(task.c), alpha,
        chunk.count};
    multiply(p, worth_fetching(task, chunk, p.elements() * Index{sizeof(T)}));
  });
}

/// Room for `count` matrices of a run in float32, stored by columns if those of the run are.
template <class Half>
class WideCopy {
 public:
  WideCopy(const Strided<Half>& run, Index count)
      : run_(run), scratch_(count * run.rows * run.cols), wide_(like(run, scratch_.data())) {}

  [[nodiscard]] const Strided<float>& wide() const { return wide_; }

  [[nodiscard]] Strided<const float> load(Index first, Index count) const {
    const bool shared = run_.batch_stride == 0;
    if (!run_) return {};
    if (first == 0 || !shared) convert_matrices(run_.from(first), wide_, shared ? 1 : count);
    Strided<const float> loaded = wide_;
    if (shared) loaded.batch_stride = 0;
    return loaded;
  }

 private:
  static Strided<float> like(const Strided<Half>& run, float* data) {
    if (run.has_contiguous_rows() || run.row_stride != 1) {
      return Strided<float>::row_major(data, run.rows, run.cols, run.cols);
    }
    return Strided<float>::row_major(data, run.cols, run.rows, run.rows).transposed();
  }

  Strided<Half> run_;
  Scratch<float> scratch_;
  Strided<float> wide_;
};

/// Widens a group of small products at a time, so that the copies stay in L1.
template <class Half>
void multiply_halves(const MatmulTask& task, const Chunk& chunk) {
  const Product<Half> all{chunk.of<Half>(task.a),
                          chunk.of<Half>(task.b),
                          chunk.of<Half>(task.add),
                          chunk.of<Half>(task.c),
                          {},
                          chunk.count};
  const Index bytes = all.elements() * Index{sizeof(float)};
  const Index fitting = cutoffs::kProductGroupBytes / bytes;
  const Index group = 2 * fitting >= kLanes<float> ? round_up(fitting, kLanes<float>) : fitting + 1;
  const Index horizon = worth_fetching(task, chunk, bytes);
  const WideCopy a(all.a, group);
  const WideCopy b(all.b, group);
  const WideCopy add(all.add, group);
  const WideCopy c(all.c, group);
  for (Index first = 0; first < chunk.count; first += group) {
    const Index count = std::min(group, chunk.count - first);
    const Index next = first + count;
    std::optional<Lookahead> ahead;
    if (next < horizon) ahead.emplace(all, next);
    multiply(Product<float>{a.load(first, count), b.load(first, count), add.load(first, count),
                            c.wide(), static_cast<float>(task.alpha.real()), count},
             0, ahead ? &*ahead : nullptr);
    convert_matrices<float>(c.wide(), all.c.from(first), count);
  }
}

bool is_all_one_half_type(const MatmulTask& task) {
  const DType dtype = task.c.dtype();
  return is_half(dtype) && task.a.dtype() == dtype && task.b.dtype() == dtype &&
         (!task.add || task.add.dtype() == dtype);
}

/// Widens a piece of the inner axis at a time, and rounds each sum once at the end.
void multiply_deep_halves(const MatmulTask& task, const Chunk& chunk) {
  const Index k = task.a.cols();
  const Shape shape{1, task.c.rows(), task.c.cols()};
  const Scratch<float> scratch(element_count(shape));
  const View sums = view(scratch.data(), shape);
  for (Index matrix = 0; matrix < chunk.count; ++matrix) {
    MatmulTask one = task;
    for_each_operand(one, [&](auto& operand) { operand = chunk.only(matrix).view_of(operand); });
    const auto add_piece = [&](Index first, Index length, const View& to) {
      const MatmulTask piece{one.a.sliced(-1, first, length), one.b.sliced(-2, first, length),
                             first == 0 ? one.add : ConstView(sums), to, task.alpha};
      run_chunk(compute, piece, {.count = 1});
    };
    Index first = 0;
    for (; first + kWidenedDepth < k; first += kWidenedDepth, poll())
      add_piece(first, kWidenedDepth, sums);
    add_piece(first, k - first, one.c);
  }
}

/// Cuts a length into nearly equal parts of at most about `limit`, on multiples of `grain`.
class Parts {
 public:
  Parts(Index length, Index limit, Index grain)
      : length_(length), step_(round_up(divide_up(length, divide_up(length, limit)), grain)) {}

  [[nodiscard]] Index count() const { return divide_up(length_, step_); }
  [[nodiscard]] Index largest() const { return std::min(step_, length_); }

  template <class Byte>
  [[nodiscard]] BasicView<Byte> of(const BasicView<Byte>& stack, int axis, Index part) const {
    return stack ? stack.sliced(axis, part * step_, std::min(step_, length_ - part * step_))
                 : stack;
  }

 private:
  Index length_, step_;
};

void run(const MatmulTask& task, const Context& context) {
  const Team team = team_of(context);
  if (try_vendor_matmul(task, team)) return;

  const Index k = task.a.cols();
  const auto limit = [&](Index other) {
    return std::clamp(kProductTile * kProductTile / std::max(other, k), kProductTile, kLongestTile);
  };
  const Index widest = task.c.rows() <= kFewRows ? kFewRowsTile : limit(task.c.rows());
  const Parts rows(task.c.rows(), 2 * limit(task.c.cols()), cutoffs::kRowGrain);
  const Parts cols(task.c.cols(), widest, kColumnGrain);
  const Index tiles = rows.count() * cols.count();
  const auto m = static_cast<double>(rows.largest());
  const auto n = static_cast<double>(cols.largest());
  const auto depth = static_cast<double>(k);
  const Cost cost{.dtype = task.a.dtype(),
                  .multiply_adds = m * n * depth,
                  .elements = (m + n) * depth + m * n,
                  .in_lanes = m * n * depth <= kLaneWork};
  const Schedule schedule(task.c, cost, context);
  const bool is_deep_half =
      k > kWidenedDepth && (is_half(task.a.dtype()) || is_half(task.b.dtype()));
  if (tiles == 1 && !is_deep_half) {
    return schedule.for_each([&](const Chunk& chunk) {
      if (!is_all_one_half_type(task)) return run_chunk(compute, task, chunk);
      with_half_type(task.c.dtype(), [&]<class Half>(Half) { multiply_halves<Half>(task, chunk); });
    });
  }
  parallel_for(team, schedule.size() * tiles, [&](Index item) {
    const Index i = item % tiles / cols.count();
    const Index j = item % cols.count();
    const MatmulTask tile{rows.of(task.a, -2, i), cols.of(task.b, -1, j),
                          cols.of(rows.of(task.add, -2, i), -1, j),
                          cols.of(rows.of(task.c, -2, i), -1, j), task.alpha};
    const Chunk chunk = schedule[item / tiles];
    is_deep_half ? multiply_deep_halves(tile, chunk) : run_chunk(compute, tile, chunk);
  });
}

}  // namespace

void add_matmul(KernelTable& table) { table.add(run); }

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
