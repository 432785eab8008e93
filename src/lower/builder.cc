#include "lower/builder.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

namespace lanewise::ssa {
namespace {

using enum Opcode;

std::size_t hash_of(const Instruction& x) {
  auto hash = static_cast<std::uint64_t>(x.immediate);
  for (const Id word :
       {static_cast<Id>(x.opcode), x.array, x.operands[0], x.operands[1], x.operands[2]}) {
    hash = (std::rotl(hash, 23) ^ static_cast<std::uint32_t>(word)) * 0x9E3779B97F4A7C15;
  }
  return hash >> 32;
}

}  // namespace

Builder::Builder(DType real, bool estimates_roots, bool guards)
    : program_{.real = real},
      estimates_roots_(estimates_roots),
      guards_(guards),
      table_(1024, kNone),
      loops_(1) {
  append({constant}, 0);  // kZero, which no search finds
  sign_ = number(-0.0);
  true_ = append({int_equal, {kZero, kZero, kNone}}, 0);
  false_ = append({int_greater, {kZero, kZero, kNone}}, 0);
}

Id Builder::append(const Instruction& instruction, int depth) {
  const auto id = static_cast<Id>(size());
  program_.instructions.push_back(instruction);
  const auto is_checked = [&](Id x) {
    return x == kNone || facts_[x].is_checked ||
           (is_constant(x) && std::isfinite(number_of(x).value_or(0)));
  };
  const Opcode opcode = instruction.opcode;
  const bool is_polynomial = opcode <= multiply || is_fused_product(opcode);
  facts_.push_back({static_cast<std::uint8_t>(depth),
                    is_polynomial && std::ranges::all_of(instruction.operands, is_checked)});
  loops_[depth].order.push_back(id);
  return id;
}

Id Builder::find_or_append(const Instruction& instruction) {
  const auto slot_for = [&](const Instruction& x) -> Id& {
    for (std::size_t slot = hash_of(x);; ++slot) {
      Id& found = table_[slot & (table_.size() - 1)];
      if (found == kNone || at(found) == x) return found;
    }
  };
  if (2 * size() > std::ssize(table_)) {
    const std::vector<Id> old = std::exchange(table_, std::vector(4 * table_.size(), kNone));
    for (const Id x : old) {
      if (x != kNone) slot_for(at(x)) = x;
    }
  }
  Id& found = slot_for(instruction);
  if (found != kNone && !facts_[found].is_gone) return found;
  int deepest = instruction.opcode == constant ? 0 : std::min(branch_depth_, depth());
  for (const Id x : instruction.operands) {
    if (x != kNone) deepest = std::max<int>(deepest, facts_[x].depth);
  }
  return found = append(instruction, deepest);
}

Id Builder::bits(std::uint64_t value) {
  return find_or_append({.opcode = constant, .immediate = static_cast<std::int64_t>(value)});
}

Id Builder::number(double value) {
  return bits(real() == DType::float64 ? std::bit_cast<std::uint64_t>(value)
                                       : std::bit_cast<std::uint32_t>(static_cast<float>(value)));
}

std::optional<double> Builder::number_of(Id x) const {
  if (x == kNone || !is_constant(x)) return {};
  return real() == DType::float64
             ? std::bit_cast<double>(at(x).immediate)
             : std::bit_cast<float>(static_cast<std::uint32_t>(at(x).immediate));
}

Id Builder::copysign(Id x, Id sign) {
  return compute(bit_or, abs(x), compute(bit_and, sign, sign_));
}

Id Builder::is_finite(Id x) {
  return compute(less, abs(x), number(std::numeric_limits<double>::infinity()));
}

Id Builder::negated_in(Id value) const {
  if (value == kNone || at(value).opcode != bit_xor) return kNone;
  const auto [a, b, none] = at(value).operands;
  return a == sign_ ? b : b == sign_ ? a : kNone;
}

/// The value of an instruction on constants, or kNone. double rounds a float's sum, product,
/// quotient or root just as float does.
Id Builder::folded(const Instruction& x) {
  const auto [a, b, c] = x.operands;
  const auto is_known = [&](Id operand) { return operand == kNone || is_constant(operand); };
  if (!std::ranges::all_of(x.operands, is_known)) return kNone;
  const double p = number_of(a).value_or(0);
  const double q = number_of(b).value_or(0);
  const auto fused = [&](double factor, double addend) {
    return number(real() == DType::float64
                      ? std::fma(factor, q, addend)
                      : std::fma(static_cast<float>(factor), static_cast<float>(q),
                                 static_cast<float>(addend)));
  };
  const std::int64_t i = at(a).immediate;
  const std::int64_t j = b == kNone ? 0 : at(b).immediate;
  const int unused = real() == DType::float64 ? 0 : 32;
  const auto unsigned_word = [&](std::uint64_t word) { return word << unused >> unused; };
  const auto signed_word = [&](std::int64_t word) { return word << unused >> unused; };
  switch (x.opcode) {
    case add: return number(p + q);
    case subtract: return number(p - q);
    case multiply: return number(p * q);
    case divide: return number(p / q);
    case sqrt: return number(std::sqrt(p));
    case fma: return fused(p, number_of(c).value_or(0));
    case fnma: return fused(-p, number_of(c).value_or(0));
    case bit_and: return bits(i & j);
    case bit_or: return bits(i | j);
    case bit_xor: return bits(i ^ j);
    case bit_and_not: return bits(~i & j);
    case int_add: return bits(unsigned_word(static_cast<std::uint64_t>(i) + j));
    case int_subtract: return bits(unsigned_word(static_cast<std::uint64_t>(i) - j));
    case int_greater: return truth(signed_word(i) > signed_word(j));
    case less: return truth(p < q);
    case less_equal: return truth(p <= q);
    case equal: return truth(p == q);
    case int_equal: return truth(i == j);
    default: return kNone;
  }
}

/// A cheaper way to the same number, or kNone.
Id Builder::simplified_real(const Instruction& x) {
  const Opcode opcode = x.opcode;
  const auto [a, b, c] = x.operands;
  const Id minus_a = negated_in(a);
  const Id minus_b = negated_in(b);
  if (opcode == add || opcode == subtract) {
    if (b == kZero) return a;
    if (a == kZero) return opcode == add ? b : negative(b);
    if (minus_b != kNone) return compute(opcode == add ? subtract : add, a, minus_b);
    return opcode == add && minus_a != kNone ? compute(subtract, b, minus_a) : kNone;
  }
  if (opcode == divide) {
    int exponent = 0;
    const double divisor = number_of(b).value_or(0);
    const bool is_exact =
        std::abs(std::frexp(divisor, &exponent)) == 0.5 && std::abs(exponent) < 99;
    return is_exact ? compute(multiply, a, number(1 / divisor)) : kNone;
  }
  if (opcode == bit_xor) return a == sign_ ? minus_b : b == sign_ ? minus_a : kNone;
  if (opcode == bit_and_not && a == sign_) {
    if (b == kZero || (at(b).opcode == bit_and_not && at(b).operands[0] == sign_)) return b;
    return minus_b != kNone ? abs(minus_b) : kNone;
  }
  if (opcode != multiply && !is_fused_product(opcode)) return kNone;

  const auto is_unit = [&](Id factor) { return std::abs(number_of(factor).value_or(0)) == 1; };
  const bool is_free = a == kZero || b == kZero || is_unit(a) || is_unit(b);
  if (opcode == multiply) {
    if (a == kZero || b == kZero) return kZero;
    if (is_unit(a)) return number_of(a) > 0 ? b : negative(b);
    if (is_unit(b)) return number_of(b) > 0 ? a : negative(a);
    return minus_a != kNone && minus_b != kNone ? compute(multiply, minus_a, minus_b) : kNone;
  }
  if (is_free || c == kZero) {
    const Id product = compute(multiply, a, b);
    return opcode == fms ? compute(subtract, product, c)
                         : compute(opcode == fma ? add : subtract, c, product);
  }
  if (opcode == fms) return kNone;
  const Opcode opposite = opcode == fma ? fnma : fma;
  if (minus_a != kNone) return compute(opposite, minus_a, b, c);
  if (minus_b != kNone) return compute(opposite, a, minus_b, c);
  return opcode == fma && negated_in(c) != kNone ? compute(fms, a, b, negated_in(c)) : kNone;
}

/// The same for an instruction that makes or reads a mask.
Id Builder::simplified_mask(const Instruction& x) {
  const auto [a, b, c] = x.operands;
  const auto inverted = [&](Id mask) {
    return at(mask).opcode == mask_not ? at(mask).operands[0] : kNone;
  };
  switch (x.opcode) {
    case select:
      if (a == true_ || b == c) return b;
      if (a == false_) return c;
      return inverted(a) != kNone ? compute(select, inverted(a), c, b) : kNone;
    case mask_not: return a == true_ ? false_ : a == false_ ? true_ : inverted(a);
    case mask_or:
      if (a == true_ || b == false_ || a == b) return a;
      if (b == true_ || a == false_) return b;
      if (inverted(a) == kNone && inverted(b) == kNone) return kNone;
      return compute(mask_not, compute(mask_and, compute(mask_not, a), compute(mask_not, b)));
    case mask_and:
      if (a == false_ || b == true_ || a == b) return a;
      if (b == false_ || a == true_) return b;
      if (inverted(a) != kNone && inverted(b) != kNone)
        return compute(mask_not, compute(mask_or, inverted(a), inverted(b)));
      if (inverted(a) != kNone) return find_or_append({mask_and_not, {inverted(a), b, kNone}});
      return inverted(b) != kNone ? find_or_append({mask_and_not, {inverted(b), a, kNone}}) : kNone;
    case mask_and_not: return compute(mask_and, compute(mask_not, a), b);
    default: return kNone;
  }
}

/// A boolean, or a pivot's row, is a choice among a few constants. A test of one, or a step from
/// one, goes to each constant, which gives back the masks that chose. Otherwise kNone.
Id Builder::distributed(const Instruction& x) {
  constexpr int kMostChoices = 4;
  constexpr Opcode kOpcodes[] = {equal, int_equal, int_greater, int_add, int_subtract, bit_and};
  const auto [a, b, none] = x.operands;
  if (std::ranges::count(kOpcodes, x.opcode) == 0 || is_constant(a) == is_constant(b)) return kNone;
  const Id choice = is_constant(a) ? b : a;
  Id rest = choice;
  for (int k = 0; k < kMostChoices && at(rest).opcode == select; ++k) {
    if (is_constant(at(rest).operands[1])) rest = at(rest).operands[2];
  }
  if (!is_constant(rest)) return kNone;
  const auto [mask, yes, no] = at(choice).operands;
  const Id if_true = choice == a ? compute(x.opcode, yes, b) : compute(x.opcode, a, yes);
  const Id if_false = choice == a ? compute(x.opcode, no, b) : compute(x.opcode, a, no);
  if (kind_of(x.opcode) == Kind::word) return compute(select, mask, if_true, if_false);
  return if_true == true_ ? compute(mask_or, mask, if_false)
                          : compute(mask_and_not, mask, if_false);
}

Id Builder::compute(Opcode opcode, Id a, Id b, Id c, std::int64_t immediate) {
  if (is_commutative(opcode) && b < a) std::swap(a, b);
  const Instruction x{.opcode = opcode, .operands = {a, b, c}, .immediate = immediate};
  Id found = opcode >= select ? simplified_mask(x) : simplified_real(x);
  if (found == kNone) found = folded(x);
  if (found == kNone) found = distributed(x);
  return found != kNone ? found : find_or_append(x);
}

void Builder::doubt(Id mask) {
  Id& all = loops_[facts_[mask].depth].doubts;
  all = all == kNone ? mask : compute(mask_or, all, mask);
}

// a b + c is not finite if any of the three is not. It may overflow too, which only costs time.
void Builder::doubt_unless_finite(std::span<const Id> words) {
  const bool remembers = !guards_ && branch_depth_ == 0;
  std::vector<Id> queue;
  for (const Id x : words) {
    const bool is_known = is_constant(x) && std::isfinite(number_of(x).value_or(0));
    if (!is_known && !std::exchange(facts_[x].is_checked, remembers)) queue.push_back(x);
  }
  if (!remembers) {  // no fact was kept, so a word may have come twice
    std::ranges::sort(queue);
    queue.erase(std::ranges::unique(queue).begin(), queue.end());
  }
  if (queue.empty()) return;
  for (std::size_t k = 0; k + 1 < queue.size(); k += 3) {
    const Id a = queue[k];
    const Id b = queue[k + 1];
    queue.push_back(k + 2 < queue.size() ? compute(fma, a, b, queue[k + 2]) : compute(add, a, b));
  }
  doubt(compute(mask_not, is_finite(queue.back())));
}

Id Builder::take_doubts() {
  const Id all = doubts();
  loops_.back().doubts = kNone;
  return all;
}

void Builder::branch(Id mask, std::span<Id> words, FunctionRef<void()> body) {
  if (mask == false_) return;
  const auto one_trip = [&](Offset) {
    const int outer = std::exchange(branch_depth_, depth());
    body();
    branch_depth_ = outer;
    for (const Id x : loops_.back().order) facts_[x].is_gone = true;
    return kNone;
  };
  record_loop(1, words, one_trip, mask);
}

void Builder::resolve_doubts(std::span<Id> words, FunctionRef<void()> careful) {
  branch(take_doubts(), words, careful);
}

std::int32_t Builder::array(Index size, Array::Role role) {
  program_.arrays.push_back({size, role});
  written_.push_back(kZero);
  return static_cast<std::int32_t>(written_.size() - 1);
}

std::int32_t Builder::array_of(std::span<const Id> words) {
  const bool is_known = std::ranges::all_of(words, [&](Id x) { return is_constant(x); });
  const std::int32_t made =
      array(std::ssize(words), is_known ? Array::Role::constants : Array::Role::temporary);
  for (Index e = 0; e < std::ssize(words); ++e)
    is_known ? program_.arrays[made].bits.push_back(at(words[e]).immediate)
             : store(made, {e}, words[e]);
  return made;
}

// Two hidden operands tie a load to its time. It follows the array's last write. And one with an
// offset stays in its loop, since a value from outside would only be copied to the frame.
Id Builder::load(std::int32_t array, Offset entry) {
  const Id loop = entry.is_constant() ? kNone : loops_.back().counter;
  return find_or_append(
      {Opcode::load, {entry.variable, loop, written_[array]}, array, entry.constant});
}

void Builder::store(std::int32_t array, Offset entry, Id x) {
  written_[array] =
      append({Opcode::store, {entry.variable, x, kNone}, array, entry.constant}, depth());
  loops_.back().written.push_back(array);
}

void Builder::call(Call arrays) {
  const Id id = append({.opcode = Opcode::call, .immediate = std::ssize(program_.calls)}, 0);
  for (const std::int32_t array : arrays.results) written_[array] = id;
  program_.calls.push_back(std::move(arrays));
}

Offset Builder::advanced(Offset a, Offset b, Index step) {
  a.constant += step * b.constant;
  if (b.is_constant() || step == 0) return a;
  if (a.is_constant() && step == 1) return {a.constant, b.variable};
  return {a.constant,
          find_or_append(
              {.opcode = offset, .operands = {a.variable, b.variable, kNone}, .immediate = step})};
}

void Builder::record_loop(Index trips, std::span<Id> carried, FunctionRef<Id(Offset)> body,
                          Id enters) {
  const auto first = static_cast<std::int32_t>(written_.size());
  for (const Id x : carried) store(array(1, Array::Role::variable), {}, x);
  const auto load_carried = [&] {
    for (std::int32_t k = 0; k < std::ssize(carried); ++k) carried[k] = load(first + k, {});
  };
  // Whether a loop has doubts shows only once it is recorded. If not, this is dead.
  const std::int32_t doubted = array(1, Array::Role::variable);
  store(doubted, {}, kZero);

  loops_.emplace_back();
  const Id counter = loops_.back().counter =
      append({loop, {enters, kNone, kNone}, -1, trips}, depth());
  std::fill(written_.begin() + first, written_.end(), counter);
  load_carried();
  const Id goes_on = body({0, counter});
  for (std::int32_t k = 0; k < std::ssize(carried); ++k) store(first + k, {}, carried[k]);
  const Id inner_doubts = doubts();
  if (inner_doubts != false_)
    store(doubted, {}, compute(select, inner_doubts, number(1), load(doubted, {})));
  const Id last = append({end, {counter, goes_on, kNone}}, depth());

  const Loop closed = std::move(loops_.back());
  loops_.pop_back();
  Loop& outer = loops_.back();
  outer.order.insert(outer.order.end(), closed.order.begin(), closed.order.end());
  outer.written.insert(outer.written.end(), closed.written.begin(), closed.written.end());
  facts_[last].depth = static_cast<std::uint8_t>(depth());
  for (const std::int32_t array : closed.written) written_[array] = last;
  load_carried();
  if (inner_doubts != false_) doubt(compute(less, kZero, load(doubted, {})));
}

void Builder::for_each(Index trips, std::span<Id> carried, FunctionRef<void(Offset)> body) {
  if (trips == 1) body({});
  if (trips <= 1) return;
  record_loop(trips, carried, [&](Offset trip) { return body(trip), kNone; });
}

void Builder::repeat(Index most_trips, std::span<Id> carried, FunctionRef<Id()> body) {
  record_loop(most_trips, carried, [&](Offset) { return body(); });
}

void Builder::outside_loops(int depth, FunctionRef<void()> record) {
  std::vector<Loop> open(std::move_iterator(loops_.begin() + depth + 1),
                         std::move_iterator(loops_.end()));
  loops_.resize(depth + 1);
  record();
  std::ranges::move(open, std::back_inserter(loops_));
}

Program Builder::finish() && {
  for (Instruction& x : program_.instructions) {
    if (x.opcode == Opcode::load) x.operands[1] = x.operands[2] = kNone;
  }
  return optimised(std::move(program_), loops_[0].order);
}

}  // namespace lanewise::ssa
