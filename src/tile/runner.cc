#include "tile/runner.h"

#include "backends/any_element.h"
#include "core/batch.h"
#include "core/pool.h"
#include "core/threads.h"

namespace lanewise {
namespace {

/// How a batch is cut into tiles, and those into ranges. It depends on the batch alone, so a sum
/// over the ranges has the same order on any number of threads.
class Cut {
 public:
  Cut(const View& any_stack, const TileCode& code)
      : batch_(any_stack.batch_shape()), items_(code.items()) {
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

Lowered lowered_for(const TiledBackend& backend, std::shared_ptr<const Graph> graph,
                    std::vector<bool> shared, bool is_careful) {
  const TileKernels& kernels = *backend.tile_kernels(graph->real);
  shared.resize(graph->arguments.size());
  return lower(std::move(graph), std::move(shared),
               {is_careful || !kernels.has_fma, kernels.estimates_roots});
}

}  // namespace

/// One thread's work on some tiles of a call. Doubted items wait until they fill a careful tile.
class TileRunner::Range {
 public:
  Range(TileRunner& runner, std::uint64_t call, std::span<const View> stacks, const Status& status,
        std::span<double> totals)
      : runner_(runner), call_(call), stacks_(stacks), status_(status), totals_(totals) {}

  void run(const Cut& cut, Index first, Index end) {
    constexpr Index kTilesSummedInPlace = 64;  // after which the sums go on in double precision
    const Index width = runner_.code_.items();
    std::unique_ptr<Tile> tile = runner_.borrow();
    std::vector<ItemRun> runs(stacks_.size());
    std::vector<Index> doubted;
    TileItems items = items_of(runs);
    Index left = 0;
    for (Index k = first; k < end; ++k, left -= items.count) {
      if (left == 0) {
        std::ranges::transform(stacks_, runs.begin(),
                               [&](const View& x) { return cut.run_of(x, k); });
        left = runs[0].count;
      }
      items.count = std::min(left, width);
      items.continues = left >= 2 * width;
      for (ItemRun& run : runs) run.count = items.count;
      if (k == first) tile->prepare(call_, items);
      raise(tile->run(items, doubted));
      for (const Index item : doubted) set_aside(runs, item);
      doubted.clear();
      for (std::size_t i = 0; i < runs.size() && left > items.count; ++i) {
        runs[i].data = static_cast<std::byte*>(runs[i].data) +
                       items.count * runs[i].batch_stride * size_of(runs[i].dtype);
      }
      if ((k + 1 - first) % kTilesSummedInPlace != 0 && k + 1 < end) continue;
      tile->drain(totals_);
      if (k + 1 < end) poll();
    }
    redo();
    runner_.give_back(std::move(tile));
  }

 private:
  [[nodiscard]] TileItems items_of(std::span<const ItemRun> runs) const {
    return {runs.first(runner_.alike_.size()), status_.info ? &runs.back() : nullptr};
  }

  void raise(std::int32_t flags) const {
    if (flags != 0 && status_.flags != nullptr) std::atomic_ref(*status_.flags) |= flags;
  }

  void set_aside(std::span<const ItemRun> runs, Index item) {
    if (careful_ == nullptr) {
      careful_ = &runner_.careful();
      waiting_.assign(runs.begin(), runs.end());
      offsets_.resize(runs.size());
    }
    for (std::size_t i = 0; i < runs.size(); ++i) {
      const Index bytes =
          static_cast<std::byte*>(runs[i].data) - static_cast<std::byte*>(waiting_[i].data);
      offsets_[i].push_back(bytes / size_of(runs[i].dtype) + runs[i].offset_of(item));
    }
    if (std::ssize(offsets_[0]) == careful_->code_.items()) redo();
  }

  void redo() {
    if (offsets_.empty() || offsets_[0].empty()) return;
    TileItems items = items_of(waiting_);
    items.count = std::ssize(offsets_[0]);
    for (std::size_t i = 0; i < waiting_.size(); ++i) {
      waiting_[i].count = items.count;
      waiting_[i].offsets = offsets_[i].data();
    }
    std::unique_ptr<Tile> tile = careful_->borrow();
    std::vector<Index> none;
    tile->prepare(call_, items);
    raise(tile->run(items, none));
    tile->drain(totals_);
    careful_->give_back(std::move(tile));
    for (std::vector<Index>& offsets : offsets_) offsets.clear();
  }

  TileRunner& runner_;
  std::uint64_t call_;
  std::span<const View> stacks_;
  const Status& status_;
  std::span<double> totals_;
  TileRunner* careful_ = nullptr;
  std::vector<ItemRun> waiting_;             // the doubted items, by stack
  std::vector<std::vector<Index>> offsets_;  // theirs
};

TileRunner::TileRunner(std::shared_ptr<const Graph> graph, std::vector<bool> alike,
                       const TiledBackend& backend, bool is_careful)
    : alike_(std::move(alike)),
      summed_(alike_.begin() + graph->arguments.size(), alike_.end()),
      code_(lowered_for(backend, std::move(graph), alike_, is_careful), backend) {}

TileRunner::~TileRunner() {
  for (std::atomic<Tile*>& place : idle_) delete place.load();  // NOLINT(*-owning-memory)
}

TileRunner& TileRunner::careful() {
  return *careful_.get(true, [&] {
    return std::make_shared<TileRunner>(code_.lowered.graph, alike_, code_.backend, true);
  });
}

std::unique_ptr<Tile> TileRunner::borrow() {
  for (std::atomic<Tile*>& place : idle_) {
    if (place.load(std::memory_order_relaxed) == nullptr) continue;
    if (Tile* const idle = place.exchange(nullptr)) return std::unique_ptr<Tile>(idle);
  }
  return std::make_unique<Tile>(code_, summed_);
}

void TileRunner::give_back(std::unique_ptr<Tile> tile) {
  for (std::atomic<Tile*>& place : idle_) {
    Tile* none = nullptr;
    if (place.compare_exchange_strong(none, tile.get())) return void(tile.release());  // NOLINT
  }
}

void TileRunner::run(const Shape& batch, std::vector<View> stacks, const Status& status,
                     const Context& context) {
  if (status.info) stacks.push_back(status.info);
  merge_batch_axes(batch, stacks);
  const Cut cut(stacks[0], code_);

  std::vector<const View*> summed;
  Index sums = 0;
  for (std::size_t i = 0; i < summed_.size(); ++i) {
    if (!summed_[i]) continue;
    const View& stack = *summed.emplace_back(&stacks[code_.lowered.arguments.size() + i]);
    sums += stack.rows() * stack.cols();
  }
  std::vector<double> totals(cut.ranges() * sums);

  const std::uint64_t call = ++calls_;
  parallel_for({thread_count(context), &context.interrupted}, cut.ranges(), [&](Index range) {
    Range(*this, call, stacks, status, std::span(totals).subspan(range * sums, sums))
        .run(cut, cut.first_tile(range), cut.first_tile(range + 1));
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
