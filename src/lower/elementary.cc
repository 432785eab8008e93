#include "lower/elementary.h"

#include "small/elementary/functions.h"

namespace lanewise {
namespace {

using recorded::Vec;

template <class R>
Vec<R> value_of(EntryFunction function, Vec<R> x, Vec<R> y) {
#define LANEWISE_VALUE(name) &recorded::vector_value<R, EntryFunction::name>,
  static constexpr std::array kAll{LANEWISE_FOR_EACH_ENTRY_FUNCTION(LANEWISE_VALUE)};
#undef LANEWISE_VALUE
  return kAll[static_cast<int>(function)](x, y, y);
}

}  // namespace

ssa::Id record_function(ssa::Builder& builder, EntryFunction function, ssa::Id x, ssa::Id y) {
  const recorded::Recording recording(builder);
  return builder.real() == DType::float64 ? value_of<double>(function, {x}, {y}).id
                                          : value_of<float>(function, {x}, {y}).id;
}

}  // namespace lanewise
