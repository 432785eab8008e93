// A hash of text that is the same in every build.
#pragma once

#include <cstdint>
#include <string>

namespace lanewise {

/// 64-bit FNV-1a, in 16 hexadecimal digits.
inline std::string digest_of(std::string_view text) {
  std::uint64_t hash = 0xcbf2'9ce4'8422'2325;
  for (const char letter : text)
    hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100'0000'01b3;
  std::string digits;
  for (int shift = 60; shift >= 0; shift -= 4) digits += "0123456789abcdef"[hash >> shift & 15U];
  return digits;
}

}  // namespace lanewise
