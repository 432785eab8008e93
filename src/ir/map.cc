// The primitives that apply a function to each entry, and the derivative of each function.
#include <numbers>

#include "ir/entries.h"

namespace lanewise {
namespace {

using F = EntryFunction;

bool is_comparison(F function) { return function >= F::less && function <= F::equal; }

Value over(const Value& d, const Value& y) { return d ? map(F::divide, d, y) : d; }

/// The tangent of r = f(x).
Value unary_tangent(F function, const Value& x, const Value& r, const Value& d) {
  const auto number = [&](double c) { return filled(*x.graph, r.type(), c); };
  const auto one_less_square = [&] {
    return multiply(added(number(1), x, -1), added(number(1), x));
  };
  const auto bell = [&] {
    return multiply(map(F::exp, -multiply(x, x)), number(2 * std::numbers::inv_sqrtpi));
  };
  switch (function) {
    case F::abs: return multiply(d, map(F::direction, x, r));
    case F::sqrt: return over(d, added(r, r));
    case F::root: return multiply(d, map(F::direction, number(1), added(r, r)));
    case F::cbrt: return over(d, 3.0F * multiply(r, r));
    case F::exp: return multiply(d, r);
    case F::expm1: return multiply(d, map(F::exp, x));
    case F::log: return over(d, x);
    case F::log2: return over(d, multiply(x, number(std::numbers::ln2)));
    case F::log10: return over(d, multiply(x, number(std::numbers::ln10)));
    case F::log1p: return over(d, added(x, number(1)));
    case F::sin: return multiply(d, map(F::cos, x));
    case F::cos: return multiply(d, -map(F::sin, x));
    case F::tan: return multiply(d, added(multiply(r, r), number(1)));
    case F::arcsin: return over(d, map(F::sqrt, one_less_square()));
    case F::arccos: return over(d, -map(F::sqrt, one_less_square()));
    case F::arctan: return over(d, added(multiply(x, x), number(1)));
    case F::sinh: return multiply(d, map(F::cosh, x));
    case F::cosh: return multiply(d, map(F::sinh, x));
    case F::tanh: {  // 4 e / (1 + e)² with e = exp(-2 |x|), since 1 - r² cancels
      const Value e = map(F::exp, 2.0F * where(map(F::less, x, number(0)), x, -x));
      const Value sum = added(number(1), e);
      return multiply(d, over(4.0F * e, multiply(sum, sum)));
    }
    case F::arcsinh: return over(d, map(F::hypot, x, number(1)));
    case F::arccosh: return over(d, map(F::sinh, r));
    case F::arctanh: return over(d, one_less_square());
    case F::erf: return multiply(d, bell());
    case F::erfc: return multiply(d, -bell());
    default: throw NoDerivative("gammaln: it has no derivative but by a custom rule");
  }
}

/// y xʸ⁻¹ dx + r log(x) dy, where x⁰ is constant at x = 0 too, and 0ʸ is constant in y.
Value power_tangent(const Value& x, const Value& y, const Value& r, const Values& d) {
  const Value one = filled(*x.graph, r.type(), 1);
  const Value lowered = map(F::power, x, where(where(x, x, y), added(y, one, -1), one));
  const Value logarithm = map(F::log, where(x, x, one));
  return multiply(d[0], multiply(y, lowered)) + multiply(d[1], multiply(r, logarithm));
}

/// Of the larger or the smaller of x and y. On a tie each counts a half.
Value extremum_tangent(const Value& x, const Value& y, const Values& d, bool is_maximum) {
  const auto number = [&](double c) { return filled(*x.graph, x.type(), c); };
  const Value share = where(map(F::equal, x, y), number(0.5), number(1));
  const auto unless_dropped = [&](const Value& own, const Value& other, const Value& tangent) {
    const Value is_dropped = is_maximum ? map(F::less, own, other) : map(F::less, other, own);
    return where(is_dropped, {}, multiply(tangent, share));
  };
  return unless_dropped(x, y, d[0]) + unless_dropped(y, x, d[1]);
}

Value tangent_of_map(const Point& at, const Values& d) {
  const Value x = at.inputs[0];
  const Value y = at.inputs[1];
  const Value r = at.results[0];
  switch (const F function = at.get<F>()) {
    case F::divide:
    case F::direction: return over(d[0] - multiply(d[1], r), y);
    case F::remainder: return d[0] - multiply(d[1], map(F::floor_divide, x, y));
    case F::power: return power_tangent(x, y, r, d);
    case F::arctan2: {
      const Value length = map(F::hypot, x, y);
      const auto part = [&](const Value& side) { return map(F::direction, side, length); };
      return multiply(multiply(d[0], part(y)) - multiply(d[1], part(x)),
                      map(F::direction, filled(*x.graph, x.type(), 1), length));
    }
    case F::hypot:
      return multiply(d[0], map(F::direction, x, r)) + multiply(d[1], map(F::direction, y, r));
    case F::copysign:
      return multiply(d[0], multiply(map(F::direction, x, map(F::abs, x)), map(F::sign, r)));
    case F::nextafter: return d[0];
    case F::minimum:
    case F::maximum: return extremum_tangent(x, y, d, function == F::maximum);
    default: return unary_tangent(function, x, r, d[0]);
  }
}

void run_map(F function, const Call& call, const Job& job) {
  call.run(MapTask{function, job.inputs[0], job.inputs[1], {}, job.results[0]});
}

}  // namespace

Value map(EntryFunction function, const Value& x, const Value& y) {
  const DType dtype = is_comparison(function) ? DType::boolean : x.dtype();
  return x.graph->record(primitives::map, {x, y}, {dtype, x.shape()}, function);
}

bool can_map(EntryFunction function, DType dtype) {
  if (is_complex(dtype) || is_half(dtype)) return false;
  if (is_comparison(function) || function == F::minimum || function == F::maximum) return true;
  switch (function) {
    case F::copy:
    case F::where: return false;  // which are primitives of their own
    case F::abs:
    case F::sign:
    case F::remainder:
    case F::floor_divide: return is_floating(dtype) || dtype == DType::int64;
    case F::negative:  // floating-point sums and products have primitives of their own
    case F::add:
    case F::subtract:
    case F::multiply: return dtype == DType::int64;
    default: return function >= F::bitwise_and ? dtype == DType::int64 : is_floating(dtype);
  }
}

bool follows_input(const Step& step, int input) {
  const Operation* const operation = step.operation;
  if (!is_floating(step.inputs[input].dtype()) ||
      std::ranges::none_of(step.results, is_floating, &Value::dtype) ||
      operation == &primitives::stop_gradient || operation == &primitives::any_nonzero) {
    return false;
  }
  if (operation != &primitives::map) return operation != &primitives::where || input > 0;
  switch (step.get<F>()) {
    case F::sign:
    case F::floor:
    case F::rint:
    case F::floor_divide: return false;
    case F::copysign:
    case F::nextafter: return input == 0;
    default: return true;
  }
}

std::string_view to_string(EntryFunction function) {
#define LANEWISE_NAME(name) #name,
  constexpr std::array kNames{LANEWISE_FOR_EACH_ENTRY_FUNCTION(LANEWISE_NAME)};
  return kNames.at(static_cast<std::size_t>(function));
}

constinit const Operation primitives::map{
    .name = "map",
    .run = [](const Call& call, const Job& job) { run_map(job.step->get<F>(), call, job); },
    .rule = [](const Point& at, const Values& d) -> Values { return {tangent_of_map(at, d)}; },
    // Rules apply no function to a tangent but a division.
    .transpose = [](const Step& step, const Values& g) -> Values {
      return {over(g[0], step.inputs[1])};
    },
    .attribute = attribute_index<F>(),
    .is_valid =
        [](const Step& step) {
          const F function = step.get<F>();
          const Value x = step.inputs[0];
          return has_inputs(step, arity(function), arity(function)) &&
                 can_map(function, x.dtype()) && is_absent_or(step.inputs[1], x.type()) &&
                 step.results[0].type() ==
                     ValueType{is_comparison(function) ? DType::boolean : x.dtype(), x.shape()};
        },
};

// To a boolean, `as_type` records a `where`.
constinit const Operation primitives::convert{
    .name = "convert",
    .run = [](const Call& call, const Job& job) { run_map(F::copy, call, job); },
    // A tangent is not rounded to a half type along with its value.
    .rule = [](const Point& at, const Values& d) -> Values {
      return {as_type(d[0], compute_type(at.results[0].dtype()))};
    },
    .transpose = [](const Step& step, const Values& g) -> Values {
      return {as_type(g[0], step.inputs[0].dtype())};
    },
    .is_valid =
        [](const Step& step) {
          const Value to = step.results[0];
          return has_inputs(step, 1, 1) && step.inputs[0].shape() == to.shape() &&
                 !is_complex(step.inputs[0].dtype()) && !is_complex(to.dtype()) &&
                 to.dtype() != DType::boolean;
        },
};

}  // namespace lanewise
