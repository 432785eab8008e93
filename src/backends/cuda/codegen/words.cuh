// Part of each generated kernel's text: how words hold numbers. `real` is the program's type, and
// `UnsignedWord` the unsigned integer of its size.

namespace lanewise::gpu {

using F = EntryFunction;

LANEWISE_DEVICE UnsignedWord bits_of(real x) { return same_bits<UnsignedWord>(x); }
LANEWISE_DEVICE real real_of(UnsignedWord x) { return same_bits<real>(x); }
LANEWISE_DEVICE SignedWord signed_of(real x) { return same_bits<SignedWord>(x); }

/// A narrow number is a word's low bits, and a wide one has its low half first.
template <class T>
LANEWISE_DEVICE T from_words(real low, real high = 0) {
  std::uint64_t all = bits_of(low);
  if constexpr (sizeof(T) > sizeof(real)) all |= std::uint64_t{bits_of(high)} << 32U;
  T x;
  memcpy(&x, &all, sizeof x);
  return x;
}

template <int kWord, class T>
LANEWISE_DEVICE real to_word(T x) {
  std::uint64_t all = 0;
  memcpy(&all, &x, sizeof x);
  return real_of(static_cast<UnsignedWord>(all >> 32U * kWord));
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
