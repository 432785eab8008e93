// What a back end offers if it can run a fused function on tiles of items.
//
// A tile holds some items side by side, one in each SIMD lane. An entry is one word of each of
// them, and fills a whole number of vectors.
#pragma once

#include <functional>

#include "lanewise/backend.h"

namespace lanewise {

namespace ssa {
struct Program;
struct Segment;
}  // namespace ssa

/// Consecutive entries of a tile.
struct Entries {
  std::byte* first;
  Index bytes;   ///< of each
  Index stride;  ///< from one to the next

  [[nodiscard]] std::byte* operator[](Index entry) const { return first + entry * stride; }
  [[nodiscard]] Entries from(Index entry) const { return {(*this)[entry], bytes, stride}; }
};

/// `count` matrices in the caller's memory, of a type that is not complex.
struct ItemRun {
  void* data;
  Index rows, cols, row_stride, col_stride, batch_stride, count;
  DType dtype;
  /// If not null, each matrix's offset from `data`, in place of a multiple of the batch stride.
  const Index* offsets = nullptr;

  [[nodiscard]] Index offset_of(Index item) const {
    return offsets != nullptr ? offsets[item] : item * batch_stride;
  }
};

/// Calls `visit` with the offset of each entry of one matrix of a run.
template <class Visit>
void for_each_entry(const ItemRun& run, Index item, Visit visit) {
  for (Index i = 0; i < run.rows; ++i) {
    for (Index j = 0; j < run.cols; ++j) {
      const Index offset = run.offset_of(item) + i * run.row_stride + j * run.col_stride;
      visit(offset);
    }
  }
}

/// For one real type.
struct TileKernels {
  Index vector_bytes = 0;
  /// Whether its fused products are fused, which src/small needs for its accuracy.
  bool has_fma = false;
  bool estimates_roots = false;
  /// Runs a segment of a program. Value i is entry `places[i]` of `values`.
  void (*interpret)(const ssa::Program& program, const ssa::Segment& segment,
                    const std::int32_t* places, const Entries& tile,
                    const Entries& values) = nullptr;
  /// For a run of the real type with no `offsets`. Spare lanes repeat the last item, and
  /// `store` counts on that.
  void (*load)(const ItemRun& from, const Entries& to) = nullptr;
  void (*store)(const ItemRun& to, const Entries& from) = nullptr;
  /// totals += terms, for `count` entries.
  void (*add)(const Entries& totals, const Entries& terms, Index count) = nullptr;
  void (*copy)(const Entries& to, const Entries& from, Index count) = nullptr;
  /// Packs an entry's first booleans into words, from the lowest bit. Returns how many are true.
  Index (*pack_bits)(const std::byte* entry, Index count, std::uint64_t* bits) = nullptr;
};

class TiledBackend : public Backend {
 public:
  /// Null if it has none.
  [[nodiscard]] virtual const TileKernels* tile_kernels(DType real) const = 0;
  /// A function that runs a copy of the task on the calling thread. Empty if there is no kernel.
  [[nodiscard]] virtual std::function<void()> bound(const AnyTask& task) const = 0;
};

}  // namespace lanewise
