#include "ir/algebra.h"

#include <cmath>

#include "ir/entries.h"

namespace lanewise {
namespace {

struct Combination {
  std::array<Term, 2> terms;
  Value scale = {};

  /// Whether it only multiplies one value by a number.
  [[nodiscard]] bool is_multiple() const {
    const auto [below, diagonal, above] = terms[0].weights;
    return !terms[1].value && !scale && below == diagonal && diagonal == above;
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
  const auto step = x.made_by(primitives::combine);
  if (!step) return {{term}};
  Combination parts{{}, step->inputs[2].viewed(false, x.is_conjugated)};
  for (int i = 0; i < 2; ++i) {
    auto [below, diagonal, above] = step->get<TermWeights>()[i];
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
    if (more.scale != all.scale || !all.add(more.terms[0]) || !all.add(more.terms[1])) return outer;
  }
  if (!all.is_exact() || (all.scale && outer.scale)) return outer;
  return {all.terms, all.scale ? all.scale : outer.scale};
}

/// `count` rows of a matrix with `cols` columns, from `first`.
Window rows_from(Index first, Index count, Index cols) {
  return {first * cols, {count, cols}, {0, 0, cols, 1}};
}

/// Whether every value of one type is a value of the other.
bool is_lossless(DType from, DType to) {
  if (from == DType::int32) return to == DType::int64 || to == DType::float64;
  return from == DType::boolean || (from == DType::float32 && to == DType::float64);
}

/// A literal as another type, unless a value is out of that type's range.
Value converted_literal(const Step& step, DType dtype) {
  std::vector<double> values = *step.get<Literal>().values;
  const double limit = dtype == DType::int32 ? 0x1p31 : 0x1p53;
  for (double& value : values) {
    if (!is_floating(dtype) && !(std::abs(value) < limit)) return {};
    if (dtype != DType::float64) {
      value = dtype == DType::float32 ? static_cast<float>(value) : std::trunc(value) + 0.0;
    }
  }
  return literal(*step.results[0].graph, {dtype, step.results[0].shape()}, std::move(values));
}

}  // namespace

Value combine(const Term& first, const Term& second, const Value& scale) {
  if (!first.value) return second.value ? combine(second, {}, scale) : Value();
  const Combination all = flattened({{first, second.value ? second : Term()}, scale});
  const auto& [x, y] = all.terms;
  if (all.is_multiple() && x.weights == Weights{}) return x.value;
  return x.value.graph->record(primitives::combine, {x.value, y.value, all.scale}, x.value.type(),
                               TermWeights{x.weights, y.weights});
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

Value product(Value a, Value b, Alpha alpha, Axes keeps) {
  if (!a || !b) return {};
  for (Value* factor : {&a, &b}) {
    const Combination parts = expanded({*factor});
    if (!parts.is_multiple()) continue;
    *factor = parts.terms[0].value;
    alpha *= parts.terms[0].weights.diagonal;
  }
  return a.graph->record(primitives::product, {a, b}, {a.dtype(), {a.rows(), b.cols()}, keeps},
                         alpha);
}

Value reoriented(const Value& x) {
  const auto step = x.made_by(primitives::product);
  if (!step || x == x.plain()) return x;
  const Value a = step->inputs[x.is_transposed ? 1 : 0].viewed_like(x);
  const Value b = step->inputs[x.is_transposed ? 0 : 1].viewed_like(x);
  const Alpha alpha = step->get<Alpha>();
  return product(a, b, x.is_conjugated ? std::conj(alpha) : alpha, x.node().varies);
}

Value multiply(const Value& x, const Value& y) {
  return x && y ? x.graph->record(primitives::multiply, {x, y}, x.type()) : Value();
}

Value sum(const Value& x, const Extents& shape) {
  if (!x || shape == x.shape()) return x;
  const Extents own = x.is_transposed ? Extents(shape.cols(), shape.rows()) : shape;
  const auto step = x.made_by(primitives::sum);
  const Value terms = step ? step->inputs[0] : x.plain();
  return x.graph->record(primitives::sum, {terms}, {x.dtype(), own}).viewed_like(x);
}

Value sum_over_batch(const Value& x, Axes keeps, int depth) {
  if (!x || (x.node().varies & ~keeps) == 0) return x;
  // A mask of whole items moves inside as well: into both factors, since either may be NaN.
  const auto choice = x.made_by(primitives::where);
  const bool is_masked = choice && choice->inputs[0].size() == 1 && !choice->inputs[2];
  const Value inner = is_masked ? choice->inputs[1].viewed_like(x) : x;
  const auto kept = [&](const Value& y) { return is_masked ? where(choice->inputs[0], y) : y; };

  if (const auto step = inner.made_by(primitives::product)) {
    return product(kept(step->inputs[0]), kept(step->inputs[1]), step->get<Alpha>(), keeps)
        .viewed_like(inner);
  }
  if (const auto step = inner.made_by(primitives::combine); step && !step->inputs[2] && depth > 0) {
    const auto term = [&](int i) -> Term {
      return {sum_over_batch(kept(step->inputs[i]), keeps, depth - 1), step->get<TermWeights>()[i]};
    };
    return combine(term(0), term(1)).viewed_like(inner);
  }
  const auto step = x.made_by(primitives::sum);
  const Value terms = step ? step->inputs[0] : x.plain();
  return x.graph->record(primitives::sum, {terms}, {x.dtype(), x.node().shape, keeps})
      .viewed_like(x);
}

Value broadcast(const Value& x, const Extents& shape) {
  if (!x || shape == x.shape()) return x;
  return x.graph->record(primitives::broadcast, {x}, {x.dtype(), shape});
}

std::pair<Value, Value> split(const Value& x, Index rows) {
  if (!x || rows == x.rows()) return {x, {}};
  if (rows == 0) return {{}, x};
  return {window(x, rows_from(0, rows, x.cols())),
          window(x, rows_from(rows, x.rows() - rows, x.cols()))};
}

std::pair<Value, Value> split_columns(const Value& x, Index cols) {
  const auto [left, right] = split(x.transposed(), cols);
  return {left.transposed(), right.transposed()};
}

Value join(const Value& top, const Value& bottom, Index rows) {
  const Value some = top ? top : bottom;
  if (!some || some.rows() == rows) return some;
  if (top && bottom) return concatenate({top, bottom}, kMaxItemRank - 2);
  return update({}, some, rows_from(top ? 0 : rows - some.rows(), some.rows(), some.cols()),
                {some.dtype(), {rows, some.cols()}});
}

Value join_columns(const Value& left, const Value& right, Index cols) {
  return join(left.transposed(), right.transposed(), cols).transposed();
}

Value real(const Value& x) {
  if (!x || !is_complex(x.dtype())) return x;
  if (const auto step = x.made_by(primitives::as_complex); step && step->inputs[0]) {
    return step->inputs[0].viewed_like(x);
  }
  return x.graph->record(primitives::real, {x}, {real_type(x.dtype()), x.shape()});
}

Value imag(const Value& x) {
  if (!x || !is_complex(x.dtype())) return {};
  if (x.is_conjugated) return -imag(x.conjugated());
  if (const auto step = x.made_by(primitives::as_complex)) return step->inputs[1].viewed_like(x);
  return x.graph->record(primitives::imag, {x}, {real_type(x.dtype()), x.shape()});
}

Value complex_of(const Value& re, const Value& im) {
  const Value some = re ? re : im;
  if (!some) return {};
  const DType dtype = some.dtype() == DType::float64 ? DType::complex128 : DType::complex64;
  return some.graph->record(primitives::as_complex, {re, im}, {dtype, some.shape()});
}

Value as_type(const Value& x, DType dtype) {
  if (!x || x.dtype() == dtype) return x;
  Graph& graph = *x.graph;
  if (is_complex(dtype)) {
    return complex_of(as_type(real(x), real_type(dtype)), as_type(imag(x), real_type(dtype)));
  }
  if (const auto step = x.made_by(primitives::convert)) {
    const Value source = step->inputs[0].viewed_like(x);
    if (is_lossless(source.dtype(), x.dtype())) return as_type(source, dtype);
  }
  if (dtype == DType::boolean) {
    const Value one = filled(graph, {dtype, x.shape()}, 1);
    return where(real(x), one, imag(x) ? where(imag(x), one) : Value());
  }
  if (is_complex(x.dtype())) return as_type(real(x), dtype);
  if (const auto step = x.made_by(primitives::literal); step && !is_half(dtype)) {
    if (const Value folded = converted_literal(*step, dtype)) return folded.viewed_like(x);
  }
  if (const auto step = x.made_by(primitives::broadcast); step && !is_half(dtype)) {
    return broadcast(as_type(step->inputs[0], dtype), x.node().shape).viewed_like(x);
  }
  return graph.record(primitives::convert, {x}, {dtype, x.shape()});
}

}  // namespace lanewise
