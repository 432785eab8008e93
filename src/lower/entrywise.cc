#include "lower/entrywise.h"

#include <bit>

#include "backends/any_element.h"
#include "ir/entries.h"
#include "lower/elementary.h"
#include "lower/foreign.h"
#include "lower/integers.h"
#include "lower/lower.h"

namespace lanewise {
namespace {

using ssa::Id;
using ssa::kZero;
using ssa::Opcode;

bool is_uniform(const Weights& w) { return w.below == w.diagonal && w.above == w.diagonal; }

Index entry_number(const Extents& shape, const Position& at) {
  Index number = 0;
  for (int axis = 0; axis < kMaxItemRank; ++axis) number = number * shape[axis] + at[axis].constant;
  return number;
}

}  // namespace

const std::vector<double>* constant_indices(const Step& step) {
  const Value indices = step.inputs[1];
  const auto literal = indices.made_by(primitives::literal);
  return literal && !indices.is_transposed ? literal->get<Literal>().values.get() : nullptr;
}

Entrywise::Cost Entrywise::cost_of(const Step& step) const {
  const Cost own = own_cost_of(step);
  if (own != Cost::none || !builder_.guards()) return own;
  const auto is = [&](const auto&... primitive) { return ((step.operation == &primitive) || ...); };
  if (is(primitives::take)) return Cost::little;
  if (is_complex(step.results[0].dtype()) && !is(primitives::where)) return Cost::none;
  if (is(primitives::combine))
    return std::ranges::all_of(step.get<TermWeights>(), is_uniform) ? Cost::little : Cost::by_entry;
  if (is(primitives::where)) return is_complex(step.inputs[0].dtype()) ? Cost::none : Cost::little;
  return is(primitives::map, primitives::convert, primitives::multiply) ? Cost::little : Cost::none;
}

/// By the instructions that every program has.
Entrywise::Cost Entrywise::own_cost_of(const Step& step) const {
  const auto is = [&](const auto&... primitive) { return ((step.operation == &primitive) || ...); };
  const auto is_native = [&](const Value& x) {
    return !x || is_native_to(builder_.real(), x.dtype());
  };
  // These only move words, of whatever type.
  if (is(primitives::zeros, primitives::broadcast, primitives::window, primitives::stop_gradient))
    return Cost::nothing;
  if (is(primitives::literal))
    return is_half(step.results[0].dtype()) ? Cost::none : Cost::by_entry;
  if (is(primitives::take)) return constant_indices(step) != nullptr ? Cost::by_entry : Cost::none;
  const DType from = step.inputs[0] ? step.inputs[0].dtype() : builder_.real();
  const DType to = step.results[0].dtype();
  if (is(primitives::where))
    return is_native(step.inputs[0]) || !is_floating(from) ? Cost::little : Cost::none;
  if (is(primitives::first_failure)) return Cost::by_entry;
  if (is(primitives::map) && from == DType::int64 && is_counting(step.get<EntryFunction>()))
    return Cost::little;
  if (is(primitives::convert) && !is_floating(from) && to == DType::int64) return Cost::little;
  if (is(primitives::convert) && from == DType::int64 && to == DType::int32) return Cost::little;
  if (is(primitives::convert) && from == DType::int64 && to == builder_.real())
    return builder_.guards() ? Cost::none : Cost::much;

  if (!std::ranges::all_of(step.inputs, is_native) || !is_native(step.results[0]))
    return Cost::none;
  if (is(primitives::convert, primitives::real, primitives::imag, primitives::as_complex))
    return Cost::nothing;
  if (is(primitives::multiply, primitives::sum, primitives::any_nonzero)) return Cost::little;
  if (is(primitives::combine))
    return std::ranges::all_of(step.get<TermWeights>(), is_uniform) ? Cost::little : Cost::by_entry;
  if (is(primitives::map))
    return is_plain_arithmetic(step.get<EntryFunction>()) ? Cost::little : Cost::much;
  return Cost::none;
}

Entry Entrywise::constant(DType dtype, double value) {
  if (dtype == builder_.real()) return {builder_.number(value)};
  if (dtype == DType::boolean) return {builder_.number(value != 0 ? 1 : 0)};
  std::uint64_t bits = 0;
  store_as(dtype, &bits, 0, value);  // little-endian
  if (values_.words_in(dtype) == 1) return {builder_.bits(bits)};
  return {builder_.bits(bits & 0xFFFF'FFFF), builder_.bits(bits >> 32)};
}

Id Entrywise::is_nonzero(Id x) {
  return builder_.compute(Opcode::mask_not, builder_.compute(Opcode::equal, x, kZero));
}

Entry Entrywise::added(DType dtype, Entry x, Entry y) {
  if (!is_native_to(builder_.real(), dtype))
    return foreign_function(builder_, EntryFunction::add, dtype, x, y);
  return {builder_.compute(Opcode::add, x.re, y.re), builder_.compute(Opcode::add, x.im, y.im)};
}

Entry Entrywise::multiplied(DType dtype, Entry x, Entry y) {
  return is_native_to(builder_.real(), dtype)
             ? times(builder_, x, y)
             : foreign_function(builder_, EntryFunction::multiply, dtype, x, y);
}

Entry Entrywise::chosen(Id mask, Entry yes, Entry no) {
  return {builder_.compute(Opcode::select, mask, yes.re, no.re),
          builder_.compute(Opcode::select, mask, yes.im, no.im)};
}

Entrywise::Indexed Entrywise::indexed(Entry index, Index size) {
  const auto is_below = [&](Index bound) {
    const Entry limit = constant(DType::int64, static_cast<double>(bound));
    return is_nonzero(integer_function(builder_, EntryFunction::less, index, limit).re);
  };
  const Id is_negative = is_below(0);
  const Id is_inside = builder_.compute(Opcode::mask_and_not, is_negative, is_below(size));
  return {is_inside, {0, builder_.typed(Opcode::index, chosen(is_inside, index, {}).re)}};
}

/// Of a step that only a program that guards has instructions for.
Entry Entrywise::foreign_entry(const Step& step, const Position& at) {
  const Value x = step.inputs[0];
  const Entry second = values_.entry(step.inputs[1], at);
  if (step.operation == &primitives::take) {
    const auto [is_inside, entry] = indexed(second, x.size());
    return chosen(is_inside, values_.load(x, entry), {});
  }
  const Entry first = values_.entry(x, at);
  if (step.operation == &primitives::map)
    return foreign_function(builder_, step.get<EntryFunction>(), x.dtype(), first, second);
  if (step.operation == &primitives::convert)
    return foreign_conversion(builder_, x.dtype(), step.results[0].dtype(), first);
  if (step.operation == &primitives::multiply) return multiplied(x.dtype(), first, second);
  const Id is_zero = foreign_function(builder_, EntryFunction::equal, x.dtype(), first, {}).re;
  return chosen(is_nonzero(is_zero), values_.entry(step.inputs[2], at), second);
}

Entry Entrywise::combination(const Step& step, const Position& at) {
  const DType dtype = step.results[0].dtype();
  const Index entry = entry_number(step.results[0].shape(), at);
  const Index height = entry % step.results[0].cols() - entry / step.results[0].cols();
  const auto weighted = [&](const Weights& weights, auto term) -> Entry {
    const float weight = height < 0 ? weights.below : height > 0 ? weights.above : weights.diagonal;
    return weight == 0 ? Entry() : multiplied(dtype, term(), constant(real_type(dtype), weight));
  };
  const auto first = [&] { return values_.entry(step.inputs[0], at); };
  const auto second = [&] { return values_.entry(step.inputs[1], at); };
  const auto [u, v] = step.get<TermWeights>();
  const bool is_mean = u == v && is_uniform(u) && std::abs(u.below) < 1;
  const Entry x = is_mean ? first() : weighted(u, first);
  Entry total = added(dtype, x, is_mean ? second() : weighted(v, second));
  if (is_mean) total = weighted(u, [&] { return total; });
  return step.inputs[2] ? multiplied(dtype, total, values_.entry(step.inputs[2], at)) : total;
}

Id Entrywise::function_value(const Step& step, const Position& at) {
  const EntryFunction function = step.get<EntryFunction>();
  const auto operand = [&](int i) {  // a function of kZero must not hide a NaN
    const Id x = values_.entry(step.inputs[i], at).re;
    return x == kZero ? builder_.number(0) : x;
  };
  const Id x = operand(0);
  const Id y = arity(function) == 2 ? operand(1) : ssa::kNone;
  const bool is_or = function == EntryFunction::maximum;
  if (step.inputs[0].dtype() != DType::boolean || (!is_or && function != EntryFunction::minimum))
    return record_function(builder_, function, x, y);
  const Id first = is_nonzero(x);
  const Id mask =
      builder_.compute(is_or ? Opcode::mask_or : Opcode::mask_and, first, is_nonzero(y));
  return builder_.compute(Opcode::select, mask, builder_.number(1), builder_.number(0));
}

// Operands are read in statements of their own, so that the order of the code is the same from any
// compiler.
Entry Entrywise::entry(const Step& step, const Position& at) {
  const Operation* const operation = step.operation;
  const Value x = step.inputs[0];
  const Value result = step.results[0];
  const auto input = [&](int i) { return values_.entry(step.inputs[i], at); };

  if (operation == &primitives::combine) return combination(step, at);
  if (operation == &primitives::concatenate) {  // in a sweep along another axis
    const int axis = step.get<JoinedAxis>().axis;
    Position within = at;
    const Value* part = step.inputs.begin();
    while (within[axis].constant >= part->shape()[axis])
      within[axis].constant -= part++->shape()[axis];
    return values_.entry(*part, within);
  }
  if (builder_.guards() && own_cost_of(step) == Cost::none) return foreign_entry(step, at);
  if (operation == &primitives::map && x.dtype() == DType::int64) {
    const Entry first = input(0);
    return integer_function(builder_, step.get<EntryFunction>(), first, input(1));
  }
  if (operation == &primitives::map) return {function_value(step, at)};
  if (operation == &primitives::window) return values_.entry(x, step.get<Window>(), at);
  if (operation == &primitives::sum) return sums_.sum(x, result.shape(), at);
  if (operation == &primitives::literal)
    return constant(result.dtype(),
                    (*step.get<Literal>().values)[entry_number(result.shape(), at)]);
  if (operation == &primitives::take) {
    const double index = (*constant_indices(step))[entry_number(result.shape(), at)];
    if (!(index >= 0 && index < static_cast<double>(x.size()))) return {};
    return values_.entry(x, position_of(static_cast<Index>(index), x.shape()));
  }
  if (operation == &primitives::any_nonzero) {
    Id total = kZero;
    for (const Value& each : step.inputs)
      total = builder_.compute(Opcode::add, total, sums_.magnitude(each.plain()));
    return {total};
  }

  const Entry first = input(0);
  if (operation == &primitives::multiply) return times(builder_, first, input(1));
  if (operation == &primitives::real) return {first.re};
  if (operation == &primitives::imag) return {first.im};
  if (operation == &primitives::as_complex) return {first.re, input(1).re};
  if (operation == &primitives::convert && result.dtype() == DType::int64)
    return as_int64(builder_, x.dtype(), first.re);
  if (operation == &primitives::convert && result.dtype() == DType::int32)
    return {builder_.compute(Opcode::bit_and, first.re, builder_.bits(0xFFFF'FFFF))};
  if (operation == &primitives::convert && x.dtype() == DType::int64)
    return {int64_as_real(builder_, first)};
  if (operation == &primitives::where) {
    const bool is_integer = x.dtype() == DType::int32 || x.dtype() == DType::int64;
    const Id mask = is_integer ? is_nonzero_integer(builder_, first) : is_nonzero(first.re);
    const Entry yes = input(1);
    return chosen(mask, yes, input(2));
  }
  if (operation == &primitives::first_failure) {
    const Id later = input(1).re;
    const auto unless_zero = [&](Id info, Id value, Id otherwise) {
      return builder_.compute(Opcode::select, builder_.compute(Opcode::int_equal, info, kZero),
                              otherwise, value);
    };
    const Id offset = builder_.bits(static_cast<std::uint32_t>(step.get<InfoOffset>().offset));
    const Id shifted =
        builder_.compute(Opcode::bit_and, builder_.compute(Opcode::int_add, later, offset),
                         builder_.bits(0xFFFF'FFFF));
    return {unless_zero(first.re, first.re, unless_zero(later, shifted, kZero))};
  }
  return first;  // of zeros, broadcast, convert and stop_gradient
}

}  // namespace lanewise
