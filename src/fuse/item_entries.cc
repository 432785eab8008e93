// The functions of item.h that go entry by entry. Those of complex numbers are made of real ones.
#include "core/message.h"
#include "fuse/recording.h"
#include "lanewise/error.h"

namespace lanewise::items {
namespace {

using F = EntryFunction;

bool is_complex(const Item& x) { return lanewise::is_complex(x.dtype()); }

/// `compute` gets the operands with one shape and with this type, unless that shape is empty.
Item entrywise(std::string_view function, std::initializer_list<Item> operands, DType dtype,
               FunctionRef<Value(const Values&)> compute) {
  Shape shape;
  for (const Item& x : operands) {
    if (broadcast_into(shape, x.shape())) continue;
    std::string shapes;
    for (const Item& each : operands)
      shapes += message(shapes.empty() ? "" : " and ", each.shape());
    throw ValueError(message(function, ": the items must broadcast, got shapes ", shapes));
  }
  const Extents extents = checked_extents(shape);
  Values values;
  for (const Item& x : operands) values.push_back(value_of(x, dtype));
  if (extents.size() == 0) return zeros(shape, dtype);
  for (Value& x : values) x = broadcast(x, extents);
  return item_of(compute(values), shape);
}

/// By `compute` in floating point, and by `function` on integers and booleans.
Item arithmetic(F function, std::initializer_list<Item> operands,
                FunctionRef<Value(const Values&)> compute) {
  const DType dtype = common_type(operands);
  if (is_floating(dtype)) return entrywise(to_string(function), operands, dtype, compute);
  return entrywise(to_string(function), operands, DType::int64,
                   [&](const Values& x) { return map(function, x[0], x[1]); });
}

Item compared(F function, const Item& x, const Item& y) {
  return mapped(function, {x, y}).astype(Recording::current().real());
}

/// Whether both comparisons hold.
Item both(const Item& x, const Item& y) {
  return minimum(x.astype(DType::boolean), y.astype(DType::boolean))
      .astype(Recording::current().real());
}

Item times_i(const Item& z) { return complex(-imag(z), real(z)); }
Item over_i(const Item& z) { return complex(imag(z), -real(z)); }

}  // namespace

Item complex(const Item& re, const Item& im) {
  return entrywise("complex", {re, im}, real_type(floating_type(std::array{re, im})),
                   [](const Values& x) { return complex_of(x[0], x[1]); })
      .astype(floating_type(std::array{re, im, Item(std::complex<double>())}));
}

Item Item::astype(DType dtype) const {
  const Value x = as_type(value_of(*this, dtype), compute_type(dtype));
  return Recording::current().item_of(x, compute_type(dtype), shape());
}

#define LANEWISE_DEFINE_UNARY(name) \
  Item name(const Item& x) { return mapped(F::name, {x}); }
#define LANEWISE_DEFINE_BINARY(name) \
  Item name(const Item& x, const Item& y) { return mapped(F::name, {x, y}); }
LANEWISE_FOR_EACH_REAL_UNARY_ITEM_FUNCTION(LANEWISE_DEFINE_UNARY)
LANEWISE_FOR_EACH_REAL_BINARY_ITEM_FUNCTION(LANEWISE_DEFINE_BINARY)

Item real(const Item& x) { return is_complex(x) ? x.astype(real_type(x.dtype())) : x; }

Item imag(const Item& x) {
  const Value part = lanewise::imag(value_of(x));
  return part ? item_of(part, x.shape()) : zeros(x.shape(), real_type(x.dtype()));
}

Item operator-(const Item& x) {
  return arithmetic(F::negative, {x}, [](const Values& v) { return -v[0]; });
}
Item operator+(const Item& x, const Item& y) {
  return arithmetic(F::add, {x, y}, [](const Values& v) { return added(v[0], v[1]); });
}
Item operator-(const Item& x, const Item& y) {
  return arithmetic(F::subtract, {x, y}, [](const Values& v) { return added(v[0], v[1], -1); });
}
Item operator*(const Item& x, const Item& y) {
  return arithmetic(F::multiply, {x, y}, [](const Values& v) { return multiply(v[0], v[1]); });
}

Item operator/(const Item& x, const Item& y) {
  if (is_complex(y)) {  // scaled, or the square of its modulus could leave the range
    const Item scale = stop_gradient(maximum(abs(real(y)), abs(imag(y))));
    const Item z = y / scale;
    const Item found = x * z.conjugated() / (real(z) * real(z) + imag(z) * imag(z));
    return where(scale, found, x) / scale;
  }
  return is_complex(x) ? complex(real(x) / y, imag(x) / y) : mapped(F::divide, {x, y});
}

Item operator<(const Item& x, const Item& y) { return compared(F::less, x, y); }
Item operator<=(const Item& x, const Item& y) { return compared(F::less_equal, x, y); }
Item operator==(const Item& x, const Item& y) {
  if (!is_complex(x) && !is_complex(y)) return compared(F::equal, x, y);
  return both(real(x) == real(y), imag(x) == imag(y));
}

Item where(const Item& condition, const Item& yes, const Item& no) {
  Shape shape = condition.shape();
  if (!broadcast_into(shape, yes.shape()) || !broadcast_into(shape, no.shape())) {
    throw ValueError(message("where: the items must broadcast, got shapes ", condition.shape(),
                             " and ", yes.shape(), " and ", no.shape()));
  }
  const DType dtype = common_type(std::array{yes, no});
  const Extents extents = checked_extents(shape);
  const Values values{value_of(condition, DType::boolean), value_of(yes, dtype),
                      value_of(no, dtype)};
  if (extents.size() == 0) return zeros(shape, dtype);
  return item_of(lanewise::where(broadcast(values[0], extents), broadcast(values[1], extents),
                                 broadcast(values[2], extents)),
                 shape);
}

Item stop_gradient(const Item& x) {
  const Value from = value_of(x);
  return from ? item_of(from.graph->record(primitives::stop_gradient, {from}, from.type()),
                        x.shape())
              : x;
}

Item custom_rule(const ItemFunction& value, const ItemFunction& surrogate,
                 const std::vector<Item>& operands) {
  Recording& recording = Recording::current();
  Step step{&primitives::custom_rule};
  for (const Item& x : operands) {
    step.inputs.push_back(value_of(x));
    if (element_count(x.shape()) == 0) return value(operands);
  }
  Shape shape;
  const auto noting_shape = [&](const std::vector<Item>& given) {
    const Item found = value(given);
    shape = found.shape();
    return found;
  };
  step.regions = {recording.region(noting_shape, operands), recording.region(surrogate, operands)};
  const Value first = step.regions[0]->outputs[0];
  const Value second = step.regions[1]->outputs[0];
  if (!first) return value(operands);
  if (!second || first.type() != second.type()) {
    throw ValueError("custom_rule: the value and its surrogate must have one shape and type");
  }
  return item_of(recording.graph().record(step, std::array{first.type()})[0], shape);
}

Item abs(const Item& x) { return is_complex(x) ? hypot(real(x), imag(x)) : mapped(F::abs, {x}); }

Item sign(const Item& x) {
  if (!is_complex(x)) return mapped(F::sign, {x});
  return complex(mapped(F::direction, {real(x), abs(x)}), mapped(F::direction, {imag(x), abs(x)}));
}

Item sqrt(const Item& x) {
  if (!is_complex(x)) return mapped(F::sqrt, {x});
  const Item is_right = real(x) >= 0.0;
  const Item larger = sqrt(0.5 * abs(x) + 0.5 * where(is_right, real(x), -real(x)));
  const Item smaller = where(larger, imag(x) / (larger + larger), imag(x));
  const Item side = copysign(1.0, imag(x));
  return complex(where(is_right, larger, side * smaller), where(is_right, smaller, side * larger));
}

Item exp(const Item& x) {
  if (!is_complex(x)) return mapped(F::exp, {x});
  return complex(exp(real(x)) * cos(imag(x)), exp(real(x)) * sin(imag(x)));
}

Item log(const Item& x) {
  return is_complex(x) ? complex(log(abs(x)), arctan2(imag(x), real(x))) : mapped(F::log, {x});
}

Item sinh(const Item& x) {
  if (!is_complex(x)) return mapped(F::sinh, {x});
  return complex(sinh(real(x)) * cos(imag(x)), cosh(real(x)) * sin(imag(x)));
}

Item cosh(const Item& x) {
  if (!is_complex(x)) return mapped(F::cosh, {x});
  return complex(cosh(real(x)) * cos(imag(x)), sinh(real(x)) * sin(imag(x)));
}

Item tanh(const Item& x) {
  if (!is_complex(x)) return mapped(F::tanh, {x});
  const Item t = tanh(real(x));
  const Item u = tan(imag(x));
  return complex(t, u) / complex(1.0, t * u);
}

Item sin(const Item& x) { return is_complex(x) ? over_i(sinh(times_i(x))) : mapped(F::sin, {x}); }
Item cos(const Item& x) { return is_complex(x) ? cosh(times_i(x)) : mapped(F::cos, {x}); }
Item tan(const Item& x) { return is_complex(x) ? over_i(tanh(times_i(x))) : mapped(F::tan, {x}); }

Item power(const Item& x, const Item& y) {
  if (!is_complex(x) && !is_complex(y)) return mapped(F::power, {x, y});
  // Near 0 these three have the derivatives of the power, or none where it has none.
  const Item at_zero = where(y == 1.0, x, where(y == 2.0, x * x, power(abs(x), real(y))));
  return where(x, exp(y * log(x)), where(y, at_zero, 1.0));
}

Item power(const Item& x, double y) {
  constexpr double kMostFactors = 8;
  if (y == 0.5) return sqrt(x);
  if (y == 0) return zeros(x.shape(), floating_type({&x, 1})) + 1.0;
  if (y != std::trunc(y) || std::abs(y) > kMostFactors) return power(x, Item(y));
  if (y < 0) return power(1.0 / x, -y);
  if (y == 1) return x;
  const Item half = power(x, std::floor(y / 2));
  return std::fmod(y, 2) == 0 ? half * half : half * half * x;
}

}  // namespace lanewise::items

namespace lanewise {

Item mapped(EntryFunction function, std::initializer_list<Item> operands) {
  DType dtype = common_type(operands);
  if (is_complex(dtype)) {
    throw TypeError(
        message(to_string(function), ": it takes real items; use the real part or the modulus"));
  }
  if (!can_map(function, dtype))
    dtype = can_map(function, DType::int64) ? DType::int64 : floating_type(operands);
  return items::entrywise(to_string(function), operands, dtype,
                          [&](const Values& x) { return map(function, x[0], x[1]); });
}

}  // namespace lanewise
