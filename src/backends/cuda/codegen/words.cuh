// Part of each generated kernel's text: how words hold numbers. `real` is the program's type, and
// `Bits` the unsigned integer of its size.

namespace lanewise::gpu {

using Index = long long;
using F = EntryFunction;

template <class To, class From>
LANEWISE_DEVICE To same_bits(From x) {
  To y;
  memcpy(&y, &x, sizeof y);
  return y;
}

LANEWISE_DEVICE Bits bits_of(real x) { return same_bits<Bits>(x); }
LANEWISE_DEVICE real real_of(Bits x) { return same_bits<real>(x); }
LANEWISE_DEVICE SignedBits signed_of(real x) { return same_bits<SignedBits>(x); }

struct Float16 {
#ifdef __CUDA_ARCH__
  LANEWISE_DEVICE explicit Float16(float x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); }
  LANEWISE_DEVICE explicit operator float() const {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
  }
#else
  LANEWISE_DEVICE explicit Float16(float x) : bits(same_bits<unsigned short>(_Float16(x))) {}
  LANEWISE_DEVICE explicit operator float() const { return same_bits<_Float16>(bits); }
#endif
  Float16() = default;

  unsigned short bits;
};

struct BFloat16 {
  /// To the nearest, and at a tie to the even one.
  LANEWISE_DEVICE explicit BFloat16(float x) {
    const auto all = same_bits<unsigned>(x);
    bits = x != x ? 0x7FC0U : (all + 0x7FFFU + (all >> 16U & 1U)) >> 16U;
  }
  LANEWISE_DEVICE explicit operator float() const {
    return same_bits<float>(unsigned{bits} << 16U);
  }
  BFloat16() = default;

  unsigned short bits;
};

/// A narrow number is a word's low bits, and a wide one has its low half first.
template <class T>
LANEWISE_DEVICE T from_words(real low, real high = 0) {
  std::uint64_t all = bits_of(low);
  if constexpr (sizeof(T) > sizeof(real)) all |= std::uint64_t{bits_of(high)} << 32U;
  return same_bits<T>(all);
}

template <int kWord, class T>
LANEWISE_DEVICE real to_word(T x) {
  std::uint64_t all = 0;
  memcpy(&all, &x, sizeof x);
  return real_of(static_cast<Bits>(all >> 32U * kWord));
}

/// A word for what memory holds: a half type's is a float, and a byte's a boolean.
template <class Part>
LANEWISE_DEVICE real word_of(Part x) {
  if constexpr (std::same_as<Part, std::uint8_t>) {
    return x != 0 ? 1 : 0;
  } else if constexpr (std::same_as<Part, Float16> || std::same_as<Part, BFloat16>) {
    return to_word<0>(static_cast<float>(x));
  } else {
    return to_word<0>(x);
  }
}

template <class Part>
LANEWISE_DEVICE Part part_of(real word) {
  if constexpr (std::same_as<Part, std::uint8_t>) {
    return word != 0 ? 1 : 0;
  } else if constexpr (std::same_as<Part, Float16> || std::same_as<Part, BFloat16>) {
    return Part(from_words<float>(word));
  } else {
    return from_words<Part>(word);
  }
}

}  // namespace lanewise::gpu
