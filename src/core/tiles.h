// What a back end offers if it can run a fused function on tiles of items.
//
// A tile holds some items side by side. An entry is one real number of each, in `bytes` consecutive
// bytes, which are a whole number of pairs of vectors.
#pragma once

#include <array>
#include <functional>

#include "lanewise/backend.h"
#include "lanewise/map_tasks.h"

namespace lanewise {

/// `entries` lists its operands as offsets from a base: one after another, and the result first.
struct TileStep {
  const Index* entries = nullptr;
  int rows = 0, cols = 1, depth = 0;
  bool adds = false;
  double alpha = 1;
};

using TileKernel = void (*)(const TileStep& step, Index base, Index bytes);

/// `count` matrices in the caller's memory, of a type that is not complex.
struct ItemRun {
  void* data;
  Index rows, cols, row_stride, col_stride, batch_stride, count;
  DType dtype;
};

/// For one real type.
struct TileKernels {
  Index vector_bytes = 0;
  /// On `rows` entries of each operand.
  std::array<TileKernel, kEntryFunctions> maps = {};
  /// c = alpha a b + add. Its entries are in the order of their use: a in panels of `block_rows`
  /// rows, column by column; bᵀ likewise; then block by block, each row by row, c and perhaps add.
  TileKernel product = nullptr;
  int block_rows = 0, block_cols = 0;
  /// From complex entries, twice as long, to their parts (re, im, z), and back (z, re, im).
  TileKernel separate = nullptr, interleave = nullptr;
  /// To and from consecutive entries. Spare places repeat the last item.
  void (*load)(const ItemRun& from, std::byte* entries, Index bytes) = nullptr;
  void (*store)(const ItemRun& to, std::byte* entries, Index bytes) = nullptr;
};

class TiledBackend : public Backend {
 public:
  /// Null if it has none.
  [[nodiscard]] virtual const TileKernels* tile_kernels(DType real) const = 0;
  /// A function that runs a copy of the task on the calling thread. Empty if there is no kernel.
  [[nodiscard]] virtual std::function<void()> bound(const AnyTask& task) const = 0;
};

}  // namespace lanewise
