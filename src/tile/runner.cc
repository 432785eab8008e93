#include "tile/runner.h"

#include "backends/any_element.h"
#include "core/pool.h"
#include "core/threads.h"
#include "tile/interpreter.h"

namespace lanewise {
namespace {

/// A wide tile spreads the cost of each instruction, and of a call of kernels most of all. That
/// counts for more than staying in L1, but not than staying well within L2.
Index entry_bytes(const TilePlan& plan, Index vector_bytes) {
  constexpr Index kTileBytes = 128 << 10;
  const Index wide = std::max<Index>(256, 2 * vector_bytes);
  return wide * plan.entries <= kTileBytes ? wide : std::max(wide / 2, 2 * vector_bytes);
}

/// From c, a, bᵀ and perhaps add, each row by row, to the order that the kernel reads them in.
void pack_product(const Instruction& x, const TileKernels& kernels, std::span<Index> entries) {
  const Index* const c = entries.data();
  const Index* const a = c + x.written;
  const Index* const bt = a + Index{x.rows} * x.depth;
  const Index* const add = bt + Index{x.cols} * x.depth;
  std::vector<Index> packed;
  const auto take_panels = [&](const Index* matrix, int rows, int height) {
    for (int top = 0; top < rows; top += height) {
      for (int k = 0; k < x.depth; ++k) {
        for (int i = top; i < std::min(top + height, rows); ++i)
          packed.push_back(matrix[i * x.depth + k]);
      }
    }
  };
  const auto take_block = [&](const Index* matrix, int top, int left) {
    for (int i = top; i < std::min(top + kernels.block_rows, x.rows); ++i) {
      for (int j = left; j < std::min(left + kernels.block_cols, x.cols); ++j)
        packed.push_back(matrix[i * x.cols + j]);
    }
  };
  take_panels(a, x.rows, kernels.block_rows);
  take_panels(bt, x.cols, kernels.block_cols);
  for (int top = 0; top < x.rows; top += kernels.block_rows) {
    for (int left = 0; left < x.cols; left += kernels.block_cols) {
      take_block(c, top, left);
      if (x.adds) take_block(add, top, left);
    }
  }
  std::ranges::copy(packed, entries.begin());
}

/// How a batch is cut into tiles, and those into ranges. It depends on the batch alone, so a sum
/// over the ranges has the same order on any number of threads.
class Cut {
 public:
  Cut(const View& any_stack, const TileCode& code)
      : batch_(any_stack.batch_shape()), items_(code.items) {
    constexpr Index kMostRanges = 256;
    constexpr Index kRangeCost = 100'000;
    axis_ = batch_.size() - 1;
    for (int axis = axis_ - 1; axis >= 0 && batch_[axis_] < 4 * items_; --axis) {
      if (batch_[axis] > batch_[axis_]) axis_ = axis;
    }
    tiles_per_run_ = (batch_[axis_] + items_ - 1) / items_;
    tiles_ = element_count(batch_) / batch_[axis_] * tiles_per_run_;
    const Index cost = code.cost * code.bytes / code.kernels.vector_bytes;
    ranges_ = std::clamp<Index>(tiles_ / (kRangeCost / cost + 1), 1, kMostRanges);
  }

  [[nodiscard]] Index ranges() const { return ranges_; }
  [[nodiscard]] Index first_tile(Index range) const {
    return tiles_ / ranges_ * range + std::min(range, tiles_ % ranges_);
  }

  /// A stack's matrices from a tile's first to the end of its run.
  [[nodiscard]] ItemRun run_of(const View& stack, Index tile) const {
    const Index first = tile % tiles_per_run_ * items_;
    Index offset = first * stack.strides()[axis_];
    Index rest = tile / tiles_per_run_;
    for (int axis = batch_.size() - 1; rest > 0; --axis) {
      if (axis == axis_) continue;
      offset += rest % batch_[axis] * stack.strides()[axis];
      rest /= batch_[axis];
    }
    return {static_cast<std::byte*>(stack.data()) + offset * size_of(stack.dtype()),
            stack.rows(),
            stack.cols(),
            stack.row_stride(),
            stack.col_stride(),
            stack.strides()[axis_],
            batch_[axis_] - first,
            stack.dtype()};
  }

 private:
  Shape batch_;
  Index items_;
  int axis_;
  Index tiles_per_run_, tiles_, ranges_;
};

/// Calls `visit` with the offset of each entry of one matrix of a run.
template <class Visit>
void for_each_entry(const ItemRun& run, Index item, Visit visit) {
  for (Index i = 0; i < run.rows; ++i) {
    for (Index j = 0; j < run.cols; ++j) {
      const Index offset = item * run.batch_stride + i * run.row_stride + j * run.col_stride;
      visit(offset);
    }
  }
}

/// Writes a tile's `info`, and NaN, -1 or false to all that a failed item gave.
void report(std::int32_t flags, std::span<const std::int32_t> found, const TileItems& items,
            const ItemRun* info, const Graph& graph) {
  for (Index item = 0; item < items.count && (flags != 0 || info != nullptr); ++item) {
    const std::int32_t own = flags != 0 ? found[item] : 0;
    if (info != nullptr) static_cast<std::int32_t*>(info->data)[item * info->batch_stride] = own;
    if (own == 0) continue;
    for (const ItemRun& result : items.results) {
      const double mark =
          failed_value(graph.outputs[static_cast<int>(&result - items.results.data())].dtype());
      for_each_entry(result, item,
                     [&](Index offset) { store_as(result.dtype, result.data, offset, mark); });
    }
  }
}

}  // namespace

TileCode::TileCode(TilePlan from, const TiledBackend& host)
    : plan(std::move(from)),
      backend(host),
      real(plan.graph->real),
      kernels(*host.tile_kernels(real)),
      bytes(entry_bytes(plan, kernels.vector_bytes)),
      items(bytes / size_of(real)) {
  for (Index& entry : plan.table) entry *= bytes;
  for (const Instruction& x : plan.instructions) {
    if (x.kind == Instruction::Kind::product)
      pack_product(x, kernels, std::span(plan.table).subspan(x.first, x.count));
  }
  for (auto& [entry, value] : plan.constants) entry *= bytes;
  for (const Instruction& x : std::span(plan.instructions).subspan(plan.shared)) cost += x.cost();
}

TileRunner::TileRunner(TilePlan plan, const TiledBackend& backend)
    : code_(std::move(plan), backend) {}

TileRunner::~TileRunner() {
  for (std::atomic<Interpreter*>& place : idle_) delete place.load();  // NOLINT(*-owning-memory)
}

std::unique_ptr<Interpreter> TileRunner::borrow() {
  for (std::atomic<Interpreter*>& place : idle_) {
    if (place.load(std::memory_order_relaxed) == nullptr) continue;
    if (Interpreter* const idle = place.exchange(nullptr))
      return std::unique_ptr<Interpreter>(idle);
  }
  return std::make_unique<Interpreter>(code_);
}

void TileRunner::give_back(std::unique_ptr<Interpreter> interpreter) {
  for (std::atomic<Interpreter*>& place : idle_) {
    Interpreter* none = nullptr;
    if (place.compare_exchange_strong(none, interpreter.get()))
      return void(interpreter.release());  // NOLINT
  }
}

void TileRunner::run(const Shape& batch, std::vector<View> stacks, Index arguments,
                     const Status& status, const Context& context) {
  constexpr Index kTilesSummedInPlace = 64;  // after which the sums go on in double precision
  const Index operands = std::ssize(stacks);
  if (status.info) stacks.push_back(status.info);
  merge_batch_axes(batch, stacks);
  const Cut cut(stacks[0], code_);

  std::vector<const View*> summed;
  Index sums = 0;
  for (const Instruction& x : code_.plan.instructions) {
    if (x.kind != Instruction::Kind::accumulate) continue;
    summed.push_back(&stacks[arguments + x.subject]);
    sums += x.rows;
  }
  std::vector<double> totals(cut.ranges() * sums);

  const std::uint64_t call = ++calls_;
  parallel_for({thread_count(context), &context.interrupted}, cut.ranges(), [&](Index range) {
    std::unique_ptr<Interpreter> interpreter = borrow();
    std::vector<ItemRun> runs(stacks.size());
    TileItems items{std::span(runs).first(arguments),
                    std::span(runs).subspan(arguments, operands - arguments), 0};
    const Index first = cut.first_tile(range);
    const Index end = cut.first_tile(range + 1);
    Index left = 0;
    for (Index tile = first; tile < end; ++tile, left -= items.count) {
      if (left == 0) {
        std::ranges::transform(stacks, runs.begin(),
                               [&](const View& x) { return cut.run_of(x, tile); });
        left = runs[0].count;
      }
      items.count = std::min(left, code_.items);
      items.continues = left >= 2 * code_.items;
      for (ItemRun& run : runs) run.count = items.count;
      if (tile == first) interpreter->prepare(call, items);
      const std::int32_t flags = interpreter->run(items);
      report(flags, interpreter->info(), items, status.info ? &runs.back() : nullptr,
             *code_.plan.graph);
      if (flags != 0 && status.flags != nullptr) std::atomic_ref(*status.flags) |= flags;
      for (std::size_t i = 0; i < runs.size() && left > items.count; ++i) {
        runs[i].data = static_cast<std::byte*>(runs[i].data) +
                       items.count * runs[i].batch_stride * size_of(stacks[i].dtype());
      }
      if ((tile + 1 - first) % kTilesSummedInPlace != 0 && tile + 1 < end) continue;
      interpreter->drain(std::span(totals).subspan(range * sums, sums));
      if (tile + 1 < end) poll();
    }
    give_back(std::move(interpreter));
  });

  Index next = 0;
  for (const View* stack : summed) {
    for_each_entry(cut.run_of(*stack, 0), 0, [&](Index offset) {
      double total = 0;
      for (Index range = 0; range < cut.ranges(); ++range) total += totals[range * sums + next];
      store_as(stack->dtype(), stack->data(), offset, total);
      ++next;
    });
  }
}

}  // namespace lanewise
