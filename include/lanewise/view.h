// Non-owning strided views. The last two axes are the matrix; those before it are the batch.
#pragma once

#include <cstddef>
#include <ranges>
#include <string>
#include <type_traits>
#include <utility>

#include "lanewise/dims.h"
#include "lanewise/dtype.h"

namespace lanewise {

/// The values are DLPack's, and any other of its device codes may be cast to this type.
enum class DeviceKind : std::int32_t { cpu = 1, cuda = 2, rocm = 10 };

struct Device {
  DeviceKind kind = DeviceKind::cpu;
  int index = 0;

  friend bool operator==(Device, Device) = default;
};

std::string to_string(Device device);

namespace detail {
void check_element_type(DType held, DType wanted);
void check_element_count(const Shape& shape, std::size_t count);
Index checked_offset(const Shape& shape, const Strides& strides, const Dims& index);
void check_slice(const Shape& shape, int axis, Index start, Index count, Index step);
Strides broadcast_strides(const Shape& from, const Strides& strides, const Shape& to);
}  // namespace detail

/// Use it as `View` or `ConstView`. Rearranging one costs nothing and moves no data.
/// A default-constructed view is absent: that is how an optional argument is left out.
template <class Byte>
class BasicView {
  static constexpr bool kReadOnly = std::is_const_v<Byte>;
  template <class T>
  using Qualified = std::conditional_t<kReadOnly, const T, T>;

 public:
  BasicView() noexcept {}  // NOLINT(modernize-use-equals-default): `= default` would zero the Dims

  BasicView(Qualified<void>* data, DType dtype, const Shape& shape, const Strides& strides,
            Device device = {})
      : data_(static_cast<Byte*>(data)),
        dtype_(dtype),
        present_(true),
        device_(device),
        shape_(shape),
        strides_(strides) {}

  /// A `View` converts to a `ConstView`.
  template <class Other>
    requires(kReadOnly && !std::is_const_v<Other>)
  BasicView(const BasicView<Other>& other)  // NOLINT(*-explicit-*)
      : BasicView(other.data(), other.dtype(), other.shape(), other.strides(), other.device()) {
    present_ = static_cast<bool>(other);
  }

  explicit operator bool() const noexcept { return present_; }

  [[nodiscard]] Qualified<void>* data() const noexcept { return data_; }
  [[nodiscard]] DType dtype() const noexcept { return dtype_; }
  [[nodiscard]] Device device() const noexcept { return device_; }
  [[nodiscard]] const Shape& shape() const noexcept { return shape_; }
  [[nodiscard]] const Strides& strides() const noexcept { return strides_; }
  [[nodiscard]] int rank() const noexcept { return shape_.size(); }
  [[nodiscard]] Index size() const { return element_count(shape_); }
  /// Whether the values are the complex conjugates of what memory holds.
  [[nodiscard]] bool is_conjugated() const noexcept { return conjugated_; }

  // These need at least two axes.
  [[nodiscard]] Index rows() const noexcept { return shape_[-2]; }
  [[nodiscard]] Index cols() const noexcept { return shape_[-1]; }
  [[nodiscard]] Index row_stride() const noexcept { return strides_[-2]; }
  [[nodiscard]] Index col_stride() const noexcept { return strides_[-1]; }
  [[nodiscard]] Shape batch_shape() const noexcept { return shape_.without_last(2); }

  /// The first element, as a T. Throws `TypeError` if the view holds another type.
  template <Element T>
  [[nodiscard]] Qualified<T>* data_as() const {
    detail::check_element_type(dtype_, dtype_of<T>);
    return static_cast<Qualified<T>*>(data());
  }

  /// One element of host memory as it is stored, with type and bounds checked.
  template <Element T>
  [[nodiscard]] Qualified<T>& at(const Dims& index) const {
    return data_as<T>()[detail::checked_offset(shape_, strides_, index)];
  }

  /// The same memory under another layout, starting `offset` elements on. Unchecked.
  [[nodiscard]] BasicView restrided(const Shape& shape, const Strides& strides,
                                    Index offset = 0) const {
    BasicView result(data_ + offset * size_of(dtype_), dtype_, shape, strides, device_);
    result.conjugated_ = conjugated_;
    return result;
  }

  /// Each matrix transposed. A vector is its own transpose.
  [[nodiscard]] BasicView transposed() const {
    BasicView result = *this;
    if (rank() >= 2) {
      std::swap(result.shape_[-2], result.shape_[-1]);
      std::swap(result.strides_[-2], result.strides_[-1]);
    }
    return result;
  }

  [[nodiscard]] BasicView conjugated() const
    requires kReadOnly
  {
    BasicView result = *this;
    result.conjugated_ = is_complex(dtype_) && !conjugated_;
    return result;
  }

  [[nodiscard]] BasicView adjoint() const
    requires kReadOnly
  {
    return transposed().conjugated();
  }

  /// `count` entries of an axis from `start`, `step` apart. A negative step goes backwards.
  [[nodiscard]] BasicView sliced(int axis, Index start, Index count, Index step = 1) const {
    detail::check_slice(shape_, axis, start, count, step);
    BasicView result = restrided(shape_, strides_, count == 0 ? 0 : start * strides_[axis]);
    result.shape_[axis] = count;
    result.strides_[axis] *= step;
    return result;
  }

  /// With a new axis of length 1 at `axis`. An absent view stays absent.
  [[nodiscard]] BasicView with_axis(int axis) const {
    BasicView result = *this;
    if (present_) {
      result.shape_.insert(axis, 1);
      result.strides_.insert(axis, 0);
    }
    return result;
  }

  [[nodiscard]] BasicView broadcast_to(const Shape& shape) const {
    return restrided(shape, detail::broadcast_strides(shape_, strides_, shape));
  }

 private:
  Byte* data_ = nullptr;
  DType dtype_ = DType::float32;
  bool present_ = false;
  bool conjugated_ = false;
  Device device_;
  Shape shape_;
  Strides strides_;
};

using View = BasicView<std::byte>;
using ConstView = BasicView<const std::byte>;

/// A view of strided memory; read-only if T is const.
template <class T>
  requires Element<std::remove_const_t<T>>
auto view(T* data, const Shape& shape, const Strides& strides, Device device = {}) {
  using Result = std::conditional_t<std::is_const_v<T>, ConstView, View>;
  return Result(data, dtype_of<std::remove_const_t<T>>, shape, strides, device);
}

/// A view of C-contiguous memory.
template <class T>
  requires Element<std::remove_const_t<T>>
auto view(T* data, const Shape& shape) {
  return view(data, shape, contiguous_strides(shape));
}

/// A view of a `std::vector`, `std::array` or `std::span`, whose size must match the shape.
template <std::ranges::contiguous_range Range>
  requires(std::ranges::borrowed_range<Range> && !std::is_array_v<std::remove_reference_t<Range>>)
auto view(Range&& range, const Shape& shape) {
  detail::check_element_count(shape, std::ranges::size(range));
  return view(std::ranges::data(range), shape);
}

}  // namespace lanewise
