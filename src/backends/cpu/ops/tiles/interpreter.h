#pragma once

#include "backends/cpu/simd/pack.h"
#include "core/tiles.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

template <class R>
inline constexpr Index kVectorBytes = kLanes<R> * sizeof(R);

/// See `TileKernels::interpret`.
template <class R>
void interpret(const ssa::Program& program, const ssa::Segment& segment, const std::int32_t* places,
               const Entries& tile, const Entries& values);

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
