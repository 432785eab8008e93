// One matrix of a run, as the logic that back ends share takes it. See backends/number.h.
#pragma once

#include "backends/cpu/strided.h"
#include "backends/host_number.h"

namespace lanewise::cpu {

template <class T>
struct Entries : Strided<T> {
  using Value = std::remove_const_t<T>;

  Entries() = default;
  explicit Entries(const Strided<T>& run, Index matrix = 0) : Strided<T>(run.from(matrix)) {}

  auto operator()(Index i, Index j) const { return widened(this->value(i, j)); }
  void set(Index i, Index j, Number z) const { Strided<T>::operator()(i, j) = narrowed<Value>(z); }
};

}  // namespace lanewise::cpu
