// The passes over a whole program, each linear in its length.
#include <algorithm>
#include <numeric>

#include "lower/builder.h"

namespace lanewise::ssa {
namespace {

using Order = std::vector<Id>;
using Role = Array::Role;

/// Calls `visit(array, writes)` on each that an instruction touches.
template <class Visit>
void for_each_array(const Program& program, const Instruction& x, Visit visit) {
  if (x.array >= 0) visit(x.array, x.opcode == Opcode::store);
  if (x.opcode != Opcode::call) return;
  for (const std::int32_t array : program.calls[x.immediate].inputs) visit(array, false);
  for (const std::int32_t array : program.calls[x.immediate].results) visit(array, true);
}

/// For each instruction, the innermost `loop` that it is in.
std::vector<Id> enclosing_loops(const Program& program, std::span<const Id> order) {
  std::vector<Id> enclosing(program.instructions.size(), kNone);
  Id open = kNone;
  for (const Id i : order) {
    const Opcode opcode = program.instructions[i].opcode;
    enclosing[i] = open;
    if (opcode == Opcode::loop) open = i;
    if (opcode == Opcode::end) open = enclosing[open];
  }
  return enclosing;
}

/// An instruction needs its operands, its loop, and all that writes to the arrays that it reads.
Order without_dead(const Program& program, std::span<const Id> order,
                   const std::vector<Id>& enclosing) {
  std::vector<std::vector<Id>> writers(program.arrays.size());
  std::vector<Id> ends(program.instructions.size(), kNone);
  for (const Id i : order) {
    const Instruction& x = program.instructions[i];
    if (x.opcode == Opcode::end) ends[x.operands[0]] = i;
    for_each_array(program, x, [&](std::int32_t array, bool writes) {
      if (writes) writers[array].push_back(i);
    });
  }
  std::vector<bool> is_live(program.instructions.size());
  std::vector<Id> pending;
  const auto need = [&](Id i) {
    if (i == kNone || is_live[i]) return;
    is_live[i] = true;
    pending.push_back(i);
  };
  const auto need_array = [&](std::size_t array, bool writes = false) {
    if (!writes) std::ranges::for_each(std::exchange(writers[array], {}), need);
  };
  for (std::size_t array = 0; array < writers.size(); ++array) {
    if (program.arrays[array].is_result) need_array(array);
  }
  while (!pending.empty()) {
    const Id i = pending.back();
    pending.pop_back();
    std::ranges::for_each(program.instructions[i].operands, need);
    for_each_array(program, program.instructions[i], need_array);
    need(enclosing[i]);
    need(ends[i]);
  }
  Order live;
  std::ranges::copy_if(order, std::back_inserter(live), [&](Id i) { return is_live[i]; });
  return live;
}

/// Moves each store, and the shuffles for it, up to where its value is made, which frees a
/// register. That of a variable must still follow the uses of what it replaces.
Order with_early_stores(const Program& program, const Order& order,
                        const std::vector<Id>& enclosing) {
  std::vector<Id> position(program.instructions.size());
  std::vector<Id> last_touched(program.arrays.size());
  std::vector<Id> after(order.size());  // the position that each is to follow, or its own
  Id last_boundary = 0;
  for (Id at = 0; at < std::ssize(order); ++at) {
    const Id i = order[at];
    const Instruction& x = program.instructions[i];
    after[at] = position[i] = at;
    const Id value = x.operands[1];
    if (x.opcode == Opcode::store && x.operands[0] == kNone && enclosing[value] == enclosing[i]) {
      const Role role = program.arrays[x.array].role;
      after[at] =
          std::max({after[position[value]], role == Role::temporary ? 0 : last_touched[x.array],
                    role == Role::variable ? last_boundary : 0});
    }
    if (x.opcode == Opcode::interleave_lower || x.opcode == Opcode::interleave_upper)
      after[at] = std::max(after[position[x.operands[0]]], after[position[value]]);
    if (x.opcode >= Opcode::loop) last_boundary = at;
    if (x.array >= 0) last_touched[x.array] = std::max(last_touched[x.array], after[at]);
    for (const Id operand : x.operands) {
      if (operand == kNone || program.instructions[operand].opcode != Opcode::load) continue;
      Id& touched = last_touched[program.instructions[operand].array];
      touched = std::max(touched, after[at]);
    }
  }
  std::vector<Id> starts(order.size() + 1);  // a counting sort
  for (const Id at : after) ++starts[at + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  Order sorted(order.size());
  for (std::size_t at = 0; at < order.size(); ++at) sorted[starts[after[at]]++] = order[at];
  return sorted;
}

/// Puts first what depends on no item, and returns how much that is. A loop moves as a whole.
Id hoist_shared(Program& program, Order& order, const std::vector<Id>& enclosing) {
  std::vector<bool> varies(program.instructions.size());
  // A variable's first value must be stored again for each item, if later ones differ.
  const auto is_varying_variable = [&](std::int32_t array) {
    return program.arrays[array].role != Role::temporary && !program.arrays[array].is_shared;
  };
  for (auto first = order.begin(), end = first; first != order.end(); first = end) {
    end = std::find_if(first + 1, order.end(), [&](Id i) { return enclosing[i] == kNone; });
    bool any_varies = false;
    for (const Id i : std::span(first, end)) {
      const Instruction& x = program.instructions[i];
      for (const Id operand : x.operands) any_varies |= operand != kNone && varies[operand];
      for_each_array(program, x, [&](std::int32_t array, bool writes) {
        any_varies |= writes ? is_varying_variable(array) : !program.arrays[array].is_shared;
      });
    }
    if (!any_varies) continue;
    for (const Id i : std::span(first, end)) {
      varies[i] = true;
      for_each_array(program, program.instructions[i], [&](std::int32_t array, bool writes) {
        if (writes) program.arrays[array].is_shared = false;
      });
    }
  }
  const auto rest = std::ranges::stable_partition(order, [&](Id i) {
    const Instruction& x = program.instructions[i];
    return !varies[i] && !(x.opcode == Opcode::store && is_varying_variable(x.array));
  });
  return static_cast<Id>(rest.begin() - order.begin());
}

void renumber(Program& program, const Order& order) {
  std::vector<Id> numbers(program.instructions.size());
  std::vector<Instruction> instructions;
  instructions.reserve(order.size());
  for (const Id i : order) {
    numbers[i] = static_cast<Id>(instructions.size());
    for (Id& operand : instructions.emplace_back(program.instructions[i]).operands) {
      if (operand != kNone) operand = numbers[operand];
    }
  }
  program.instructions = std::move(instructions);
}

/// An array lives from the first instruction that touches it to the last use of what is loaded from
/// it, and throughout any loop that touches it.
void place_arrays(Program& program) {
  const auto size = static_cast<Id>(program.instructions.size());
  const std::vector<Id> last = last_uses(program);
  struct Life {
    Id first = std::numeric_limits<Id>::max(), last = kNone;
  };
  std::vector<Life> lives(program.arrays.size());
  Life statement;
  for (Id i = 0; i < size; ++i) {
    if (i > statement.last)
      statement = {i, program.instructions[i].opcode == Opcode::loop ? last[i] : i};
    for_each_array(program, program.instructions[i], [&](std::int32_t array, bool) {
      lives[array] = {std::min(lives[array].first, statement.first),
                      std::max({lives[array].last, statement.last, last[i]})};
    });
  }

  struct Event {
    Id time;
    bool ends;
    std::size_t array;
    auto operator<=>(const Event&) const = default;
  };
  std::vector<Event> events;
  for (std::size_t k = 0; k < lives.size(); ++k) {
    const Array& array = program.arrays[k];
    auto [first, end] = lives[k];
    if (array.role == Role::streamed || (end == kNone && !array.is_result)) continue;
    const bool is_given = array.role == Role::argument || array.role == Role::constants ||
                          (array.role == Role::variable && array.is_result);
    if (is_given || end == kNone) first = array.is_shared ? kNone : program.shared;
    const bool serves_every_tile = first < program.shared && end >= program.shared;
    events.push_back({first, false, k});
    if (!array.is_result && !serves_every_tile && array.role != Role::constants)
      events.push_back({end, true, k});
  }
  std::ranges::sort(events, std::less());
  Places places;
  for (const Event& event : events) {
    Array& array = program.arrays[event.array];
    const Index room = std::max<Index>(array.size, 1);  // an empty one still needs an address
    event.ends ? places.release(array.place, room) : void(array.place = places.take(room));
  }
  program.entries = places.end();
}

}  // namespace

Program optimised(Program program, std::span<const Id> order) {
  const std::vector<Id> enclosing = enclosing_loops(program, order);
  Order live = with_early_stores(program, without_dead(program, order, enclosing), enclosing);
  program.shared = hoist_shared(program, live, enclosing);
  return reordered(std::move(program), live);
}

Program reordered(Program program, const Order& order) {
  renumber(program, order);
  place_arrays(program);
  return program;
}

}  // namespace lanewise::ssa
