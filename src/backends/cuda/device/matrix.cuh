// One matrix, as a kernel sees it: in shared memory, or in an operand of any type and layout.
#pragma once

#include "backends/cuda/device/halves.cuh"
#include "backends/cuda/device/scalar.cuh"

namespace lanewise::gpu {

/// A strided matrix of the arithmetic type. Offsets are 32-bit in shared memory.
template <class T, class Offset = int>
struct Matrix {
  T* data;
  Offset row_stride, col_stride;
  int rows, cols;
  bool conjugated = false;  ///< honoured by `value` alone

  __device__ T& operator()(int i, int j = 0) const { return data[i * row_stride + j * col_stride]; }
  [[nodiscard]] __device__ T value(int i, int j) const {
    return conjugate((*this)(i, j), conjugated);
  }

  /// The one that starts at this entry, if each row starts one. Counted in entries, its address
  /// would hide its alignment from the compiler.
  [[nodiscard]] __device__ Packet<T>& packet(int i, int j) const {
    return (&Packet<T>::at(data))[i * (row_stride / Packet<T>::kCount) + j / Packet<T>::kCount];
  }

  [[nodiscard]] __device__ Matrix block(int i, int j, int height, int width) const {
    return {&(*this)(i, j), row_stride, col_stride, height, width, conjugated};
  }
  [[nodiscard]] __device__ Matrix column(int j) const { return block(0, j, rows, 1); }
  [[nodiscard]] __device__ Matrix transposed(bool conjugating = false) const {
    return {data, col_stride, row_stride, cols, rows, conjugated != conjugating};
  }
  [[nodiscard]] __device__ Matrix upside_down() const {
    return {&(*this)(rows - 1, 0), -row_stride, col_stride, rows, cols, conjugated};
  }
  /// Both axes backwards, which turns an upper triangle into a lower one.
  [[nodiscard]] __device__ Matrix reversed() const {
    return upside_down().transposed().upside_down().transposed();
  }

  __device__ void swap(int i, int other, int j) const {
    const T held = (*this)(i, j);
    (*this)(i, j) = (*this)(other, j);
    (*this)(other, j) = held;
  }
};

template <class T>
__device__ Matrix<T> tile(const Tiles& tiles, int slot, int rows, int cols) {
  return {shared_at<T>(tiles.offset) + slot * tiles.stride, tiles.row_stride, 1, rows, cols};
}

/// The offset of an entry of the matrix at `position` along grid.x.
__device__ inline Index offset_of(const Operand& operand, Index position, Index i = 0,
                                  Index j = 0) {
  return position * operand.batch_strides[0] + Index{blockIdx.y} * operand.batch_strides[1] +
         Index{blockIdx.z} * operand.batch_strides[2] + i * operand.row_stride +
         j * operand.col_stride;
}

__device__ inline Index number_of(const Numbering& numbering, Index position) {
  return numbering.first + position * numbering.strides[0] +
         Index{blockIdx.y} * numbering.strides[1] + Index{blockIdx.z} * numbering.strides[2];
}

/// A matrix of a native operand, where it lies.
template <class T>
__device__ Matrix<T, Index> in_place(const Operand& operand, Index position, int rows, int cols) {
  return {static_cast<T*>(operand.data) + offset_of(operand, position), operand.row_stride,
          operand.col_stride, rows, cols};
}

__device__ inline float widen(std::uint16_t bits, DType dtype) {
  return dtype == DType::float16 ? static_cast<float>(same_bits<Float16>(bits))
                                 : static_cast<float>(same_bits<BFloat16>(bits));
}

/// Complex operands need be aligned only to their parts, so these move them part by part.
template <class T>
__device__ T read(const Operand& operand, Index offset) {
  if constexpr (kIsComplex<T>) {
    const auto* parts = static_cast<const Real<T>*>(operand.data) + 2 * offset;
    return conjugate(T{parts[0], parts[1]}, operand.conjugated);
  } else {
    if constexpr (std::same_as<T, float>) {
      if (!operand.native) {
        return widen(static_cast<const std::uint16_t*>(operand.data)[offset], operand.dtype);
      }
    }
    return static_cast<const T*>(operand.data)[offset];
  }
}

template <class T>
__device__ void write(const Operand& operand, Index offset, T value) {
  if constexpr (kIsComplex<T>) {
    auto* parts = static_cast<Real<T>*>(operand.data) + 2 * offset;
    parts[0] = value.re;
    parts[1] = value.im;
  } else {
    if constexpr (std::same_as<T, float>) {
      if (!operand.native) {
        static_cast<std::uint16_t*>(operand.data)[offset] =
            operand.dtype == DType::float16 ? Float16(value).bits : BFloat16(value).bits;
        return;
      }
    }
    static_cast<T*>(operand.data)[offset] = value;
  }
}

/// One matrix of an operand of any kind.
template <class T>
struct Stored {
  const Operand& operand;
  Index position;

  [[nodiscard]] __device__ T operator()(Index i = 0, Index j = 0) const {
    return read<T>(operand, offset_of(operand, position, i, j));
  }
  __device__ void set(Index i, Index j, T value) const {
    write<T>(operand, offset_of(operand, position, i, j), value);
  }
};

/// Records one matrix's `info`.
__device__ inline void report(const Report& to, Index position, int info, bool failed) {
  if (to.info.data != nullptr) write(to.info, offset_of(to.info, position), info);
  if (failed && to.flags != nullptr) {
    atomicOr(to.flags, info < 0 ? int{Status::kBadPivots} : int{Status::kFailed});
  }
}

}  // namespace lanewise::gpu
