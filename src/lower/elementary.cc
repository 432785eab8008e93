#include "lower/elementary.h"

#include "small/elementary/functions.h"

namespace lanewise {
namespace {

template <class R>
ssa::Id value_of(EntryFunction function, recorded::Vec<R> x, recorded::Vec<R> y) {
  if (function == EntryFunction::power) {
    const std::optional<double> exponent = recorded::Recording::builder().number_of(y.id);
    if (exponent && recorded::elementary::has_constant_power(*exponent))
      return recorded::elementary::constant_power<R>(x, *exponent).v.id;
  }
  // A GPU's own library is built on instructions that it has for these.
  if (recorded::guards() && !is_plain_arithmetic(function))
    return recorded::Recording::builder().typed(ssa::Opcode::function, x.id, y.id, function);
#define LANEWISE_VALUE(name) &recorded::vector_value<R, EntryFunction::name>,
  static constexpr std::array kAll{LANEWISE_FOR_EACH_ENTRY_FUNCTION(LANEWISE_VALUE)};
#undef LANEWISE_VALUE
  return kAll[static_cast<int>(function)](x, y, y).id;
}

}  // namespace

bool is_plain_arithmetic(EntryFunction function) {
  using enum EntryFunction;
  return function <= root || (function >= add && function <= direction) || function == copysign ||
         function >= minimum;
}

ssa::Id record_function(ssa::Builder& builder, EntryFunction function, ssa::Id x, ssa::Id y) {
  const recorded::Recording recording(builder);
  return builder.real() == DType::float64 ? value_of<double>(function, {x}, {y})
                                          : value_of<float>(function, {x}, {y});
}

}  // namespace lanewise
