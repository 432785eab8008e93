// Flags by their Python names.
#pragma once

#include <string_view>

#include "program/flags.h"

namespace lanewise::bindings {

struct CallFlags : Flags {
  int threads = 0;     ///< for the `Context`
  unsigned needs = 0;  ///< see operations.h
};

/// Calls `visit(name, member)` on each flag that an operation may declare.
template <class AnyFlags, class Visit>
void for_each_flag(AnyFlags& flags, Visit visit) {
  visit("trans", flags.trans);
  visit("trans_a", flags.trans);
  visit("trans_b", flags.trans_b);
  visit("assume", flags.assume);
  visit("upper", flags.triangle);
  visit("unit_diagonal", flags.unit_diagonal);
  visit("left", flags.left);
  visit("vector", flags.vector);
  visit("pivot", flags.pivot);
  visit("alpha", flags.alpha);
  visit("p", flags.power);
  visit("function", flags.function);
  visit("save", flags.save);
}

/// How Python spells each value of an enumeration.
inline constexpr std::array<std::string_view, 3> kTransWords{"N", "T", "C"};
inline constexpr std::array<std::string_view, 2> kAssumeWords{"general", "positive_definite"};
inline constexpr std::array<std::string_view, 3> kFunctionWords{"power", "log", "exp"};

/// A flag's value as Python or XLA holds it. Each reading throws if the value is of another kind.
class FlagValue {
 public:
  virtual ~FlagValue() = default;
  [[nodiscard]] virtual std::string_view text() const = 0;
  [[nodiscard]] virtual bool truth() const = 0;
  [[nodiscard]] virtual std::complex<double> number() const = 0;
};

/// Throws `ValueError` for an unknown name or word.
void set_flag(CallFlags& flags, std::string_view function, std::string_view name,
              const FlagValue& value);

}  // namespace lanewise::bindings
