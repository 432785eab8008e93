// A typed run of equally spaced matrices: all that a kernel needs of a view.
#pragma once

#include "core/stack.h"

namespace lanewise::cpu {

template <class T>
struct Strided {
  using Value = std::remove_const_t<T>;

  T* data = nullptr;  ///< null if the operand is absent
  Index rows = 0, cols = 0;
  Index row_stride = 0, col_stride = 0, batch_stride = 0;
  bool conjugated = false;

  static Strided row_major(T* data, Index rows, Index cols, Index row_stride) {
    return {data, rows, cols, row_stride, 1, rows * row_stride};
  }

  explicit operator bool() const { return data != nullptr; }
  operator Strided<const T>() const {  // NOLINT(*-explicit-*): as T* converts to const T*
    return {data, rows, cols, row_stride, col_stride, batch_stride, conjugated};
  }

  /// An entry of the first matrix, as it is stored.
  T& operator()(Index i, Index j) const { return data[i * row_stride + j * col_stride]; }
  [[nodiscard]] Value value(Index i, Index j) const {
    return conjugated ? conjugate<Value>((*this)(i, j)) : (*this)(i, j);
  }

  /// The run from its matrix number `first` on.
  [[nodiscard]] Strided from(Index first) const {
    Strided rest = *this;
    rest.data += first * batch_stride;
    return rest;
  }
  [[nodiscard]] Strided block(Index i, Index j, Index height, Index width) const {
    T* corner = data + i * row_stride + j * col_stride;
    return {corner, height, width, row_stride, col_stride, batch_stride, conjugated};
  }
  [[nodiscard]] Strided transposed() const {
    return {data, cols, rows, col_stride, row_stride, batch_stride, conjugated};
  }
  [[nodiscard]] Strided conjugated_if(bool flip) const {
    return {data, rows, cols, row_stride, col_stride, batch_stride, conjugated != flip};
  }
  /// The rows of the first matrix as a run of 1 x cols matrices.
  [[nodiscard]] Strided each_row() const {
    return {data, 1, cols, cols * col_stride, col_stride, row_stride, conjugated};
  }

  [[nodiscard]] bool has_contiguous_rows() const { return col_stride == 1 || cols == 1; }
  [[nodiscard]] bool has_contiguous_cols() const { return row_stride == 1 || rows == 1; }
  /// Each matrix is C-contiguous.
  [[nodiscard]] bool is_flat() const {
    return has_contiguous_rows() && (row_stride == cols || rows == 1);
  }
  /// The whole run is.
  [[nodiscard]] bool is_dense() const { return is_flat() && batch_stride == rows * cols; }

  /// Sets every entry of the first matrix.
  void fill(Value value) const {
    for (Index i = 0; i < rows; ++i) {
      for (Index j = 0; j < cols; ++j) (*this)(i, j) = value;
    }
  }
};

}  // namespace lanewise::cpu
