// The back ends and types for which there is machine code.
#pragma once

#include <set>

#include "support/fixtures.h"

namespace lanewise::test {

inline std::vector<Target> targets_with_emitters() {
  std::vector<Target> all = targets();
  std::erase_if(all, [](const Target& x) {
    return !std::set<std::string_view>{"avx512", "avx2", "neon"}.contains(x.backend->name()) ||
           (x.dtype != DType::float32 && x.dtype != DType::float64);
  });
  return all;
}

}  // namespace lanewise::test
