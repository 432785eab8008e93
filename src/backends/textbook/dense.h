// The matrix of the textbook algorithms: a private row-major copy of one entry of a stack.
#pragma once

#include <algorithm>
#include <vector>

#include "core/pool.h"
#include "core/stack.h"

namespace lanewise::textbook {

template <class T>
class Dense {
 public:
  Dense(Index rows, Index cols)
      : rows_(rows), cols_(cols), values_(static_cast<std::size_t>(rows * cols)) {}

  /// The matrix at `position` in the batch.
  Dense(const ConstView& stack, Index position) : Dense(stack.rows(), stack.cols()) {
    const Index first = matrix_offset(stack, position);
    for_each([&](Index i, Index j, T& value) {
      value = read_element<T>(stack, first + i * stack.row_stride() + j * stack.col_stride());
    });
  }

  /// Rounded or widened.
  template <class Other>
  explicit Dense(const Dense<Other>& other) : Dense(other.rows(), other.cols()) {
    for_each([&](Index i, Index j, T& value) { value = static_cast<T>(other(i, j)); });
  }

  static Dense identity(Index n) {
    Dense result(n, n);
    for (Index i = 0; i < n; ++i) result(i, i) = 1;
    return result;
  }

  void store(const View& stack, Index position) {
    const Index first = matrix_offset(stack, position);
    for_each([&](Index i, Index j, T value) {
      write_element(stack, first + i * stack.row_stride() + j * stack.col_stride(), value);
    });
  }

  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index cols() const { return cols_; }
  T& operator()(Index i, Index j) { return values_[i * cols_ + j]; }
  const T& operator()(Index i, Index j) const { return values_[i * cols_ + j]; }

  template <class Visit>
  void for_each(Visit visit) {
    for (Index i = 0; i < rows_; ++i) {
      poll();
      for (Index j = 0; j < cols_; ++j) visit(i, j, (*this)(i, j));
    }
  }

  [[nodiscard]] std::vector<T> column(Index j) const {
    std::vector<T> entries(rows_);
    for (Index i = 0; i < rows_; ++i) entries[i] = (*this)(i, j);
    return entries;
  }

  /// The leading block, with zeros where it is larger.
  [[nodiscard]] Dense resized(Index rows, Index cols) const {
    Dense result(rows, cols);
    result.for_each([&](Index i, Index j, T& value) {
      if (i < rows_ && j < cols_) value = (*this)(i, j);
    });
    return result;
  }

  friend Dense operator*(const Dense& a, const Dense& b) {
    Dense c(a.rows_, b.cols_);
    for (Index i = 0; i < a.rows_; ++i) {
      poll();
      for (Index k = 0; k < a.cols_; ++k) {
        const T factor = a(i, k);
        for (Index j = 0; j < b.cols_; ++j) c(i, j) += factor * b(k, j);
      }
    }
    return c;
  }

  void fill(T value) { std::fill(values_.begin(), values_.end(), value); }

  void swap_rows(Index i, Index other) {
    for (Index j = 0; j < cols_; ++j) std::swap((*this)(i, j), (*this)(other, j));
  }

  [[nodiscard]] Dense transposed(bool conjugating = false) const {
    Dense result(cols_, rows_);
    result.for_each([&](Index i, Index j, T& value) {
      value = conjugating ? conjugate((*this)(j, i)) : (*this)(j, i);
    });
    return result;
  }

 private:
  Index rows_, cols_;
  std::vector<T> values_;
};

}  // namespace lanewise::textbook
