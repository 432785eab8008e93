// The functions of item.h that go entry by entry. Those of complex numbers are made of real ones.
#include "core/message.h"
#include "fuse/recording.h"
#include "lanewise/error.h"

namespace lanewise::items {
namespace {

using F = EntryFunction;

bool is_complex(const Item& x) { return lanewise::is_complex(x.dtype()); }

/// `compute` gets the operands with one shape and type, unless that shape is empty.
Item entrywise(std::string_view function, std::initializer_list<Item> operands,
               FunctionRef<Value(const Values&)> compute) {
  Recording& recording = Recording::current();
  Port port{recording.real()};
  for (const Item& x : operands) {
    if (is_complex(x)) port.dtype = recording.complex();
    if (broadcast_into(port.shape, x.shape())) continue;
    std::string shapes;
    for (const Item& each : operands)
      shapes += message(shapes.empty() ? "" : " and ", each.shape());
    throw ValueError(message(function, ": the items must broadcast, got shapes ", shapes));
  }
  Values values{};
  std::ranges::transform(operands, values.begin(), [&](const Item& x) {
    return spread(as_type(recording.value_of(x), port.dtype), port.rows(), port.cols());
  });
  if (element_count(port.shape) == 0) return zeros(port.shape, port.dtype);
  return recording.item_of(compute(values), port.shape.size());
}

Item mapped(F function, std::initializer_list<Item> operands) {
  if (std::ranges::any_of(operands, [](const Item& x) { return is_complex(x); })) {
    throw TypeError(
        message(to_string(function), ": it takes real items; use the real part or the modulus"));
  }
  return entrywise(to_string(function), operands,
                   [&](const Values& x) { return map(function, x[0], x[1], x[2]); });
}

Item complex(const Item& re, const Item& im) {
  return entrywise("complex", {re, im}, [](const Values& x) { return complex_of(x[0], x[1]); });
}

Item times_i(const Item& z) { return complex(-imag(z), real(z)); }
Item over_i(const Item& z) { return complex(imag(z), -real(z)); }

}  // namespace

#define LANEWISE_DEFINE_UNARY(name) \
  Item name(const Item& x) { return mapped(F::name, {x}); }
#define LANEWISE_DEFINE_BINARY(name) \
  Item name(const Item& x, const Item& y) { return mapped(F::name, {x, y}); }
LANEWISE_FOR_EACH_REAL_UNARY_ITEM_FUNCTION(LANEWISE_DEFINE_UNARY)
LANEWISE_FOR_EACH_REAL_BINARY_ITEM_FUNCTION(LANEWISE_DEFINE_BINARY)

Item real(const Item& x) {
  const Value part = lanewise::real(value_of(x));
  return Recording::current().item_of(part, {real_type(x.dtype()), x.shape()});
}

Item imag(const Item& x) {
  const Value part = lanewise::imag(value_of(x));
  return part ? item_of(part, x.rank()) : zeros(x.shape(), real_type(x.dtype()));
}

Item operator-(const Item& x) {
  return entrywise("negative", {x}, [](const Values& v) { return -v[0]; });
}
Item operator+(const Item& x, const Item& y) {
  return entrywise("add", {x, y}, [](const Values& v) { return added(v[0], v[1]); });
}
Item operator-(const Item& x, const Item& y) {
  return entrywise("subtract", {x, y}, [](const Values& v) { return added(v[0], v[1], -1); });
}
Item operator*(const Item& x, const Item& y) {
  return entrywise("multiply", {x, y}, [](const Values& v) { return multiply(v[0], v[1]); });
}

Item operator/(const Item& x, const Item& y) {
  if (is_complex(y)) {  // scaled, or the square of its modulus could leave the range
    const Item scale = maximum(abs(real(y)), abs(imag(y)));
    const Item z = y / scale;
    return x * z.conjugated() / (real(z) * real(z) + imag(z) * imag(z)) / scale;
  }
  return is_complex(x) ? complex(real(x) / y, imag(x) / y) : mapped(F::divide, {x, y});
}

Item operator<(const Item& x, const Item& y) { return mapped(F::less, {x, y}); }
Item operator<=(const Item& x, const Item& y) { return mapped(F::less_equal, {x, y}); }
Item operator==(const Item& x, const Item& y) {
  if (!is_complex(x) && !is_complex(y)) return mapped(F::equal, {x, y});
  return (real(x) == real(y)) * (imag(x) == imag(y));
}

Item where(const Item& condition, const Item& yes, const Item& no) {
  if (is_complex(condition)) return where(condition == 0.0, no, yes);
  if (!is_complex(yes) && !is_complex(no)) return mapped(F::where, {condition, yes, no});
  return complex(where(condition, real(yes), real(no)), where(condition, imag(yes), imag(no)));
}

Item abs(const Item& x) { return is_complex(x) ? hypot(real(x), imag(x)) : mapped(F::abs, {x}); }

Item sign(const Item& x) {
  if (!is_complex(x)) return mapped(F::sign, {x});
  return complex(mapped(F::quotient, {real(x), abs(x)}), mapped(F::quotient, {imag(x), abs(x)}));
}

Item sqrt(const Item& x) {
  if (!is_complex(x)) return mapped(F::sqrt, {x});
  const Item is_right = real(x) >= 0.0;
  const Item larger = sqrt(0.5 * abs(x) + 0.5 * where(is_right, real(x), -real(x)));
  const Item smaller = mapped(F::quotient, {imag(x), larger + larger});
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
  const Item base = where(x, x, std::complex<double>(1));
  return where(x, exp(y * log(base)), y == 0.0);
}

Item power(const Item& x, double y) {
  constexpr double kMostFactors = 8;
  if (y == 0.5) return sqrt(x);
  if (y == 0)
    return zeros(x.shape(), is_complex(x) ? x.dtype() : Recording::current().real()) + 1.0;
  if (y != std::trunc(y) || std::abs(y) > kMostFactors) return power(x, Item(y));
  if (y < 0) return power(1.0 / x, -y);
  if (y == 1) return x;
  const Item half = power(x, std::floor(y / 2));
  return std::fmod(y, 2) == 0 ? half * half : half * half * x;
}

}  // namespace lanewise::items
