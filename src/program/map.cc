// The step that applies a function to each entry, and the derivative of each function.
#include <numbers>

#include "program/entries.h"

namespace lanewise {
namespace {

using F = EntryFunction;

/// A tangent that is zero stays so over a y that is zero, as one that a `where` masked should.
Value over(const Value& d, const Value& y) { return d ? map(F::quotient, d, y) : d; }

Value chosen(const Value& condition, const Value& yes, const Value& no) {
  if (!yes && !no) return {};
  const Node like{condition.dtype(), condition.rows(), condition.cols()};
  Program& program = *condition.program;
  return map(F::where, condition, or_zeros(program, yes, like), or_zeros(program, no, like));
}

/// The tangent of r = f(x).
Value unary_tangent(F function, const Value& x, const Value& r, const Value& d) {
  const auto number = [&](double c) { return filled(*x.program, r.node(), c); };
  const auto one_less_square = [&](const Value& v) {
    return multiply(added(number(1), v, -1), added(number(1), v));
  };
  switch (function) {
    case F::abs: return multiply(d, map(F::sign, x));
    case F::sqrt: return over(d, added(r, r));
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
    case F::arcsin: return over(d, map(F::sqrt, one_less_square(x)));
    case F::arccos: return over(d, -map(F::sqrt, one_less_square(x)));
    case F::arctan: return over(d, added(multiply(x, x), number(1)));
    case F::sinh: return multiply(d, map(F::cosh, x));
    case F::cosh: return multiply(d, map(F::sinh, x));
    case F::tanh: return multiply(d, one_less_square(r));
    case F::arcsinh: return over(d, map(F::hypot, x, number(1)));
    case F::arccosh: return over(d, map(F::sinh, r));
    case F::arctanh: return over(d, one_less_square(x));
    default: return {};
  }
}

/// A power of 0, and a power of a base of 0, stay as they are.
Value power_tangent(const Value& x, const Value& y, const Value& r, const Values& d) {
  const Value one = filled(*x.program, r.node(), 1);
  const Value lowered = map(F::power, x, map(F::where, y, added(y, one, -1), one));
  const Value logarithm = map(F::log, map(F::where, x, x, one));
  return multiply(d[0], multiply(y, lowered)) + multiply(d[1], multiply(r, logarithm));
}

/// The share of x in the larger of x and y: a half on a tie.
Value share_of(const Value& x, const Value& y) {
  return 0.5F * added(map(F::less, y, x), map(F::less_equal, y, x));
}

Values tangents_of_map(const Point& at, const Values& d) {
  const auto& [x, y, z, none] = at.inputs;
  const Value& r = at.results[0];
  switch (at.flags.entry_function) {
    case F::divide:
    case F::quotient: return {over(d[0] - multiply(d[1], r), y)};
    case F::remainder: {
      const Value turns = map(F::rint, map(F::divide, added(x, r, -1), y));
      return {d[0] - multiply(d[1], turns)};
    }
    case F::power: return {power_tangent(x, y, r, d)};
    case F::arctan2: {
      const Value length = map(F::hypot, x, y);
      return {over(multiply(d[0], over(y, length)) - multiply(d[1], over(x, length)), length)};
    }
    case F::hypot: return {multiply(d[0], over(x, r)) + multiply(d[1], over(y, r))};
    case F::copysign: return {multiply(d[0], multiply(map(F::sign, x), map(F::sign, r)))};
    case F::minimum: return {multiply(d[0], share_of(y, x)) + multiply(d[1], share_of(x, y))};
    case F::maximum: return {multiply(d[0], share_of(x, y)) + multiply(d[1], share_of(y, x))};
    case F::mute: return {d[0] ? map(F::mute, d[0], y) : Value()};
    case F::where: return {chosen(x, d[1], d[2])};
    default: return {unary_tangent(at.flags.entry_function, x, r, d[0])};
  }
}

}  // namespace

Value map(EntryFunction function, const Value& x, const Value& y, const Value& z) {
  return x.program->record(steps::map, {x, y, z}, {.entry_function = function},
                           {Node{x.dtype(), x.rows(), x.cols()}})[0];
}

Value converted(const Value& x, DType dtype) {
  if (const auto step = x.made_by(steps::map); step && step->inputs[0].dtype() == dtype) {
    return step->inputs[0].viewed_like(x);
  }
  return x.program->record(steps::map, {x}, {}, {Node{dtype, x.rows(), x.cols()}})[0];
}

bool follows_input(const Step& step, int input) {
  if (step.operation != &steps::map) return true;
  switch (step.flags.entry_function) {
    case F::copy:
    case F::sign:
    case F::floor:
    case F::rint:
    case F::less:
    case F::less_equal:
    case F::equal: return false;
    case F::copysign:
    case F::mute: return input == 0;
    case F::where: return input > 0;
    default: return true;
  }
}

std::string_view to_string(EntryFunction function) {
#define LANEWISE_NAME(name) #name,
  constexpr std::array kNames{LANEWISE_FOR_EACH_ENTRY_FUNCTION(LANEWISE_NAME)};
  return kNames.at(static_cast<std::size_t>(function));
}

// Sums and products have steps of their own, so no program holds those functions.
constinit const Operation steps::map{
    .name = "map",
    .run =
        [](const Call& call, const Job& job) {
          const auto& [x, y, z, none] = job.inputs;
          call.run(MapTask{job.flags.entry_function, x, y, z, job.results[0]});
        },
    .rule = tangents_of_map,
    .transpose = [](const Step& step, const Values& g) -> Values {
      const auto& [x, y, z, none] = step.inputs;
      const F function = step.flags.entry_function;
      if (function != F::where) return {lanewise::map(function, g[0], y)};
      return {Value(), chosen(x, g[0], {}), chosen(x, {}, g[0])};
    },
};

}  // namespace lanewise
