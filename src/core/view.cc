#include "lanewise/view.h"

#include "core/message.h"
#include "lanewise/error.h"

namespace lanewise {

std::string to_string(Device device) {
  if (device.kind == DeviceKind::cpu) return "cpu";
  if (device.kind == DeviceKind::cuda) return message("cuda:", device.index);
  if (device.kind == DeviceKind::rocm) return message("rocm:", device.index);
  return message("device kind ", static_cast<int>(device.kind), ":", device.index);
}

namespace detail {

void check_element_type(DType held, DType wanted) {
  if (held != wanted) throw TypeError(message("view: it holds ", held, ", not ", wanted));
}

void check_element_count(const Shape& shape, std::size_t count) {
  if (static_cast<std::size_t>(element_count(shape)) != count) {
    throw ValueError(
        message("view: shape ", shape, " needs ", element_count(shape), " elements, got ", count));
  }
}

Index checked_offset(const Shape& shape, const Strides& strides, const Dims& index) {
  bool inside = index.size() == shape.size();
  Index offset = 0;
  for (int axis = 0; inside && axis < shape.size(); ++axis) {
    inside = 0 <= index[axis] && index[axis] < shape[axis];
    if (inside) offset += index[axis] * strides[axis];
  }
  if (!inside) throw ValueError(message("at: index ", index, " is outside shape ", shape));
  return offset;
}

void check_slice(const Shape& shape, int axis, Index start, Index count, Index step) {
  const auto inside = [&](Index i) { return 0 <= i && i < shape[axis]; };
  if (axis < -shape.size() || axis >= shape.size() || count < 0 ||
      (count > 0 && !(inside(start) && inside(start + (count - 1) * step)))) {
    throw ValueError(message("sliced: ", count, " entries from ", start, " in steps of ", step,
                             " do not fit axis ", axis, " of shape ", shape));
  }
}

Strides broadcast_strides(const Shape& from, const Strides& strides, const Shape& to) {
  Strides result = to;
  bool fits = from.size() <= to.size();
  for (int axis = -to.size(); axis < 0; ++axis) {
    const bool repeated = -axis > from.size() || from[axis] == 1;
    fits = fits && (repeated || from[axis] == to[axis]);
    result[axis] = repeated ? 0 : strides[axis];
  }
  if (!fits) throw ValueError(message("broadcast_to: ", from, " does not broadcast to ", to));
  return result;
}

}  // namespace detail
}  // namespace lanewise
