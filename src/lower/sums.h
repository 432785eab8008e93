// Matrix products and sums along axes: unrolled if they are short, and loops if they are long.
#pragma once

#include "lower/values.h"

namespace lanewise {

/// x y, with no product fused, so that z conj(z) is real.
Entry times(ssa::Builder& builder, Entry x, Entry y);

class Sums {
 public:
  /// `skips_zeros` lets a product leave out a constant's zeros. It then doubts the items in which
  /// they would have met NaN or infinity. A program that guards gives those every term.
  Sums(ssa::Builder& builder, ValueTable& values, bool skips_zeros)
      : builder_(builder), values_(values), skips_zeros_(skips_zeros) {}

  /// `is_half_read` says that only a triangle of the result counts.
  void lower_product(const Step& step, bool is_half_read);
  /// A product that `swept_nodes` has marked.
  void sweep(const Step& step);

  /// One entry of the sum of x over the axes that `kept` lacks.
  Entry sum(const Value& x, const Extents& kept, const Position& at);
  /// The sum of the absolute values of x's words.
  ssa::Id magnitude(const Value& x);

 private:
  using Totals = std::span<ssa::Id>;

  void sum_along(ssa::Offset first, Index length, bool unrolls, Totals totals,
                 FunctionRef<void(ssa::Offset, Totals)> add_term);
  void sum_over(const Extents& summed, Position at, bool unrolls, Totals totals,
                FunctionRef<void(const Position&, Totals)> add_term, int axis = 0);
  [[nodiscard]] bool is_skipped(ssa::Id factor) const;
  bool unrolls_product(const Value& a, const Value& b, bool needs_half);

  ssa::Builder& builder_;
  ValueTable& values_;
  bool skips_zeros_;
};

}  // namespace lanewise
