#include "backends/cuda/geometry.h"

#include <algorithm>
#include <limits>

#include "core/batch.h"
#include "core/message.h"
#include "lanewise/error.h"

namespace lanewise::gpu {

int narrow(Index length) {
  // Loops step past their end by up to a block's width.
  if (length > std::numeric_limits<int>::max() - 4 * kMaxBlock) {
    throw ValueError(message("lanewise: a matrix axis of length ", length,
                             " is too long to factor or permute on a GPU"));
  }
  return static_cast<int>(length);
}

bool is_native(const ConstView& view) {
  const auto size = static_cast<std::uintptr_t>(size_of(view.dtype()));
  return !is_half(view.dtype()) && !view.is_conjugated() &&
         reinterpret_cast<std::uintptr_t>(view.data()) % size == 0;
}

Operand Grid::operator()(const ConstView& stack) const {
  if (!stack) return {};
  const int rank = start_.size();
  Index offset = 0;
  for (int axis = 0; axis < rank; ++axis) offset += start_[axis] * batch_stride(stack, rank, axis);
  // Kernels write only through the operands that were made from a `View`.
  auto* const data = static_cast<std::byte*>(const_cast<void*>(stack.data()));
  Operand operand{.data = data + offset * size_of(stack.dtype()),
                  .row_stride = stack.row_stride(),
                  .col_stride = stack.col_stride(),
                  .dtype = stack.dtype(),
                  .conjugated = stack.is_conjugated(),
                  .native = is_native(stack)};
  for (std::size_t i = 0; i < axes_.size(); ++i) {
    if (extents_.at(i) > 1) operand.batch_strides.at(i) = batch_stride(stack, rank, axes_.at(i));
  }
  const Index steps =
      (operand.batch_strides[1] | operand.batch_strides[2]) * size_of(stack.dtype());
  operand.aligned = (reinterpret_cast<std::uintptr_t>(operand.data) | steps) % kPacketBytes == 0;
  return operand;
}

Layout Grid::layout(const ConstView& stack, int rows, int cols) const {
  if (!stack) return {};
  const Operand x = (*this)(stack);
  // Any stride will do for an axis of length 1.
  const auto known = [](Index length, Index stride, int by_rows, int other) {
    return length == 1 || stride == by_rows ? by_rows : stride == other ? other : Layout::kVaries;
  };
  const auto& [along_x, along_y, along_z] = x.batch_strides;
  return {.dtype = x.dtype,
          .conjugated = x.conjugated,
          .native = x.native,
          .aligned = x.aligned,
          .is_present = 1,
          .row_stride = known(stack.rows(), x.row_stride, cols, 1),
          .col_stride = known(stack.cols(), x.col_stride, 1, rows),
          .batch_strides = {known(extent(0), along_x, rows * cols, 0),
                            known(extent(1), along_y, 0, 0), known(extent(2), along_z, 0, 0)}};
}

Numbering Grid::numbering(const Shape& batch) const {
  const Strides strides = contiguous_strides(batch);
  Numbering numbering;
  for (int axis = 0; axis < batch.size(); ++axis) numbering.first += start_[axis] * strides[axis];
  for (std::size_t i = 0; i < axes_.size() && axes_.at(i) >= 0; ++i) {
    numbering.strides.at(i) = strides[axes_.at(i)];
  }
  return numbering;
}

void Grid::cover(const Shape& batch, Index limit, FunctionRef<void(const Grid&)> visit) {
  Grid grid;
  Shape step;
  while (step.size() < batch.size()) step.push_back(1);
  const int used = std::min(batch.size(), kGridAxes);
  Shape left = batch;
  for (int i = 0; i < used; ++i) {
    // Neighbours along the last axis are usually neighbours in memory.
    const auto* longest = std::max_element(left.begin(), left.end());
    const auto axis = i == 0 && batch[-1] >= kMaxBlock ? batch.size() - 1
                                                       : static_cast<int>(longest - left.begin());
    grid.axes_.at(i) = axis;
    step[axis] = i == 0 ? limit : kShortAxisLimit;
    left[axis] = 0;
  }
  Slab::cover(batch, step, [&](const Slab& slab) {
    grid.start_ = slab.start();
    for (int i = 0; i < used; ++i) grid.extents_.at(i) = slab.shape()[grid.axes_.at(i)];
    visit(grid);
  });
}

Tiling Tiling::of(Index rows, Index cols, int elements) {
  constexpr Index kCoalesced = 64;
  const Index tile_cols = std::min(cols, std::max<Index>(kCoalesced, elements / rows));
  const Index tile_rows = std::clamp<Index>(elements / tile_cols, 1, rows);
  const Index group = std::max<Index>(1, elements / (tile_rows * tile_cols));
  return {rows, cols, narrow(tile_rows), narrow(tile_cols), narrow(group)};
}

Tiles SharedLayout::add(int count, int rows, int cols, int element_size) {
  const int row_stride = cols | 1;
  const int stride = rows * cols == 0 ? 0 : (rows * row_stride) | 1;
  Tiles tiles = add_aligned(count, stride, element_size);
  tiles.row_stride = row_stride;
  return tiles;
}

Tiles SharedLayout::add_dense(int count, int rows, int cols, int element_size) {
  const int bytes = rows * cols * element_size;
  const bool is_padded = bytes > 0 && bytes % (2 * kPacketBytes) == 0;
  Tiles tiles =
      add_aligned(count, (bytes + (is_padded ? kPacketBytes : 0)) / element_size, element_size);
  tiles.row_stride = tiles.cols = cols;
  tiles.period = is_padded ? bytes / kPacketBytes : 0;
  return tiles;
}

Tiles SharedLayout::add_dense_rows(int count, int rows, int cols, int element_size) {
  Tiles tiles = add_dense(count * rows, 1, cols, element_size);
  tiles.row_stride = tiles.stride;
  tiles.stride *= rows;
  return tiles;
}

Tiles SharedLayout::add_packet_rows(int count, int rows, int cols, int element_size) {
  const int each = kPacketBytes / element_size;
  // Odd strides again, but for rows so short that the padding would be much of them.
  const int packets = divide_up(cols, each) | (cols > 2 * each ? 1 : 0);
  Tiles tiles = add_aligned(count, ((rows * packets) | 1) * each, element_size);
  tiles.row_stride = packets * each;
  return tiles;
}

Tiles SharedLayout::add_aligned(int count, int length, int element_size) {
  const Tiles tiles{round_up(bytes_, kPacketBytes), length, length};
  bytes_ = tiles.offset + count * length * element_size;
  return tiles;
}

}  // namespace lanewise::gpu
