#include "ir/entries.h"

namespace lanewise {
namespace {

/// With the one spelling that each window has, so that equal ones compare equal.
Window canonical(Window shown) {
  for (int axis = 0; axis < kMaxItemRank; ++axis) {
    if (shown.shape[axis] == 1) shown.strides[axis] = 0;
  }
  return shown;
}

/// The window through which a matrix appears transposed.
Window transposing(const Extents& matrix) {
  return canonical({0, {matrix.cols(), matrix.rows()}, {0, 0, 1, matrix.cols()}});
}

}  // namespace

Index Window::source(Index position) const {
  Index entry = start;
  for (int axis = kMaxItemRank - 1; axis >= 0; position /= shape[axis--]) {
    entry += position % shape[axis] * strides[axis];
  }
  return entry;
}

bool Window::lies_within(Index size) const {
  Index least = start;
  Index most = start;
  if (start < 0 || start >= size) return false;
  for (int axis = 0; axis < kMaxItemRank; ++axis) {
    if (shape[axis] == 1) continue;
    if (strides[axis] < -size || strides[axis] > size) return false;
    (strides[axis] < 0 ? least : most) += (shape[axis] - 1) * strides[axis];
    if (least < 0 || most >= size) return false;
  }
  return true;
}

bool Window::has_distinct_entries() const {
  std::array<std::pair<Index, Index>, kMaxItemRank> axes;
  for (int axis = 0; axis < kMaxItemRank; ++axis) {
    axes[axis] = {shape[axis] > 1 ? std::abs(strides[axis]) : 0, shape[axis]};
  }
  std::ranges::sort(axes);
  Index span = 0;  // of the axes with shorter strides, which each longer one must clear
  for (const auto& [stride, length] : axes) {
    if (length > 1 && stride <= span) return false;
    span += stride * (length - 1);
  }
  return true;
}

Value zeros(Graph& graph, const ValueType& type) {
  return broadcast(graph.record(primitives::zeros, {}, {type.dtype}), type.shape);
}

Value literal(Graph& graph, const ValueType& type, std::vector<double> values) {
  return graph.record(primitives::literal, {}, type,
                      Literal{std::make_shared<const std::vector<double>>(std::move(values))});
}

Value added(const Value& x, const Value& y, float sign) {
  return x.graph->record(primitives::combine, {x, y}, x.type(),
                         TermWeights{Weights{}, {sign, sign, sign}});
}

Value where(Value condition, const Value& x, const Value& y) {
  const Value some = x ? x : y;
  if (!some) return {};
  if (const auto step = condition.made_by(primitives::broadcast)) {
    if (step->inputs[0].size() == 1) condition = step->inputs[0];
  }
  if (condition.size() == 1 && !y && x != x.plain()) {  // so that one step serves every view of x
    return where(condition, x.plain()).viewed_like(x);
  }
  // Kernels read the condition in the result's arithmetic, where 0.5 or 1e-300 could become 0.
  if (condition && is_floating(condition.dtype()) &&
      (!is_floating(some.dtype()) ||
       size_of(condition.dtype()) > size_of(real_type(some.dtype())))) {
    condition = where(condition, filled(*some.graph, condition.type(), 1));
  }
  return some.graph->record(primitives::where, {condition, x, y}, some.type());
}

Value any_nonzero(Graph& graph, const Values& values) {
  return graph.record(primitives::any_nonzero, values, {graph.real});
}

Window whole(const Extents& shape) {
  return canonical({0, shape, {shape[1] * shape[2] * shape[3], shape[2] * shape[3], shape[3], 1}});
}

Value window(const Value& x, Window shown) {
  shown = canonical(shown);
  if (!x || shown == whole(x.shape())) return x;
  if (x.shape().is_matrix() && shown == transposing(x.shape())) return x.transposed();
  if (const auto step = x.made_by(primitives::window); step && !x.is_transposed) {
    const Value source = step->inputs[0].viewed_like(x);  // a reshape changes no entry's number
    if (step->get<Window>() == whole(x.shape()) && source.size() == x.size())
      return window(source, shown);
  }
  return x.graph->record(primitives::window, {x}, {x.dtype(), shown.shape}, shown);
}

Value update(const Value& base, const Value& x, Window shown, const ValueType& type) {
  shown = canonical(shown);
  if (!base && !x) return {};
  if (shown == whole(shown.shape) && shown.shape.size() == type.shape.size()) {
    return reshape(x, type.shape);
  }
  if (type.shape.is_matrix() && shown == transposing(type.shape)) return x.transposed();
  return (x ? x : base).graph->record(primitives::update, {base, x}, type, shown);
}

Value concatenate(const Values& parts, int axis) {
  if (parts.size() == 1) return parts[0];
  ValueType type = parts[0].type();
  type.shape[axis] = 0;
  for (const Value& part : parts) type.shape[axis] += part.shape()[axis];
  return parts[0].graph->record(primitives::concatenate, parts, type, JoinedAxis{axis});
}

Value take(const Value& x, const Value& indices) {
  return x ? x.graph->record(primitives::take, {x, indices}, {x.dtype(), indices.shape()}) : x;
}

Value scatter_add(const Value& x, const Value& indices, const Extents& shape) {
  return x ? x.graph->record(primitives::scatter_add, {x, indices}, {x.dtype(), shape}) : x;
}

Value first_failure(const Value& earlier, const Value& later, std::int32_t offset) {
  return later.graph->record(primitives::first_failure, {earlier, later}, {DType::int32},
                             InfoOffset{offset});
}

}  // namespace lanewise
