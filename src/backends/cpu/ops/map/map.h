// What the kernels on entries share. Addresses are integers, since a table holds their offsets.
#pragma once

#include "backends/cpu/simd/pack.h"
#include "lanewise/backend.h"
#include "lanewise/map_tasks.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

template <class R>
inline constexpr Index kVectorBytes = kLanes<R> * sizeof(R);

inline Index address_of(const void* data) { return reinterpret_cast<Index>(data); }

template <class R>
HWY_INLINE R* reals_at(Index address) {
  return reinterpret_cast<R*>(address);  // NOLINT(*-int-to-ptr)
}
template <class R>
HWY_INLINE Vec<R> vector_at(Index address) {
  return hn::LoadU(Tag<R>(), reals_at<R>(address));
}
template <class R>
HWY_INLINE void set_vector_at(Index address, Vec<R> value) {
  hn::StoreU(value, Tag<R>(), reals_at<R>(address));
}

struct TileStep {
  const Index* entries = nullptr;
  int rows = 0;
};
using TileKernel = void (*)(const TileStep& step, Index base, Index bytes);

template <class R>
const std::array<TileKernel, kEntryFunctions>& map_kernels();

void run_map(const MapTask& task, const Context& context);

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
