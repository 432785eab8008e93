// Sizes that may be known at compile time, so that one algorithm serves unrolled and not.
#pragma once

#include "backends/cpu/cutoffs.h"
#include "small/scalar.h"

LANEWISE_BEGIN_SMALL

/// A `Size` is one of these, or an `int`.
template <int kValue>
struct Fixed : std::integral_constant<int, kValue>, std::make_integer_sequence<int, kValue> {};

template <class... Sizes>
inline constexpr bool kIsFixed = (!std::is_integral_v<Sizes> && ...);

/// The most that a size can be.
template <class Size>
inline constexpr int kBound = cpu::cutoffs::kLanes;
template <int kValue>
inline constexpr int kBound<Fixed<kValue>> = kValue;

/// Calls body(0), ..., body(count - 1). A fixed count is unrolled here and now, which makes
/// constants of the bounds of any triangular loops inside.
template <class Body, int... kIndices>
LANEWISE_INLINE void repeat(std::integer_sequence<int, kIndices...> /*count*/,
                            [[maybe_unused]] Body body) {
  (body(kIndices), ...);
}
template <class Body>
LANEWISE_INLINE void repeat(int count, Body body) {
  for (int i = 0; i < count; ++i) body(i);
}

// GCC optimises an inlined body again at each level of inlining, so this must not be a recursion.
template <int kMost, class Steps>
struct WithFixed;
template <int kMost, int... kSteps>
struct WithFixed<kMost, std::integer_sequence<int, kSteps...>> {
  template <class Body>
  LANEWISE_INLINE bool operator()([[maybe_unused]] Index size, [[maybe_unused]] Body body) const {
    return (... || (size == kMost - kSteps && (body(Fixed<kMost - kSteps>()), true)));
  }
};

/// with_fixed<kLeast, kMost>(size, body) calls body(Fixed<size>()) if `size` is between the bounds,
/// and says whether it was.
template <int kLeast, int kMost>
inline constexpr WithFixed<kMost, std::make_integer_sequence<int, std::max(0, kMost - kLeast + 1)>>
    with_fixed;

/// Covers [begin, end) with calls body(start, Fixed<length>()), all but the last of length kBlock.
template <int kBlock, class Integer, class Body>
LANEWISE_INLINE void for_blocks(Integer begin, Integer end, Body body) {
  for (; begin + kBlock <= end; begin += kBlock) body(begin, Fixed<kBlock>());
  with_fixed<1, kBlock - 1>(end - begin, [&](auto rest) LANEWISE_LAMBDA { body(begin, rest); });
}

/// The same for [0, count), compiling only the blocks that a fixed count has.
template <int kBlock, class Size, class Body>
LANEWISE_INLINE void for_blocks(Size count, Body body) {
  if constexpr (kIsFixed<Size>) {
    constexpr int kRest = Size::value % kBlock;
    if constexpr (Size::value >= kBlock) {
      for (int begin = 0; begin + kBlock <= count; begin += kBlock) body(begin, Fixed<kBlock>());
    }
    if constexpr (kRest > 0) body(count - kRest, Fixed<kRest>());
  } else {
    for_blocks<kBlock>(0, count, body);
  }
}

LANEWISE_END_SMALL
