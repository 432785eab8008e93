// What the host tells a kernel: where its operands lie, and each block's part of them.
#pragma once

#include <array>

#include "backends/cuda/runtime.h"
#include "lanewise/tasks.h"

namespace lanewise::gpu {

inline constexpr int kMaxBlock = 256;
inline constexpr int kGridAxes = 3;
/// The widest load of one thread.
inline constexpr int kPacketBytes = 16;
/// The shared memory that every block keeps at offset 0, for reductions across its warps.
inline constexpr int kReservedBytes = 512;
/// The columns of the integers that go with a matrix. `equilibrate` fills the first two.
inline constexpr int kRowShift = 0, kColShift = 1, kRowOrigin = 2, kColOrigin = 3, kIntegers = 4;

template <class Int>
constexpr Int divide_up(Int value, Int step) {
  return (value + step - 1) / step;
}
template <class Int>
constexpr Int round_up(Int value, Int step) {
  return divide_up(value, step) * step;
}

template <class R>
struct alignas(2 * sizeof(R)) Complex {
  R re, im;
};

/// A stack of matrices with three batch axes, one for each axis of the grid.
struct Operand {
  void* data = nullptr;  ///< null if absent
  std::array<Index, kGridAxes> batch_strides = {};
  Index row_stride = 0, col_stride = 0;
  DType dtype = DType::float32;
  bool conjugated = false;
  bool native = false;
  bool aligned = false;  ///< the first matrix along grid.x always starts a packet
};

/// `Status`, as kernels take it.
struct Report {
  Operand info;
  std::int32_t* flags = nullptr;
};

/// Each matrix's place in the row-major order of its batch.
struct Numbering {
  Index first = 0;
  std::array<Index, kGridAxes> strides = {};
};

/// Cuts a stack of `rows` x `cols` matrices into boxes, one for each block along grid.x.
struct Tiling {
  Index rows = 1, cols = 1;
  int tile_rows = 1, tile_cols = 1;
  int group = 1;    ///< matrices in a box
  Index count = 0;  ///< matrices along grid.x; set for each launch

  /// Boxes of about `elements` entries, whose rows and columns are both long enough to coalesce.
  static Tiling of(Index rows, Index cols, int elements);

  [[nodiscard]] constexpr Index row_tiles() const { return divide_up<Index>(rows, tile_rows); }
  [[nodiscard]] constexpr Index col_tiles() const { return divide_up<Index>(cols, tile_cols); }
};

/// A row-major matrix in shared memory for each matrix of a box.
struct Tiles {
  int offset = 0;                  ///< in bytes
  int stride = 0, row_stride = 0;  ///< in elements
  /// Of a dense tile: its columns, and after how many packets it has one of padding, if ever.
  int cols = 0, period = 0;
};

/// A column-major array for each matrix. Those of `count` matrices lie together, from
/// `count * offset` bytes into shared memory or into the workspace in global memory.
template <class T>
struct Region {
  Index offset = 0;
  int stride = 0, leading = 0;  ///< in elements
  int rows = 0, cols = 0;
  bool is_global = false;
};

/// The integers that every matrix has.
enum Note : std::uint8_t { kInfo, kExponent, kFirst, kLast, kNotes };

/// What a kernel that is compiled for its sizes knows of an operand.
struct Layout {
  static constexpr int kVaries = -1;

  DType dtype;
  bool conjugated, native, aligned;
  int is_present;
  int row_stride, col_stride;
  std::array<int, kGridAxes> batch_strides;
};

/// The same of its blocks. The sides of a matrix vary if it is cut into several boxes.
struct Frame {
  int threads, group, tile_rows, tile_cols, rows, cols;
};

}  // namespace lanewise::gpu
