// How the host arrives at a kernel's arguments: its type, its grid and its shared memory.
#pragma once

#include <array>

#include "backends/cuda/device/arguments.h"
#include "core/function_ref.h"

namespace lanewise::gpu {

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

  /// For boxes of `rows` x `cols`. The strides that vary are those that a dense stack lacks.
  [[nodiscard]] Layout layout(const ConstView& stack, int rows, int cols) const;

  [[nodiscard]] Numbering numbering(const Shape& batch) const;

  /// Covers a batch with grids whose first extent is at most `limit`.
  static void cover(const Shape& batch, Index limit, FunctionRef<void(const Grid&)> visit);

 private:
  std::array<int, kGridAxes> axes_ = {-1, -1, -1};  // of the batch
  std::array<Index, kGridAxes> extents_ = {1, 1, 1};
  Dims start_;
};

/// Lays out a block's shared memory.
class SharedLayout {
 public:
  /// Odd strides, so that neither a column nor one entry of every matrix falls in a single bank.
  Tiles add(int count, int rows, int cols, int element_size);
  /// As the matrices lie in a contiguous operand, so that they move in packets. Those that fill
  /// whole packets lie an odd number of them apart, so that each thread can read its own.
  Tiles add_dense(int count, int rows, int cols, int element_size);
  /// The same for threads that each read their own rows: it is those that lie so apart.
  Tiles add_dense_rows(int count, int rows, int cols, int element_size);
  /// Each row starts a packet.
  Tiles add_packet_rows(int count, int rows, int cols, int element_size);
  /// Vectors that start on 16-byte boundaries, if `length` elements are a multiple of that.
  Tiles add_aligned(int count, int length, int element_size);

  [[nodiscard]] int bytes() const { return bytes_; }
  [[nodiscard]] int tile_bytes() const { return bytes_ - kReservedBytes; }

 private:
  int bytes_ = kReservedBytes;
};

}  // namespace lanewise::gpu
