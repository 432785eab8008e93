// The fixtures of the suites: each back end and element type, and with them each operation.
#pragma once

#include <gtest/gtest.h>

#include "support/platform.h"
#include "support/problem.h"

namespace lanewise::test {

struct Target {
  const Backend* backend;
  DType dtype;
  const Operation* operation;  ///< null where the test names its own
};

/// In the letters that the name of a test may have.
std::string name_of(const Backend& backend);

/// As "avx2_float32_solve", which ends the name of a test.
std::ostream& operator<<(std::ostream& stream, const Target& target);

/// The platform's back ends and types, with each operation that `wanted` accepts if it is given.
std::vector<Target> targets(bool (*wanted)(const Operation&) = nullptr);
inline bool any_operation(const Operation& /*operation*/) { return true; }

class TargetTest : public testing::TestWithParam<Target> {
 protected:
  static const Backend& backend() { return *GetParam().backend; }
  static DType dtype() { return GetParam().dtype; }
  static const Operation& operation() { return *GetParam().operation; }

  /// The platform's, or just one for each kernel if the operation is composed of others.
  static const std::vector<Index>& sizes() {
    return operation().is_composed() ? platform().tier_sizes : platform().sizes;
  }
  /// The largest order whose bits do not depend on the batch. Some operations work at twice theirs.
  static Index same_bits_limit() {
    const std::string_view name = operation().name;
    return name.ends_with("_are") || name == "logm" ? 32 : 64;
  }
  /// The operation's variants in turn, so that a sweep over something else meets them all.
  Flags next_flags();
  /// Of order n, with the widths in turn, and by turns square, tall and wide.
  Extents next_extents(Index n);
  Problem sample(const Flags& flags, const Extents& extents, Index count,
                 std::span<const Kind> kinds = std::span(kKinds).first(1));

  static Outcome run(const Problem& problem, const Setting& setting = {}) {
    return test::run(backend(), problem, setting);
  }
  static testing::AssertionResult solves(const Problem& problem, const Setting& setting = {}) {
    return is_accurate(problem, run(problem, setting));
  }

  Random& random() { return random_; }

 private:
  Random random_{static_cast<std::uint64_t>(dtype())};
  std::size_t flags_turn_ = 0;
  std::size_t extents_turn_ = 0;
};

/// Runs a fixture's tests on `targets(wanted)`.
#define LANEWISE_INSTANTIATE(fixture, wanted)                             \
  INSTANTIATE_TEST_SUITE_P(, fixture, testing::ValuesIn(targets(wanted)), \
                           testing::PrintToStringParamName())

}  // namespace lanewise::test
