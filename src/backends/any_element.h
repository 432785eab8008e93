// Elements whose type is known only at run time, for the tasks of map_tasks.h. None is complex, and
// the caller deals with the half types.
#pragma once

#include <limits>

#include "backends/converted.h"
#include "lanewise/tasks.h"

namespace lanewise {

/// Calls `visit(T{})` with the type in memory. A boolean is a byte, and true unless that is 0.
template <class Visit>
LANEWISE_ON_ANY_DEVICE auto with_stored_type(DType dtype, Visit visit) {
  switch (dtype) {
    case DType::float64: return visit(double{});
    case DType::int32: return visit(std::int32_t{});
    case DType::int64: return visit(std::int64_t{});
    case DType::boolean: return visit(std::uint8_t{});
    default: return visit(float{});
  }
}

template <class T, class Stored>
LANEWISE_ON_ANY_DEVICE T loaded(Stored x) {
  if constexpr (std::same_as<Stored, std::uint8_t>) return x != 0 ? 1 : 0;
  return converted<T>(x);
}

template <class Stored, class T>
LANEWISE_ON_ANY_DEVICE Stored stored(T x) {
  return converted<std::conditional_t<std::same_as<Stored, std::uint8_t>, bool, Stored>>(x);
}

template <class T>
LANEWISE_ON_ANY_DEVICE T load_as(DType dtype, const void* data, Index offset) {
  return with_stored_type(
      dtype, [&]<class S>(S) { return loaded<T>(static_cast<const S*>(data)[offset]); });
}

template <class T>
LANEWISE_ON_ANY_DEVICE void store_as(DType dtype, void* data, Index offset, T value) {
  with_stored_type(dtype, [&]<class S>(S) { static_cast<S*>(data)[offset] = stored<S>(value); });
}

/// Calls `visit(T{})` with the type that `MapTask::arithmetic` would name for operands of this one.
template <class Visit>
void with_arithmetic_type(DType dtype, Visit visit) {
  if (!is_floating(dtype)) return visit(std::int64_t{});
  dtype == DType::float64 ? visit(double{}) : visit(float{});
}

/// A sum that wraps round, since a stored program may hold any offset.
LANEWISE_ON_ANY_DEVICE inline std::int32_t offset_info(std::int32_t info, std::int32_t offset) {
  return static_cast<std::int32_t>(static_cast<std::uint32_t>(info) +
                                   static_cast<std::uint32_t>(offset));
}

}  // namespace lanewise
