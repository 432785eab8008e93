#include "lower/loops.h"

#include "ir/entries.h"
#include "ir/loops.h"

namespace lanewise {
namespace {

using ssa::Id;
using ssa::kZero;
using ssa::Opcode;
using Role = ssa::Array::Role;

bool is_zero(ValueTable& values, const Value& x, Index e) {
  const Entry entry = values.entry(x, position_of(e, x.shape()));
  return entry.re == kZero && entry.im == kZero;
}

}  // namespace

LoopLowering::Zeros LoopLowering::first_zeros(ValueTable& outer, const Step& step) {
  Zeros zeros;
  for (int i = 0; i < step.get<Loop>().carries; ++i) {
    const Value x = step.inputs[i];
    for (Index e = 0; e < x.size() && x.size() <= kAlwaysUnrolled; ++e) {
      if (is_zero(outer, x, e)) zeros.emplace_back(i, e);
    }
  }
  return zeros;
}

bool LoopLowering::is_brief() const {
  // To copy a word to the body's tile, and then move it to another lane, takes about as long as so
  // many instructions. The trips are too few to need a poll.
  constexpr Index kForEachWord = 64, kMostTrips = 16, kMostInstructions = 20'000;
  const auto is_unrolled = [&](const Value& x) { return outer_.values.is_unrolled(x); };
  Index words = 0;
  for (const LoweredLoop::Link& link : loop_.given) words += inner_.builder[link.inner].size;
  return !outer_.builder.guards() && loop_.form.stops && loop_.form.length <= kMostTrips &&
         loop_.count < 0 && loop_.sliced.empty() && step_.results.size() == loop_.form.carries &&
         loop_.body.calls.empty() && std::ranges::all_of(step_.inputs, is_unrolled) &&
         inner_.builder.size() <= std::min(kForEachWord * words, kMostInstructions);
}

bool LoopLowering::keeps_zeros() {
  return std::erase_if(zeros_, [&](const auto& at) {
           return !is_zero(inner_.values, body_.outputs[at.first], at.second);
         }) == 0;
}

void LoopLowering::set_zeros(ValueTable& values, const Values& carries) const {
  for (const auto& [i, e] : zeros_) {
    std::vector<Entry> table = values.entries(carries[i]);
    table[e] = {};
    values.set_table(carries[i], std::move(table));
  }
}

LoopLowering::LoopLowering(Side outer, Side inner, const Step& step, LoweredLoop& loop,
                           Zeros& zeros)
    : outer_(outer),
      inner_(inner),
      step_(step),
      body_(body_of_loop(step)),
      loop_(loop),
      zeros_(zeros) {
  for (int i = 0; i < loop.form.operands(); ++i) {
    const LoopRole role = role_of(step, i);
    const Value argument = body_.arguments[i];
    const std::int32_t array =
        inner_array(argument.type(), role == LoopRole::carry ? Role::variable : Role::argument);
    inner_.values.set_array(argument, array);
    (role == LoopRole::sequence ? loop.sliced : loop.given)
        .push_back({outer_array(step.inputs[i]), array});
    if (role == LoopRole::constant) pass_constants(step.inputs[i], argument);
  }
  set_zeros(inner_.values, body_.arguments);
  if (const Value count = count_of_loop(step)) {
    loop.count = outer_array(count);
    loop.trip = inner_array(count.type(), Role::argument);
    inner_.values.set_array(body_.arguments[loop.form.operands()], loop.trip);
  }
}

/// A reshape needs no copy.
std::int32_t LoopLowering::outer_array(Value x) {
  for (const Step* step = nullptr; x == x.plain() && (step = outer_.values.deferred(x)) != nullptr;
       x = step->inputs[0]) {
    if (step->operation != &primitives::window || step->get<Window>() != whole(x.shape()) ||
        step->inputs[0].size() != x.size())
      break;
  }
  return outer_.values.array_of(x);
}

/// It lasts from trip to trip.
std::int32_t LoopLowering::inner_array(const ValueType& type, Role role) {
  const std::int32_t array = inner_.values.new_array(type);
  inner_.builder[array].role = role;
  inner_.builder[array].is_shared = false;
  inner_.builder[array].is_result = true;
  return array;
}

/// The entries that the outer program knows stay known, so that zeros and ones still fold.
void LoopLowering::pass_constants(const Value& x, const Value& argument) {
  if (!outer_.values.is_unrolled(x)) return;
  std::vector<Entry> table = inner_.values.entries(argument);
  const std::vector<Entry> given = outer_.values.entries(x);
  const auto pass = [&](Id from, Id& to) {
    if (const auto bits = outer_.builder.bits_of(from))
      to = from == kZero ? kZero : inner_.builder.bits(*bits);
  };
  for (std::size_t e = 0; e < table.size(); ++e)
    pass(given[e].re, table[e].re), pass(given[e].im, table[e].im);
  inner_.values.set_table(argument, std::move(table));
}

/// An array with an output's entries, which is none of the carries.
std::int32_t LoopLowering::copy_of(const Value& y) {
  const std::int32_t own = inner_.values.array_of(y);
  const auto carries = std::span(loop_.given).first(loop_.form.carries);
  if (std::ranges::count(carries, own, &LoweredLoop::Link::inner) == 0) return own;
  const std::int32_t copy = inner_.values.new_array(y.type());
  inner_.values.fill(copy, y.dtype(), whole(y.shape()), inner_.values.is_unrolled(y),
                     [&](const Position& at) { return inner_.values.entry(y, at); });
  return copy;
}

void LoopLowering::finish() {
  const int carries = loop_.form.carries;
  ssa::Builder& inner = inner_.builder;
  ssa::Builder& outer = outer_.builder;
  for (int i = 0; i < step_.results.size(); ++i) {
    const std::int32_t array = outer_.values.new_array(step_.results[i].type());
    outer_.values.set_array(step_.results[i], array);
    if (i < carries) loop_.kept.push_back({array, loop_.given[i].inner});
    if (i >= carries)
      inner[loop_.stacked.emplace_back(LoweredLoop::Link{array, copy_of(body_.outputs[i])}).inner]
          .is_result = true;
  }

  // Every output is read before any carry is overwritten.
  std::vector<std::vector<Id>> before(carries), words(carries);
  std::vector<std::int32_t> arrays(carries, -1);
  for (int i = 0; i < carries; ++i) {
    const Value y = body_.outputs[i];
    if (inner_.values.is_unrolled(y)) {
      before[i] = inner_.values.words_of(body_.arguments[i]);
      words[i] = inner_.values.words_of(y);
    } else {
      arrays[i] = copy_of(y);
    }
  }
  // Doubts are one more carry. Only the trips that an item makes count, and then it stops.
  const Value is_made = body_.outputs[step_.results.size()];
  const Id mask = is_made ? inner.compute(Opcode::less, kZero, inner_.values.entry(is_made, {}).re)
                          : inner.truth(true);
  const Id doubts = inner.compute(Opcode::mask_and, inner.doubts(), mask);
  const bool has_doubts = doubts != inner.truth(false);
  if (has_doubts || (loop_.form.stops && outer.doubts() != outer.truth(false))) {
    const std::int32_t array = inner_array({body_.real}, Role::variable);
    const Id is_doubted =
        inner.compute(Opcode::select, doubts, inner.number(1), inner.load(array, {}));
    inner.store(array, {}, is_doubted);
    if (loop_.form.stops)
      words[0][0] = inner.compute(Opcode::select, inner.compute(Opcode::less, kZero, is_doubted),
                                  kZero, words[0][0]);
    const std::array so_far{outer.compute(Opcode::select, outer.doubts(), outer.number(1), kZero)};
    loop_.given.push_back({outer.array_of(so_far), array});
    if (has_doubts) loop_.kept.push_back({outer.array(1), array});
  }
  for (int i = 0; i < carries; ++i) {
    const std::int32_t to = loop_.given[i].inner;
    for (Index e = 0; e < std::ssize(words[i]); ++e) {
      if (words[i][e] != before[i][e]) inner.store(to, {e}, words[i][e]);
    }
    if (arrays[i] >= 0)
      inner.for_each(inner[to].size, {},
                     [&](ssa::Offset e) { inner.store(to, e, inner.load(arrays[i], e)); });
  }

  ssa::Call call;
  for (const auto* links : {&loop_.given, &loop_.sliced}) {
    for (const auto& link : *links) call.inputs.push_back(link.outer);
  }
  for (const auto* links : {&loop_.kept, &loop_.stacked}) {
    for (const auto& link : *links) call.results.push_back(link.outer);
  }
  if (loop_.count >= 0) call.inputs.push_back(loop_.count);
  outer.call(std::move(call));
  set_zeros(outer_.values, step_.results);
  if (has_doubts)
    outer.doubt(outer.compute(Opcode::less, kZero, outer.load(loop_.kept.back().outer, {})));
}

void inline_loop(LoopLowering::Side outer, const Step& step,
                 FunctionRef<void(std::vector<std::vector<Entry>>&)> trip) {
  ssa::Builder& builder = outer.builder;
  const auto& form = step.get<Loop>();
  std::vector<std::vector<Entry>> tables;
  tables.reserve(form.operands());
  for (int i = 0; i < form.operands(); ++i) tables.push_back(outer.values.entries(step.inputs[i]));
  std::vector<Id> words;
  const auto pack = [&](const std::vector<std::vector<Entry>>& from) {
    auto next = words.begin();
    for (int i = 0; i < form.carries; ++i) {
      const int each = outer.values.words_in(step.results[i].dtype());
      next = std::ranges::copy(words_in_table(from[i], each), next).out;
    }
  };
  const auto unpacked = [&] {
    std::vector<std::vector<Entry>> found = tables;
    for (Index i = 0, first = 0; i < form.carries; ++i) {
      const int each = outer.values.words_in(step.results[i].dtype());
      const Index count = std::ssize(tables[i]) * each;
      found[i] = table_of_words(std::span(words).subspan(first, count), each);
      first += count;
    }
    return found;
  };
  for (int i = 0; i < form.carries; ++i)
    words.resize(words.size() + tables[i].size() * outer.values.words_in(step.results[i].dtype()));
  pack(tables);

  // The body keeps the carries of an item that has stopped, but may still doubt it.
  const auto goes_on = [&] { return builder.compute(Opcode::less, kZero, words[0]); };
  const auto doubting_only_those_that_go_on = [&](FunctionRef<void()> record) {
    const Id mask = goes_on();
    record();
    builder.doubt(builder.compute(Opcode::mask_and, builder.take_doubts(), mask));
  };
  const auto one_trip = [&] {
    std::vector<std::vector<Entry>> own = unpacked();
    trip(own);
    pack(own);
  };
  const auto all_trips = [&] {
    builder.repeat(form.length, words,
                   [&] { return doubting_only_those_that_go_on(one_trip), goes_on(); });
  };
  builder.branch(goes_on(), words, [&] {
    doubting_only_those_that_go_on([&] { form.length == 1 ? one_trip() : all_trips(); });
  });
  tables = unpacked();
  for (int i = 0; i < form.carries; ++i) outer.values.set_table(step.results[i], tables[i]);
}

}  // namespace lanewise
