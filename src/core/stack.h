// Finds and converts the elements of a task's operands in host memory.
#pragma once

#include <complex>
#include <limits>
#include <type_traits>

#include "lanewise/view.h"

namespace lanewise {

template <class T>
using RealOf = decltype(std::abs(T{}));

template <class T>
inline constexpr bool kIsComplex = !std::is_same_v<T, RealOf<T>>;

template <class T>
using ComplexOf = std::complex<RealOf<T>>;

template <class T>
T conjugate(T value) {
  if constexpr (kIsComplex<T>) return std::conj(value);
  return value;
}

/// NaN, in both parts if T is complex.
template <class T>
constexpr T not_a_number() {
  constexpr auto kNaN = std::numeric_limits<RealOf<T>>::quiet_NaN();
  if constexpr (kIsComplex<T>) return {kNaN, kNaN};
  return kNaN;
}

/// Calls `visit(T{})` with the type in which arithmetic on `dtype` is done.
template <class Visit>
void with_compute_type(DType dtype, Visit visit) {
  switch (dtype) {
    case DType::float64: return visit(double{});
    case DType::complex64: return visit(std::complex<float>{});
    case DType::complex128: return visit(std::complex<double>{});
    default: return visit(float{});
  }
}

/// The offset, in elements, of the matrix at a row-major position in the batch.
template <class Byte>
Index matrix_offset(const BasicView<Byte>& stack, Index position) {
  Index offset = 0;
  for (int axis = stack.rank() - 3; axis >= 0; position /= stack.shape()[axis--]) {
    offset += position % stack.shape()[axis] * stack.strides()[axis];
  }
  return offset;
}

/// The element at an offset, as a T: the view's own type, or float for the half types.
template <class T>
T read_element(const ConstView& view, Index offset) {
  if constexpr (std::is_same_v<T, float>) {
    if (view.dtype() == DType::float16) return T(static_cast<const Float16*>(view.data())[offset]);
    if (view.dtype() == DType::bfloat16)
      return T(static_cast<const BFloat16*>(view.data())[offset]);
  }
  const T value = static_cast<const T*>(view.data())[offset];
  return view.is_conjugated() ? conjugate(value) : value;
}

template <class T>
void write_element(const View& view, Index offset, T value) {
  if constexpr (std::is_same_v<T, float>) {
    if (is_half(view.dtype())) {
      static_cast<std::uint16_t*>(view.data())[offset] =
          view.dtype() == DType::float16 ? Float16(value).bits : BFloat16(value).bits;
      return;
    }
  }
  static_cast<T*>(view.data())[offset] = value;
}

}  // namespace lanewise
