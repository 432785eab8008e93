#include "tile/runner.h"

#include "backends/any_element.h"
#include "core/batch.h"
#include "core/pool.h"
#include "core/threads.h"
#include "tile/tile.h"

namespace lanewise {
namespace {

/// The last, unless it is too short to fill tiles well.
int axis_for_tiles(const Shape& batch) {
  constexpr Index kLongEnough = 256;
  int best = batch.size() - 1;
  for (int axis = best - 1; axis >= 0 && batch[best] < kLongEnough; --axis) {
    if (batch[axis] > batch[best]) best = axis;
  }
  return best;
}

/// How a batch is cut into tiles, and those into ranges. It depends on the batch alone, so a sum
/// over the ranges has the same order on any number of threads.
class Cut {
 public:
  Cut(const Shape& batch, int axis, const TileCode& code)
      : batch_(batch), items_(code.items()), axis_(axis) {
    constexpr Index kMostRanges = 256;
    constexpr Index kRangeCost = 100'000;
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

}  // namespace

/// The code for one layout of the operands, and the tiles that threads have left for it.
class TileRunner::Variant : public TileCode {
 public:
  using TileCode::TileCode;
  Variant(const Variant&) = delete;
  Variant& operator=(const Variant&) = delete;
  ~Variant() {
    for (std::atomic<Tile*>& place : idle_) delete place.load();  // NOLINT(*-owning-memory)
  }

  std::unique_ptr<Tile> borrow() {
    for (std::atomic<Tile*>& place : idle_) {
      if (place.load(std::memory_order_relaxed) == nullptr) continue;
      if (Tile* const idle = place.exchange(nullptr)) return std::unique_ptr<Tile>(idle);
    }
    return std::make_unique<Tile>(*this);
  }

  void give_back(std::unique_ptr<Tile> tile) {
    constexpr Index kMostKeptBytes = 64 << 20;
    if (lowered.program.entries * stride > kMostKeptBytes) return;
    for (std::atomic<Tile*>& place : idle_) {
      Tile* none = nullptr;
      if (place.compare_exchange_strong(none, tile.get())) return void(tile.release());  // NOLINT
    }
  }

 private:
  std::array<std::atomic<Tile*>, 64> idle_ = {};
};

/// One thread's work on some tiles of a call. Doubted items wait until they fill a careful tile.
class TileRunner::Range {
 public:
  Range(TileRunner& runner, std::uint64_t call, std::span<const View> stacks, const Status& status,
        std::span<double> totals)
      : runner_(runner), call_(call), stacks_(stacks), status_(status), totals_(totals) {}

  void run(Variant& code, const Cut& cut, Index first, Index end) {
    constexpr Index kTilesSummedInPlace = 64;  // after which the sums go on in double precision
    const Index width = code.items();
    std::unique_ptr<Tile> tile = code.borrow();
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
      items.continues = left > width;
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
    code.give_back(std::move(tile));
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
      careful_ = &runner_.variant({}, true);
      waiting_.assign(runs.begin(), runs.end());
      offsets_.resize(runs.size());
    }
    for (std::size_t i = 0; i < runs.size(); ++i) {
      const Index bytes =
          static_cast<std::byte*>(runs[i].data) - static_cast<std::byte*>(waiting_[i].data);
      offsets_[i].push_back(bytes / size_of(runs[i].dtype) + runs[i].offset_of(item));
    }
    if (std::ssize(offsets_[0]) == careful_->items()) redo();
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
  Variant* careful_ = nullptr;
  std::vector<ItemRun> waiting_;             // the doubted items, by stack
  std::vector<std::vector<Index>> offsets_;  // theirs
};

TileRunner::Variant& TileRunner::variant(const std::vector<bool>& dense, bool is_careful) {
  return *variants_.get({dense, is_careful}, [&] {
    LoweringOptions options{.layouts = {}, .is_careful = is_careful};
    for (std::size_t i = 0; i < alike_.size(); ++i) {
      const bool is_dense = i < dense.size() && dense[i];
      options.layouts.push_back(alike_[i]  ? OperandLayout::shared
                                : is_dense ? OperandLayout::dense
                                           : OperandLayout::strided);
    }
    return std::make_shared<Variant>(graph_, std::move(options), backend_);
  });
}

bool TileRunner::has_machine_code() { return variant({}, false).machine.has_value(); }

void TileRunner::run(const Shape& batch, std::vector<View> stacks, const Status& status,
                     const Context& context) {
  if (status.info) stacks.push_back(status.info);
  merge_batch_axes(batch, stacks);
  const int axis = axis_for_tiles(stacks[0].batch_shape());

  std::vector<bool> dense;
  std::vector<const View*> summed;
  Index sums = 0;
  for (int i = 0; i < std::ssize(alike_); ++i) {
    const View& x = stacks[i];
    const Index size = x.rows() * x.cols();
    const bool is_flat =
        (x.cols() == 1 || x.col_stride() == 1) && (x.rows() == 1 || x.row_stride() == x.cols());
    dense.push_back(is_flat && x.strides()[axis] == size && size_of(x.dtype()) >= size_of(real()));
    if (i < graph_->arguments.size() || !alike_[i]) continue;
    summed.push_back(&x);
    sums += size;
  }
  Variant& code = variant(dense, false);
  const Cut cut(stacks[0].batch_shape(), axis, code);
  std::vector<double> totals(cut.ranges() * sums);

  const std::uint64_t call = ++calls_;
  parallel_for({thread_count(context), &context.interrupted}, cut.ranges(), [&](Index range) {
    Range(*this, call, stacks, status, std::span(totals).subspan(range * sums, sums))
        .run(code, cut, cut.first_tile(range), cut.first_tile(range + 1));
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
