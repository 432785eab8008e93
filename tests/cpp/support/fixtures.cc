#include "support/fixtures.h"

#include <algorithm>

namespace lanewise::test {

std::string name_of(const Backend& backend) {
  std::string name(backend.name());
  std::ranges::replace(name, '-', '_');
  return name;
}

std::ostream& operator<<(std::ostream& stream, const Target& target) {
  stream << name_of(*target.backend) << '_' << to_string(target.dtype);
  return target.operation == nullptr ? stream : stream << '_' << target.operation->name;
}

std::vector<Target> targets(bool (*wanted)(const Operation&)) {
  std::vector<Target> all;
  for (const Backend* backend : platform().backends) {
    for (const DType dtype : platform().dtypes) {
      if (wanted == nullptr) all.push_back({backend, dtype, nullptr});
      for (const Operation& operation : operations()) {
        if (wanted != nullptr && wanted(operation)) all.push_back({backend, dtype, &operation});
      }
    }
  }
  return all;
}

Flags TargetTest::next_flags() {
  // A step that shares no factor with the count changes every flag often, and misses no variant.
  const std::vector<Flags>& variants = operation().variants;
  return variants[flags_turn_++ * 17 % variants.size()];
}

Extents TargetTest::next_extents(Index n) {
  const std::vector<Index>& widths = platform().widths;
  const std::size_t turn = extents_turn_++;
  const std::size_t choice = turn % (widths.size() + 1);
  const std::array rows = {n, n, n + 1 + random().below(n + 2), n, n - random().below(n)};
  return {n, choice < widths.size() ? widths[choice] : n, rows.at(turn % rows.size())};
}

Problem TargetTest::sample(const Flags& flags, const Extents& extents, Index count,
                           std::span<const Kind> kinds) {
  return Problem::sample(operation(), {dtype(), flags, extents}, count, random_, kinds);
}

}  // namespace lanewise::test
