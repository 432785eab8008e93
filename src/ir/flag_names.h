// Flags by the names that they have in Python and in the text form.
#pragma once

#include <string_view>

#include "ir/operation.h"

namespace lanewise {

/// Calls `visit(name, member)` on each flag that an operation may declare.
template <class AnyFlags, class Visit>
void for_each_flag(const Operation& operation, AnyFlags& flags, Visit visit) {
  visit("trans", flags.trans);
  visit("trans_a", flags.trans);
  visit("trans_b", flags.trans_b);
  // Of a rectangle, all that can be assumed is its rank.
  operation.inputs[0].core == "mn" ? visit("assume", flags.rank) : visit("assume", flags.assume);
  visit("upper", flags.triangle);
  visit("unit_diagonal", flags.unit_diagonal);
  visit("left", flags.left);
  visit("vector", flags.vector);
  visit("pivot", flags.pivot);
  visit("alpha", flags.alpha);
  visit("p", flags.power);
  visit("mode", flags.mode);
  visit("signs", flags.signs);
  visit("output", flags.output);
  visit("full_matrices", flags.full_matrices);
  visit("rotation", flags.rotation);
  visit("rtol", flags.rtol);
  visit("hermitian", flags.hermitian);
  visit("function", flags.function);
  visit("save", flags.save);
}

/// The spelling of each value of an enumeration.
template <std::size_t kCount>
using Words = std::array<std::string_view, kCount>;
constexpr Words<3> words_of(Trans /*flag*/) { return {"N", "T", "C"}; }
constexpr Words<2> words_of(Assume /*flag*/) { return {"general", "positive_definite"}; }
constexpr Words<2> words_of(Rank /*flag*/) { return {"general", "full_rank"}; }
constexpr Words<3> words_of(QrMode /*flag*/) { return {"reduced", "complete", "r"}; }
constexpr Words<3> words_of(QrTask::Signs /*flag*/) {
  return {"nonnegative", "lapack", "lapack_or_nan"};
}
constexpr Words<2> words_of(SchurOutput /*flag*/) { return {"real", "complex"}; }
constexpr Words<3> words_of(SpectrumTask::Function /*flag*/) { return {"power", "log", "exp"}; }

/// Whether it is among those that the operation's public function takes.
bool declares_flag(const Operation& operation, std::string_view name);

template <class Flag>
concept Worded = requires(Flag flag) { words_of(flag); };

/// A flag's value as Python, XLA or a text holds it. Each reading throws if the value is of another
/// kind.
class FlagValue {
 public:
  virtual ~FlagValue() = default;
  [[nodiscard]] virtual bool is_none() const { return false; }
  /// `expected` lists the words that would do.
  [[nodiscard]] virtual std::string_view text(FunctionRef<std::string()> expected) const = 0;
  [[nodiscard]] virtual bool truth() const = 0;
  [[nodiscard]] virtual std::complex<double> number() const = 0;
};

/// Throws `ValueError` for an unknown name or word.
void set_flag(Flags& flags, const Operation& operation, std::string_view function,
              std::string_view name, const FlagValue& value);

}  // namespace lanewise
