#include "lower/values.h"

#include "ir/entries.h"
#include "lower/streaming.h"

namespace lanewise {
namespace {

using ssa::Offset;
using Role = ssa::Array::Role;

constexpr Entry kUnread{ssa::kNone};

}  // namespace

std::vector<ssa::Id> words_in_table(std::span<const Entry> table, int words_each) {
  std::vector<ssa::Id> words;
  for (const auto [re, im] : table) {
    words.push_back(re);
    if (words_each == 2) words.push_back(im);
  }
  return words;
}

std::vector<Entry> table_of_words(std::span<const ssa::Id> words, int words_each) {
  std::vector<Entry> table;
  for (std::size_t k = 0; k < words.size(); k += words_each)
    table.push_back({words[k], words_each == 2 ? words[k + 1] : ssa::kZero});
  return table;
}

Position position_of(Index entry, const Extents& shape) {
  Position at;
  for (int axis = kMaxItemRank - 1; entry > 0; entry /= shape[axis--])
    at[axis] = {entry % shape[axis]};
  return at;
}

void ValueTable::set_table(const Value& x, std::vector<Entry> entries) {
  held_[x.id].table = std::move(entries);
}

void ValueTable::set_array(const Value& x, std::int32_t array) {
  Held& held = held_[x.id];
  if (builder_[array].role != Role::streamed) return void(held.array = array);
  held.streamed = array;
  held.table.assign(x.size(), kUnread);
}

void ValueTable::set_step(const Step& step, bool is_unrolled, bool defers) {
  constexpr int kMostDeferred = 24;  // which bounds the recursion, and how far a step is put off
  const Value x = step.results[0];
  Held& held = held_[x.id];
  held.steps = 1;
  for (const Value& input : step.inputs) held.steps += input ? held_[input.id].steps : 0;
  held.deferred = &step;
  if (step.operation == &primitives::broadcast) held.broadcast = &step;
  if (is_unrolled) held.table.assign(x.size(), kUnread);
  if (defers && held.steps <= kMostDeferred) {
    for (const Value& input : step.inputs) {
      if (input) held_[input.id].is_pinned = true;
    }
    return;
  }
  is_unrolled ? void(entries(x)) : void(array_of(x));
  held.deferred = nullptr;
  held.steps = 0;
}

void ValueTable::set_swept(const Step& step) {
  Held& held = held_[step.results[0].id];
  held.deferred = &step;
  held.swept.emplace();
  for (const Value& input : step.inputs) {
    if (input) held_[input.id].is_pinned = true;
  }
}

bool ValueTable::is_unrolled(const Value& x) const {
  return !x || x.size() <= kAlwaysUnrolled ||
         (x.size() <= kMostUnrolled && !held_[x.id].table.empty());
}

Offset ValueTable::source_of(const Window& shown, const Position& at) {
  Offset entry{shown.start};
  for (int axis = 0; axis < kMaxItemRank; ++axis)
    entry = builder_.advanced(entry, at[axis], shown.strides[axis]);
  return entry;
}

Entry ValueTable::load(const Value& x, Offset entry) {
  const std::int32_t array = array_of(x);
  if (words_in(x.dtype()) == 2) {
    return {builder_.load(array, builder_.advanced({0}, entry, 2)),
            builder_.load(array, builder_.advanced({1}, entry, 2))};
  }
  const ssa::Id word = builder_.load(array, entry);
  const bool is_half_a_word = x.dtype() == DType::int32 && builder_.real() == DType::float64;
  return {is_half_a_word ? builder_.compute(ssa::Opcode::bit_and, word, builder_.bits(0xFFFF'FFFF))
                         : word};
}

Entry ValueTable::entry(const Value& x, Position at) {
  if (!x) return {};
  if (x.is_conjugated) {
    const auto [re, im] = entry(x.viewed(false, true), at);
    return {re, builder_.negative(im)};
  }
  const Extents shape = x.shape();
  for (int axis = 0; axis < kMaxItemRank; ++axis) {
    if (shape[axis] == 1) at[axis] = {};
  }
  if (x.is_transposed) {
    if (x.node().shape.is_matrix()) return entry(x.plain(), {at[0], at[1], at[3], at[2]});
    return entry(x.plain(), {0, shape, {0, 0, 1, shape.rows()}}, at);
  }
  Held& held = held_[x.id];
  const Offset number = source_of(whole(shape), at);
  if (number.is_constant() && !held.table.empty()) {
    Entry& known = held.table[number.constant];
    if (known.re != ssa::kNone) return known;
    if (held.streamed < 0) return known = compute_(*held.deferred, at);
    const int words = words_in(x.dtype());
    known = {load_streamed(builder_, held.streamed, words * number.constant)};
    if (words == 2) known.im = load_streamed(builder_, held.streamed, 2 * number.constant + 1);
    return known;
  }
  if (held.broadcast != nullptr && held.array < 0) return compute_(*held.broadcast, at);
  if (held.swept) {
    const auto [known, is_new] = held.swept->try_emplace({number.constant, number.variable});
    return is_new ? known->second = compute_(*held.deferred, at) : known->second;
  }
  const bool is_computed = held.deferred != nullptr && held.table.empty() && held.array < 0;
  return is_computed ? compute_(*held.deferred, at) : load(x, number);
}

Entry ValueTable::entry(const Value& x, const Window& shown, const Position& at) {
  const Offset number = source_of(shown, at);
  return number.is_constant() ? entry(x, position_of(number.constant, x.shape())) : load(x, number);
}

std::vector<Entry> ValueTable::entries(const Value& x) {
  std::vector<Entry> all(x.size());
  for (Index e = 0; e < std::ssize(all); ++e) all[e] = entry(x, position_of(e, x.shape()));
  return all;
}

std::vector<ssa::Id> ValueTable::words_of(const Value& x) {
  return words_in_table(entries(x), words_in(x.dtype()));
}

std::int32_t ValueTable::new_array(const ValueType& type) {
  return builder_.array(type.shape.size() * words_in(type.dtype));
}

std::int32_t ValueTable::array_of(const Value& x) {
  Held& held = held_[x.id];
  std::int32_t& array =
      x == x.plain()
          ? held.array
          : views_.try_emplace({x.id, x.is_transposed, x.is_conjugated}, -1).first->second;
  if (array >= 0) return array;
  builder_.outside_loops(depth_, [&] {
    if (!held.table.empty()) return void(array = builder_.array_of(words_of(x)));
    const std::int32_t made = new_array(x.type());
    fill(made, x.dtype(), whole(x.shape()), is_unrolled(x),
         [&](const Position& at) { return entry(x, at); });
    array = made;
  });
  return array;
}

std::int32_t ValueTable::variable_from(const Value& x, const ValueType& type, bool is_last_reader) {
  const bool is_spare =
      x && x == x.plain() && is_last_reader && !held_[x.id].is_pinned && held_[x.id].table.empty();
  std::int32_t array = is_spare ? array_of(x) : -1;
  if (array < 0 || builder_[array].role == Role::argument || builder_[array].is_result) {
    array = new_array(type);
    fill(array, type.dtype, whole(type.shape), false,
         [&](const Position& at) { return entry(x, at); });
  }
  builder_[array].role = Role::variable;
  builder_[array].is_shared = false;
  return array;
}

void ValueTable::store(std::int32_t array, DType dtype, Offset entry, Entry x) {
  const int words = words_in(dtype);
  builder_.store(array, builder_.advanced({0}, entry, words), x.re);
  if (words == 2) builder_.store(array, builder_.advanced({1}, entry, words), x.im);
}

void ValueTable::fill(std::int32_t array, DType dtype, const Window& place, bool unrolls,
                      FunctionRef<Entry(const Position&)> entry) {
  for_each_position(place.shape, unrolls, [&](const Position& at) {
    store(array, dtype, source_of(place, at), entry(at));
  });
}

void ValueTable::for_blocks(Index length, Index block, bool unrolls,
                            FunctionRef<void(Offset, Index)> body) {
  const Index looped = unrolls ? 0 : length / block;
  builder_.for_each(looped, {},
                    [&](Offset trip) { body(builder_.advanced({}, trip, block), block); });
  for (Index first = looped * block; first < length; first += block)
    body({first}, std::min(block, length - first));
}

// Short inner axes are unrolled, so that what is broadcast along the others needs no array.
void ValueTable::for_each_position(const Extents& shape, bool unrolls,
                                   FunctionRef<void(const Position&)> visit) {
  constexpr Index kInATrip = 6;
  Position at;
  const auto walk = [&](const auto& self, int axis, Index inner) -> void {
    if (axis == kMaxItemRank) return visit(at);
    inner /= shape[axis];
    for_blocks(shape[axis], std::max<Index>(kInATrip / inner, 1), unrolls,
               [&](Offset first, Index count) {
                 for (Index k = 0; k < count; ++k) {
                   at[axis] = {first.constant + k, first.variable};
                   self(self, axis + 1, inner);
                 }
               });
  };
  if (shape.size() > 0) walk(walk, 0, shape.size());
}

}  // namespace lanewise
