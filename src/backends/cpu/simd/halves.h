// Vectors of reals from and to memory, which may hold them in a half type.
#pragma once

#include "backends/cpu/simd/target.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

template <class D>
HWY_INLINE hn::Vec<D> load_reals(D d, const hn::TFromD<D>* from) {
  return hn::LoadU(d, from);
}

template <class D>
HWY_INLINE void store_reals(hn::Vec<D> reals, D d, hn::TFromD<D>* to) {
  hn::StoreU(reals, d, to);
}

// Highway 1.0 truncates to float16 where it has no instruction for it, and always to bfloat16.
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
#define LANEWISE_HALF_VECTORS 1

template <class D>
HWY_INLINE hn::Vec<D> load_reals(D d, const Float16* from) {
  const hn::Rebind<hwy::float16_t, D> halves;
  return hn::PromoteTo(d, hn::LoadU(halves, reinterpret_cast<const hwy::float16_t*>(from)));
}

template <class D>
HWY_INLINE void store_reals(hn::Vec<D> reals, D /*d*/, Float16* to) {
  const hn::Rebind<hwy::float16_t, D> halves;
  hn::StoreU(hn::DemoteTo(halves, reals), halves, reinterpret_cast<hwy::float16_t*>(to));
}

template <class D>
HWY_INLINE hn::Vec<D> load_reals(D d, const BFloat16* from) {
  if constexpr (hn::MaxLanes(D()) == 8) {  // one shuffle, which leaves the ports to the products
    alignas(32) static constexpr std::uint32_t kSources[] = {0x01008080, 0x03028080, 0x05048080,
                                                             0x07068080, 0x09088080, 0x0B0A8080,
                                                             0x0D0C8080, 0x0F0E8080};
    const auto twice = hn::LoadDup128(hn::Repartition<std::uint16_t, D>(), &from->bits);
    return hn::BitCast(
        d, hn::TableLookupBytesOr0(twice, hn::Load(hn::RebindToUnsigned<D>(), kSources)));
  } else {
    const auto bits = hn::LoadU(hn::Rebind<std::uint16_t, D>(), &from->bits);
    return hn::BitCast(d, hn::ShiftLeft<16>(hn::PromoteTo(hn::RebindToUnsigned<D>(), bits)));
  }
}

/// To nearest, with ties to even. The lower half of a NaN must be zero, or it could carry. It is in
/// those that arithmetic makes, or passes on from a bfloat16.
template <class D>
HWY_INLINE void store_reals(hn::Vec<D> reals, D /*d*/, BFloat16* to) {
  const hn::RebindToUnsigned<D> words;
  const auto word = hn::BitCast(words, reals);
  const auto odd = hn::And(hn::ShiftRight<16>(word), hn::Set(words, 1U));
  const auto upper = hn::ShiftRight<16>(hn::Add(hn::Add(word, hn::Set(words, 0x7FFFU)), odd));
  const hn::Rebind<std::uint16_t, D> halves;
  hn::StoreU(hn::DemoteTo(halves, hn::BitCast(hn::RebindToSigned<D>(), upper)), halves, &to->bits);
}
#else
#define LANEWISE_HALF_VECTORS 0
#endif

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
