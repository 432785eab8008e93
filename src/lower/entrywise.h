// The primitives of which one entry can be computed by itself.
#pragma once

#include "lower/sums.h"

namespace lanewise {

class Entrywise {
 public:
  /// What an entry of a step costs.
  enum class Cost : std::uint8_t {
    none,      ///< there are no instructions for it
    nothing,   ///< it is an entry of an input
    little,    ///< plain arithmetic
    by_entry,  ///< the same, but the instructions depend on the position, so no loop can serve
    much,      ///< an elementary function
  };

  Entrywise(ssa::Builder& builder, ValueTable& values, Sums& sums)
      : builder_(builder), values_(values), sums_(sums) {}

  [[nodiscard]] Cost cost_of(const Step& step) const;
  Entry entry(const Step& step, const Position& at);
  /// x + y, or x y, for a type that has instructions.
  Entry added(DType dtype, Entry x, Entry y);
  Entry multiplied(DType dtype, Entry x, Entry y);

  /// Where a traced index points in a value of this size: to entry 0 unless it is inside.
  struct Indexed {
    ssa::Id is_inside;
    ssa::Offset entry;
  };
  Indexed indexed(Entry index, Index size);
  Entry chosen(ssa::Id mask, Entry yes, Entry no);

 private:
  [[nodiscard]] Cost own_cost_of(const Step& step) const;
  Entry foreign_entry(const Step& step, const Position& at);
  Entry constant(DType dtype, double value);
  Entry combination(const Step& step, const Position& at);
  ssa::Id function_value(const Step& step, const Position& at);
  ssa::Id is_nonzero(ssa::Id x);

  ssa::Builder& builder_;
  ValueTable& values_;
  Sums& sums_;
};

/// Those of a `take` or a `scatter_add`. Null unless they are constants.
const std::vector<double>* constant_indices(const Step& step);

}  // namespace lanewise
