#include "program/algebra.h"

namespace lanewise {
namespace {

Value record(const Operation& step, const Values& inputs, const Node& result,
             const Flags& flags = {}) {
  Program& program = *(inputs[0] ? inputs[0] : inputs[1]).program;
  return program.record(step, inputs, flags, {result})[0];
}

struct Combination {
  std::array<Term, 2> terms;
  Value scale = {}, gate = {};

  /// Whether it only multiplies one value by a number.
  [[nodiscard]] bool is_multiple() const {
    const auto [below, diagonal, above] = terms[0].weights;
    return !terms[1].value && !scale && !gate && below == diagonal && diagonal == above;
  }

  /// Whether the weights have so few digits that no product or sum of two was rounded.
  [[nodiscard]] bool is_exact() const {
    constexpr float kRange = 256;
    const auto is_short = [](float w) {
      return std::abs(w) <= kRange && std::trunc(w * kRange) == w * kRange;
    };
    return std::ranges::all_of(terms, [&](const Term& term) {
      const auto [below, diagonal, above] = term.weights;
      return is_short(below) && is_short(diagonal) && is_short(above);
    });
  }

  /// False if there is no room for another term.
  bool add(const Term& term) {
    if (!term.value) return true;
    for (auto& [value, w] : terms) {
      if (value && value != term.value) continue;
      const auto [below, diagonal, above] = value ? w : Weights{0, 0, 0};
      value = term.value;
      w = term.weights;
      w = {w.below + below, w.diagonal + diagonal, w.above + above};
      return true;
    }
    return false;
  }
};

/// The terms that this one was combined from, or itself.
Combination expanded(const Term& term) {
  const auto& [x, outer] = term;
  const auto step = x.made_by(steps::combine);
  if (!step) return {{term}};
  Combination parts{{}, step->inputs[2].viewed(false, x.is_conjugated), step->inputs[3]};
  for (int i = 0; i < 2; ++i) {
    auto [below, diagonal, above] = step->flags.weights[i];
    if (x.is_transposed) std::swap(below, above);
    parts.add({step->inputs[i].viewed_like(x),
               {outer.below * below, outer.diagonal * diagonal, outer.above * above}});
  }
  return parts;
}

/// A combination of combinations as one, where a single pass can compute it.
Combination flattened(const Combination& outer) {
  Combination all = expanded(outer.terms[0]);
  if (outer.terms[1].value) {
    const Combination more = expanded(outer.terms[1]);
    const bool alike = more.scale == all.scale && more.gate == all.gate;
    if (!alike || !all.add(more.terms[0]) || !all.add(more.terms[1])) return outer;
  }
  if (!all.is_exact() || (all.scale && (outer.scale || outer.gate))) return outer;
  if (all.gate && outer.is_multiple()) return outer;  // a product takes the number for nothing
  return {all.terms, all.scale ? all.scale : outer.scale, all.gate ? all.gate : outer.gate};
}

/// One matrix with the entries of all, which have a side of one length in common.
Value stacked(const Values& parts, DType dtype) {
  Value all;
  for (int i = kEach - 1; i >= 0; --i) {
    const Value part = as_type(parts[i], dtype);
    if (!part) continue;
    const Index cols = all ? all.cols() : part.cols();
    const auto fits = [cols](const Value& x) { return !x || x.rows() == cols || x.cols() == cols; };
    const bool turns = part.cols() != cols || !std::ranges::all_of(parts, fits);
    const Value turned = turns ? part.transposed() : part;
    all = all ? join(all, turned, all.rows() + turned.rows()) : turned;
  }
  return all;
}

}  // namespace

Value combine(const Term& first, const Term& second, const Value& scale, const Value& gate) {
  if (!first.value) return second.value ? combine(second, {}, scale, gate) : Value();
  // Twice, since a term may be a multiple of a muted value.
  const Combination all =
      flattened(flattened({{first, second.value ? second : Term()}, scale, gate}));
  const auto& [x, y] = all.terms;
  if (all.is_multiple() && x.weights == Weights{}) return x.value;
  return record(steps::combine, {x.value, y.value, all.scale, all.gate},
                {x.value.dtype(), x.value.rows(), x.value.cols()},
                {.weights = {x.weights, y.weights}});
}

Value projected(const Value& x, Structure structure) {
  constexpr Weights kHalf{0.5F, 0.5F, 0.5F};
  switch (structure) {
    case Structure::hermitian: return combine({x, kHalf}, {x.adjoint(), kHalf});
    case Structure::lower: return masked(x, kLower);
    case Structure::upper: return masked(x, kUpper);
    case Structure::unit_lower: return masked(x, kStrictlyLower);
    case Structure::unit_upper: return masked(x, kStrictlyUpper);
    default: return x;
  }
}

Value product(Value a, Value b, std::complex<double> alpha, Axes keeps) {
  if (!a || !b) return {};
  for (Value* factor : {&a, &b}) {
    const Combination parts = expanded({*factor});
    if (!parts.is_multiple()) continue;
    *factor = parts.terms[0].value;
    alpha *= parts.terms[0].weights.diagonal;
  }
  return record(steps::product, {a, b}, {a.dtype(), a.rows(), b.cols(), keeps}, {.alpha = alpha});
}

Value multiply(const Value& x, const Value& y) {
  if (!x || !y) return {};
  return record(steps::multiply, {x, y}, {x.dtype(), x.rows(), x.cols()});
}

Value sum(const Value& x, Index rows, Index cols, Axes keeps, int depth) {
  if (!x) return {};
  const bool only_batch = rows == x.rows() && cols == x.cols();
  if (only_batch && (x.node().varies & ~keeps) == 0) return x;
  if (x.is_transposed) std::swap(rows, cols);
  const auto part = [&](const Value& term) { return sum(term, rows, cols, keeps, depth - 1); };

  // Summing as early as possible spares storing the terms.
  if (const auto step = x.made_by(steps::sum)) return part(step->inputs[0]).viewed_like(x);
  if (const auto step = x.made_by(steps::product); step && only_batch) {
    return product(step->inputs[0], step->inputs[1], step->flags.alpha, keeps).viewed_like(x);
  }
  if (const auto step = x.made_by(steps::combine); step && only_batch && depth > 0) {
    const auto [first, second, scale, gate] = step->inputs;
    const auto [u, v] = step->flags.weights;
    if (!scale && !gate) return combine({part(first), u}, {part(second), v}).viewed_like(x);
  }
  return record(steps::sum, {x.viewed_like(x)}, {x.dtype(), rows, cols, keeps}).viewed_like(x);
}

Value spread(const Value& x, Index rows, Index cols) {
  if (!x || (rows == x.rows() && cols == x.cols())) return x;
  return record(steps::spread, {x}, {x.dtype(), rows, cols});
}

std::pair<Value, Value> split(const Value& x, Index rows) {
  if (!x || rows == x.rows()) return {x, {}};
  if (rows == 0) return {{}, x};
  const Node top{x.dtype(), rows, x.cols()};
  const Node bottom{x.dtype(), x.rows() - rows, x.cols()};
  const Values parts = x.program->record(steps::split, {x}, {}, {top, bottom});
  return {parts[0], parts[1]};
}

std::pair<Value, Value> split_columns(const Value& x, Index cols) {
  const auto [left, right] = split(x.transposed(), cols);
  return {left.transposed(), right.transposed()};
}

Value join(const Value& top, const Value& bottom, Index rows) {
  const Value some = top ? top : bottom;
  if (!some || some.rows() == rows) return some;
  return record(steps::join, {top, bottom}, {some.dtype(), rows, some.cols()});
}

Value join_columns(const Value& left, const Value& right, Index cols) {
  return join(left.transposed(), right.transposed(), cols).transposed();
}

Value real(const Value& x) {
  if (!x || !is_complex(x.dtype())) return x;
  return record(steps::real, {x}, {real_type(x.dtype()), x.rows(), x.cols()});
}

Value as_type(const Value& x, DType dtype) {
  if (!x || x.dtype() == dtype) return x;
  return record(steps::as_complex, {x}, {dtype, x.rows(), x.cols()});
}

Value muted(const Value& x) {
  if (x.program->gates == Values{}) return x;
  if (const auto step = x.made_by(steps::product)) {  // or its own derivative would meet the NaN
    return product(muted(step->inputs[0]), muted(step->inputs[1]), step->flags.alpha)
        .viewed_like(x);
  }
  // Bare, so that one step serves every view of it.
  return combine({x.viewed_like(x)}, {}, {}, stacked(x.program->gates, x.dtype())).viewed_like(x);
}

}  // namespace lanewise
