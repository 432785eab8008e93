// What the host tells a kernel: its type, where its operands lie, and each block's part of them.
#pragma once

#include <array>

#include "backends/cuda/runtime.h"
#include "core/function_ref.h"
#include "lanewise/tasks.h"

namespace lanewise::gpu {

inline constexpr int kMaxBlock = 256;
inline constexpr int kGridAxes = 3;
/// The widest load of one thread.
inline constexpr int kPacketBytes = 16;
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

/// Calls `visit(T{})` with the type in which arithmetic on `dtype` is done.
template <class Visit>
auto with_scalar(DType dtype, Visit visit) {
  switch (dtype) {
    case DType::float64: return visit(double{});
    case DType::complex64: return visit(Complex<float>{});
    case DType::complex128: return visit(Complex<double>{});
    default: return visit(float{});
  }
}

/// A length that kernels hold in 32 bits, as pivots do. Throws `ValueError` if it is too long.
int narrow(Index length);

/// Whether the elements are the arithmetic type's own, unconjugated, and aligned to their size.
bool is_native(const ConstView& view);

/// A stack of matrices with three batch axes, one for each axis of the grid.
struct Operand {
  void* data = nullptr;  ///< null if absent
  std::array<Index, kGridAxes> batch_strides = {};
  Index row_stride = 0, col_stride = 0;
  DType dtype = DType::float32;
  bool conjugated = false;
  bool native = false;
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

/// The share of a batch that one launch covers. One long axis lies along grid.x, where a block
/// takes several matrices, and the two longest others along grid.y and grid.z. So no kernel divides
/// to find its matrices, and broadcast or unmergeable axes cost nothing.
class Grid {
 public:
  static constexpr Index kShortAxisLimit = 65535;

  /// The length along grid.x, grid.y or grid.z.
  [[nodiscard]] Index extent(int axis) const { return extents_.at(axis); }

  /// The part of a stack that lies in the grid. It must broadcast to the batch.
  Operand operator()(const ConstView& stack) const;

  [[nodiscard]] Numbering numbering(const Shape& batch) const;

  /// Covers a batch with grids whose first extent is at most `limit`.
  static void cover(const Shape& batch, Index limit, FunctionRef<void(const Grid&)> visit);

 private:
  std::array<int, kGridAxes> axes_ = {-1, -1, -1};  // of the batch
  std::array<Index, kGridAxes> extents_ = {1, 1, 1};
  Dims start_;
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
  /// For dense tiles with a packet of padding after each: 2³² over the packets of one, rounded up.
  unsigned padding_rate = 0;
};

/// Lays out a block's shared memory.
class SharedLayout {
 public:
  /// What every block keeps at offset 0, for reductions across its warps.
  static constexpr int kReserved = 512;

  /// Odd strides, so that neither a column nor one entry of every matrix falls in a single bank.
  Tiles add(int count, int rows, int cols, int element_size);
  /// As the matrices lie in a contiguous operand, so that they move in packets. Those that fill
  /// whole packets lie an odd number of them apart, so that each thread can read its own.
  Tiles add_dense(int count, int rows, int cols, int element_size);
  /// Each row starts a packet.
  Tiles add_packet_rows(int count, int rows, int cols, int element_size);
  /// Vectors that start on 16-byte boundaries, if `length` elements are a multiple of that.
  Tiles add_aligned(int count, int length, int element_size);

  [[nodiscard]] int bytes() const { return bytes_; }
  [[nodiscard]] int tile_bytes() const { return bytes_ - kReserved; }

 private:
  int bytes_ = kReserved;
};

}  // namespace lanewise::gpu
