// The functions of item.h that pick, join and reduce entries.
#include "core/message.h"
#include "fuse/recording.h"
#include "lanewise/error.h"

namespace lanewise::items {
namespace {

/// The same entries in another place or order. `rearrange` is not called if there are none.
Item rearranged(const Item& x, const Shape& shape,
                FunctionRef<Value(const Value&, const Extents&)> rearrange) {
  const Extents extents = checked_extents(shape);
  const Value from = value_of(x);
  if (!from || extents.size() == 0) return zeros(shape, x.dtype());
  return item_of(rearrange(from, extents), shape);
}

Window window_of(const char* function, const Item& x, Index start, const Shape& shape,
                 const Strides& strides) {
  Window shown{start, checked_extents(shape)};
  if (strides.size() == shape.size()) std::ranges::copy_backward(strides, shown.strides.end());
  if (strides.size() == shape.size() &&
      (shown.shape.size() == 0 || shown.lies_within(element_count(x.shape())))) {
    return shown;
  }
  throw ValueError(message(function, ": an item of shape ", x.shape(), " has no view from ", start,
                           " with shape ", shape, " and strides ", strides));
}

Shape without(Shape shape, int axis) {
  shape.erase(axis);
  return shape;
}

/// With length 1 along an axis, or along all.
Shape collapsed(const Item& x, Axis axis) {
  Shape shape = x.shape();
  for (int i = 0; i < shape.size(); ++i)
    shape[i] = !axis || i == checked_axis("sum", x, *axis) ? 1 : shape[i];
  return shape;
}

void require_matrix(const char* function, const Item& a) {
  if (a.rank() != 2)
    throw ValueError(message(function, ": it takes a matrix, got shape ", a.shape()));
}

/// Folds an axis in half until one entry is left.
Item folded(const char* function, const Item& x, Axis axis,
            Item (*fold)(const Item&, const Item&)) {
  if (!axis) return folded(function, x.reshaped({-1}), 0, fold);
  const int along = checked_axis(function, x, *axis);
  const Index length = x.shape()[along];
  if (length == 0)
    throw ValueError(
        message(function, ": an item of shape ", x.shape(), " has no entry to start from"));
  if (length == 1) return x.at(along, 0);
  const Index half = length / 2;
  const Item pairs =
      folded(function, fold(x.sliced(along, 0, half), x.sliced(along, half, half)), along, fold);
  return length % 2 == 0 ? pairs : fold(pairs, x.at(along, -1));
}

/// The largest or smallest entry. Those that tie share its derivative equally.
Item extremum(const char* function, const Item& x, Axis axis,
              Item (*fold)(const Item&, const Item&)) {
  const Index length =
      axis ? x.shape()[checked_axis(function, x, *axis)] : element_count(x.shape());
  if (length <= 2 || !is_floating(x.dtype())) return folded(function, x, axis, fold);
  const auto value = [&](const std::vector<Item>& given) {
    return folded(function, given[0], axis, fold);
  };
  const auto mean_of_ties = [&](const std::vector<Item>& given) {
    const Item& y = given[0];
    const Item best = value(given).reshaped(collapsed(y, axis));
    // NOLINTNEXTLINE(misc-redundant-expression): it is false for NaN
    const Item counts = where(y == y, y == best, 1.0).astype(y.dtype());
    return sum(where(counts, y, 0.0), axis) / sum(counts, axis);
  };
  return custom_rule(value, mean_of_ties, {x});
}

}  // namespace

Item window(const Item& x, Index start, const Shape& shape, const Strides& strides) {
  Window shown = window_of("window", x, start, shape, strides);
  return rearranged(x, shape, [&](const Value& from, const Extents& to) {
    for (int axis = 0; axis < kMaxItemRank; ++axis) {
      if (shown.strides[axis] == 0) shown.shape[axis] = 1;
    }
    if (shown.has_distinct_entries()) return broadcast(lanewise::window(from, shown), to);
    std::vector<double> numbers(shown.shape.size());
    for (Index e = 0; e < std::ssize(numbers); ++e)
      numbers[e] = static_cast<double>(shown.source(e));
    return broadcast(
        lanewise::take(from, literal(*from.graph, {DType::int64, shown.shape}, numbers)), to);
  });
}

Item update(const Item& x, const Item& y, Index start, const Strides& strides) {
  const Window shown = window_of("update", x, start, y.shape(), strides);
  const Value part = value_of(y, x.dtype());
  if (!part) return x;
  if (!shown.has_distinct_entries()) throw ValueError("update: the view shows an entry twice");
  const Value base = value_of(x);
  return item_of(lanewise::update(base, part, shown, base.type()), x.shape());
}

Item take(const Item& x, const Item& indices) {
  return rearranged(x, indices.shape(), [&](const Value& from, const Extents&) {
    return lanewise::take(from, value_of(indices, DType::int64));
  });
}

Item scatter_add(const Item& x, const Item& indices, const Shape& shape) {
  const Item places = indices.broadcast_to(x.shape());
  return rearranged(x.dtype() == DType::boolean ? x.astype(DType::int64) : x, shape,
                    [&](const Value& from, const Extents& to) {
                      return lanewise::scatter_add(from, value_of(places, DType::int64), to);
                    });
}

Item Item::transposed() const {
  if (rank() < 2) return *this;
  Shape turned = shape();
  Strides strides = contiguous_strides(turned);
  std::swap(turned[-2], turned[-1]);
  std::swap(strides[-2], strides[-1]);
  return window(*this, 0, turned, strides);
}

Item Item::conjugated() const {
  return rearranged(*this, shape(), [](const Value& x, const Extents&) { return x.conjugated(); });
}

Item Item::sliced(int axis, Index start, Index count, Index step) const {
  Shape part = shape();
  axis = checked_axis("slice", *this, axis);
  detail::check_slice(part, axis, start, count, step);
  Strides strides = contiguous_strides(part);
  const Index first = start * strides[axis];
  part[axis] = count;
  strides[axis] *= count > 1 ? step : 1;
  return window(*this, first, part, strides);
}

Item Item::at(int axis, Index position) const {
  const Shape rest = shape();
  axis = checked_axis("index", *this, axis);
  if (position < -rest[axis] || position >= rest[axis]) {
    throw ValueError(message("index: axis ", axis, " of an item of shape ", rest,
                             " has no position ", position));
  }
  const Strides strides = contiguous_strides(rest);
  return window(*this, (position < 0 ? position + rest[axis] : position) * strides[axis],
                without(rest, axis), without(strides, axis));
}

Item Item::reshaped(const Shape& shape) const {
  const Index size = element_count(this->shape());
  Shape whole = shape;
  const auto unknown = static_cast<int>(std::ranges::find(shape, -1) - shape.begin());
  if (unknown < shape.size()) {
    whole[unknown] = 1;
    if (std::ranges::min(whole) > 0) whole[unknown] = size / element_count(whole);
  }
  if (std::ranges::any_of(whole, [](Index length) { return length < 0; }) ||
      element_count(whole) != size) {
    throw ValueError(
        message("reshape: an item of shape ", this->shape(), " cannot take shape ", shape));
  }
  return rearranged(*this, whole, [](const Value& x, const Extents& to) { return reshape(x, to); });
}

Item Item::broadcast_to(const Shape& shape) const {
  if (!broadcasts_to(this->shape(), shape)) {
    throw ValueError(
        message("broadcast_to: an item of shape ", this->shape(), " cannot take shape ", shape));
  }
  return rearranged(*this, shape,
                    [](const Value& x, const Extents& to) { return broadcast(x, to); });
}

Item sum(const Item& x, Axis axis) {
  const Shape rest = axis ? without(x.shape(), checked_axis("sum", x, *axis)) : Shape();
  const Item terms = x.astype(x.dtype() == DType::boolean ? DType::int64 : common_type({&x, 1}));
  if (value_of(terms) && !is_floating(terms.dtype())) return folded("sum", terms, axis, operator+);
  return rearranged(terms, rest, [&](const Value& all, const Extents& to) {
    return reshape(lanewise::sum(all, Extents(collapsed(x, axis))), to);
  });
}

Item prod(const Item& x, Axis axis) {
  if (value_of(x)) return folded("prod", x, axis, operator*);
  const Item none = sum(x, axis);
  return none + Item(1.0).astype(none.dtype());
}
Item max(const Item& x, Axis axis) { return extremum("max", x, axis, maximum); }
Item min(const Item& x, Axis axis) { return extremum("min", x, axis, minimum); }

Item norm(const Item& x, Axis axis) {
  const auto squares = [&](const Item& y) { return sum(real(y * y.conjugated()), axis); };
  // Where the squares may have overflowed or lost digits, a power of two brings them into range.
  const Item y = x.astype(floating_type({&x, 1}));
  const bool is_single = real_type(y.dtype()) == DType::float32;
  const double limit = is_single ? 0x1p100 : 0x1p900;
  const double factor = is_single ? 0x1p90 : 0x1p600;
  const Item rough = squares(y);
  const auto number = [&](double value) { return Item(value).astype(rough.dtype()); };
  const Item scale =
      where(rough < 1 / limit, number(factor), where(rough > limit, number(1 / factor), number(1)));
  const Item each = scale.reshaped(collapsed(y, axis));
  const Item scaled =
      lanewise::is_complex(y.dtype()) ? complex(real(y) * each, imag(y) * each) : y * each;
  return mapped(EntryFunction::root, {squares(scaled)}) / scale;
}

Item concatenate(const std::vector<Item>& parts, int axis) {
  if (parts.empty()) throw ValueError("concatenate: there must be at least one item");
  axis = checked_axis("concatenate", parts[0], axis);
  const auto is_like_first = [&](const Item& x) { return x.dtype() == parts[0].dtype(); };
  const DType dtype =
      std::ranges::all_of(parts, is_like_first) ? parts[0].dtype() : common_type(parts);
  Shape whole = parts[0].shape();
  whole[axis] = 0;
  Values values;
  for (const Item& part : parts) {
    if (part.rank() != whole.size() || without(part.shape(), axis) != without(whole, axis)) {
      throw ValueError(message("concatenate: items of shapes ", parts[0].shape(), " and ",
                               part.shape(), " do not fit along axis ", axis));
    }
    whole[axis] += part.shape()[axis];
    if (const Value x = value_of(part, dtype)) values.push_back(x);
  }
  if (checked_extents(whole).size() == 0) return zeros(whole, dtype);
  return item_of(lanewise::concatenate(values, axis + kMaxItemRank - whole.size()), whole);
}

Item stack(const std::vector<Item>& parts, int axis) {
  if (parts.empty()) throw ValueError("stack: there must be at least one item");
  Shape one = parts[0].shape();
  one.insert(checked_axis("stack", parts[0].reshaped(one.followed_by({1})), axis), 1);
  std::vector<Item> slices;
  for (const Item& part : parts) {
    if (part.shape() != parts[0].shape()) {
      throw ValueError(message("stack: the items must have one shape, got ", parts[0].shape(),
                               " and ", part.shape()));
    }
    slices.push_back(part.reshaped(one));
  }
  return concatenate(slices, axis);
}

Item diagonal(const Item& a, Index offset) {
  require_matrix("diagonal", a);
  const Index cols = a.shape()[1];
  offset = std::clamp(offset, -a.shape()[0], cols);
  const Index length =
      std::min(a.shape()[0] + std::min<Index>(offset, 0), cols - std::max<Index>(offset, 0));
  return window(a, offset < 0 ? -offset * cols : offset, {length}, {cols + 1});
}

Item diag(const Item& x, Index offset) {
  if (x.rank() != 1) return diagonal(x, offset);
  const Index n = x.shape()[0] + std::abs(offset);
  return update(zeros({n, n}, x.dtype()), x, offset < 0 ? -offset * n : offset, {n + 1});
}

Item tril(const Item& a, Index offset) {
  require_matrix("tril", a);
  if ((offset == 0 || offset == -1) && is_floating(a.dtype())) {
    return rearranged(a, a.shape(), [&](const Value& x, const Extents&) {
      return masked(x, offset == 0 ? kLower : kStrictlyLower);
    });
  }
  std::vector<double> kept;
  for (Index i = 0; i < a.shape()[0]; ++i) {
    for (Index j = 0; j < a.shape()[1]; ++j) kept.push_back(j - i <= offset ? 1 : 0);
  }
  return where(view(kept, a.shape()), a, zeros({}, a.dtype()));
}

Item triu(const Item& a, Index offset) {
  require_matrix("triu", a);
  return tril(a.transposed(), -offset).transposed();
}

Item outer(const Item& x, const Item& y) {
  return x.reshaped({-1}).reshaped({element_count(x.shape()), 1}) * y.reshaped({-1});
}

Item cross(const Item& x, const Item& y) {
  if (x.rank() == 0 || y.rank() == 0 || x.shape()[-1] != 3 || y.shape()[-1] != 3) {
    throw ValueError(
        message("cross: it takes vectors of length 3, got shapes ", x.shape(), " and ", y.shape()));
  }
  const auto rolled = [](const Item& v, Index by) {
    return concatenate({v.sliced(-1, by, 3 - by), v.sliced(-1, 0, by)}, -1);
  };
  return rolled(x, 1) * rolled(y, 2) - rolled(x, 2) * rolled(y, 1);
}

}  // namespace lanewise::items
