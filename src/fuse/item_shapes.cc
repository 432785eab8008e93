// The functions of item.h that pick, join and reduce entries.
#include "core/message.h"
#include "fuse/recording.h"
#include "lanewise/error.h"

namespace lanewise::items {
namespace {

std::int32_t narrow(Index length) { return static_cast<std::int32_t>(length); }

/// The same entries in another place or order. `rearrange` is not called if there are none.
Item rearranged(const Item& x, const Shape& shape,
                FunctionRef<Value(const Value&, const Port&)> rearrange) {
  const Port port{x.dtype(), shape};
  if (shape.size() > 2 ||
      std::max(port.rows(), port.cols()) > std::numeric_limits<std::int32_t>::max()) {
    throw ValueError(
        message("lanewise: an item has at most 2 axes, of moderate length, so none of shape ",
                shape, "; keep several matrices in a list, and loop over it"));
  }
  const Value from = value_of(x);
  if (!from || element_count(shape) == 0) return zeros(shape, x.dtype());
  return Recording::current().item_of(rearrange(from, port), port);
}

void require_matrix(const char* function, const Item& a) {
  if (a.rank() != 2)
    throw ValueError(message(function, ": it takes a matrix, got shape ", a.shape()));
}

Window diagonal_at(Index offset) {
  return {
      {narrow(std::max<Index>(-offset, 0)), narrow(std::max<Index>(offset, 0))}, {0, 0}, {1, 1}};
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

/// One above the other, by halves, so that an entry is copied few times.
Value joined(std::span<const Value> parts) {
  if (parts.size() == 1) return parts[0];
  const Value top = joined(parts.first(parts.size() / 2));
  const Value bottom = joined(parts.subspan(parts.size() / 2));
  return join(top, bottom, top.rows() + bottom.rows());
}

}  // namespace

Item Item::transposed() const {
  if (rank() < 2) return *this;
  return rearranged(*this, {cols_, rows_},
                    [](const Value& x, const Port&) { return x.transposed(); });
}

Item Item::conjugated() const {
  return rearranged(*this, shape(), [](const Value& x, const Port&) { return x.conjugated(); });
}

Item Item::sliced(int axis, Index start, Index count, Index step) const {
  Shape part = shape();
  axis = checked_axis("slice", *this, axis);
  detail::check_slice(part, axis, start, count, step);
  part[axis] = count;
  const std::int32_t stride = count > 1 ? narrow(step) : 1;
  const Window shown = axis == rank() - 1 ? Window{{0, narrow(start)}, {1, 0}, {0, stride}}
                                          : Window{{narrow(start), 0}, {stride, 0}, {0, 1}};
  return rearranged(*this, part, [&](const Value& x, const Port& to) {
    return window(x, shown, to.rows(), to.cols());
  });
}

Item Item::at(int axis, Index position) const {
  Shape rest = shape();
  axis = checked_axis("index", *this, axis);
  if (position < -rest[axis] || position >= rest[axis]) {
    throw ValueError(message("index: axis ", axis, " of an item of shape ", rest,
                             " has no position ", position));
  }
  const Item one = sliced(axis, position < 0 ? position + rest[axis] : position, 1);
  rest.erase(axis);
  return one.reshaped(rest);
}

Item Item::reshaped(const Shape& shape) const {
  const Index size = rows_ * cols_;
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
  return rearranged(*this, whole, [&](Value x, const Port& to) {
    if (x.rows() == to.rows()) return x;
    const auto by_rows = [](Index cols) { return Window{{}, {0, narrow(cols)}, {0, 1}}; };
    x = x.cols() == 1 ? x.transposed() : x.rows() == 1 ? x : embed(x, by_rows(x.cols()), 1, size);
    return to.cols() == 1   ? x.transposed()
           : to.rows() == 1 ? x
                            : window(x, by_rows(to.cols()), to.rows(), to.cols());
  });
}

Item Item::broadcast_to(const Shape& shape) const {
  if (!broadcasts_to(this->shape(), shape)) {
    throw ValueError(
        message("broadcast_to: an item of shape ", this->shape(), " cannot take shape ", shape));
  }
  return rearranged(*this, shape,
                    [](const Value& x, const Port& to) { return spread(x, to.rows(), to.cols()); });
}

Item sum(const Item& x, Axis axis) {
  const int along = axis ? checked_axis("sum", x, *axis) : 0;
  if (!axis || x.rank() == 1) {
    return rearranged(x, {},
                      [](const Value& all, const Port&) { return lanewise::sum(all, 1, 1); });
  }
  return rearranged(x, {x.shape()[1 - along]}, [&](const Value& a, const Port& to) {
    return lanewise::sum(a.viewed(along == 1, false), 1, to.cols());
  });
}

Item prod(const Item& x, Axis axis) {
  return value_of(x) ? folded("prod", x, axis, operator*) : sum(x, axis) + 1.0;
}
Item max(const Item& x, Axis axis) { return folded("max", x, axis, maximum); }
Item min(const Item& x, Axis axis) { return folded("min", x, axis, minimum); }

Item norm(const Item& x, Axis axis) {
  const Item squares = sum(real(x * x.conjugated()), axis);
  return where(squares, sqrt(squares), 0.0);
}

Item concatenate(const std::vector<Item>& parts, int axis) {
  if (parts.empty()) throw ValueError("concatenate: there must be at least one item");
  Recording& recording = Recording::current();
  axis = checked_axis("concatenate", parts[0], axis);
  Port whole{parts[0].dtype(), parts[0].shape()};
  whole.shape[axis] = 0;
  for (const Item& part : parts) {
    const int other = whole.shape.size() - 1 - axis;
    if (part.rank() != whole.shape.size() ||
        (other != axis && part.shape()[other] != whole.shape[other])) {
      throw ValueError(message("concatenate: items of shapes ", parts[0].shape(), " and ",
                               part.shape(), " do not fit along axis ", axis));
    }
    whole.shape[axis] += part.shape()[axis];
    if (whole.dtype == DType::int32 || is_complex(part.dtype())) whole.dtype = part.dtype();
  }
  const bool side_by_side = axis == whole.shape.size() - 1;
  std::vector<Value> values;
  for (const Item& part : parts) {
    const Value x = as_type(recording.value_of(part), whole.node(recording.real()).dtype);
    if (x) values.push_back(x.viewed(side_by_side, false));
  }
  return recording.item_of(values.empty() ? Value() : joined(values).viewed(side_by_side, false),
                           whole);
}

Item stack(const std::vector<Item>& parts, int axis) {
  if (parts.empty()) throw ValueError("stack: there must be at least one item");
  Shape one = parts[0].shape();
  one.insert(0, 1);
  std::vector<Item> rows;
  for (const Item& part : parts) {
    if (part.shape() != parts[0].shape()) {
      throw ValueError(message("stack: the items must have one shape, got ", parts[0].shape(),
                               " and ", part.shape()));
    }
    rows.push_back(part.reshaped(one));
  }
  const Item whole = concatenate(rows);
  return checked_axis("stack", whole, axis) == 0 ? whole : whole.transposed();
}

Item diagonal(const Item& a, Index offset) {
  require_matrix("diagonal", a);
  offset = std::clamp(offset, -a.shape()[0], a.shape()[1]);
  const Index length = std::min(a.shape()[0] + std::min<Index>(offset, 0),
                                a.shape()[1] - std::max<Index>(offset, 0));
  return rearranged(a, {length}, [&](const Value& x, const Port&) {
    return window(x, diagonal_at(offset), 1, length);
  });
}

Item diag(const Item& x, Index offset) {
  if (x.rank() != 1) return diagonal(x, offset);
  const Index n = x.shape()[0] + std::abs(offset);
  return rearranged(
      x, {n, n}, [&](const Value& v, const Port&) { return embed(v, diagonal_at(offset), n, n); });
}

Item tril(const Item& a, Index offset) {
  require_matrix("tril", a);
  if (offset == 0 || offset == -1) {
    return rearranged(a, a.shape(), [&](const Value& x, const Port&) {
      return masked(x, offset == 0 ? kLower : kStrictlyLower);
    });
  }
  std::vector<double> kept;
  for (Index i = 0; i < a.shape()[0]; ++i) {
    for (Index j = 0; j < a.shape()[1]; ++j) kept.push_back(j - i <= offset ? 1 : 0);
  }
  return where(Recording::current().constant(a.shape(), kept), a, 0.0);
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
