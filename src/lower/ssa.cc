#include "lower/ssa.h"

#include <algorithm>
#include <numeric>

namespace lanewise::ssa {

std::vector<Segment> segments_of(const Program& program) {
  std::vector<Segment> segments;
  const auto split = [&](Id first, Id end, bool is_shared) {
    for (Id i = first; i < end; ++i) {
      const Instruction& x = program.instructions[i];
      if (x.opcode != Opcode::call) continue;
      segments.push_back({first, i, static_cast<int>(x.immediate), is_shared});
      first = i + 1;
    }
    if (first < end) segments.push_back({first, end, -1, is_shared});
  };
  split(0, program.shared, true);
  split(program.shared, static_cast<Id>(program.instructions.size()), false);
  return segments;
}

std::vector<Id> last_uses(const Program& program) {
  const auto size = static_cast<Id>(program.instructions.size());
  std::vector<Id> last(size);
  std::iota(last.begin(), last.end(), 0);
  struct Loop {
    Id first, end;
  };
  std::vector<Loop> around;  // outermost first
  if (program.shared < size) around.push_back({program.shared, size});
  for (Id i = size - 1; i >= 0; --i) {
    const Instruction& x = program.instructions[i];
    if (x.opcode == Opcode::end) around.push_back({x.operands[0], i});
    for (const Id operand : x.operands) {
      if (operand == kNone) continue;
      const auto loop = std::ranges::find_if(around, [&](Loop y) { return operand < y.first; });
      last[operand] = std::max(last[operand], loop != around.end() ? loop->end : i);
    }
    while (!around.empty() && around.back().first == i) around.pop_back();
  }
  return last;
}

std::vector<double> typical_trips(const Program& program) {
  constexpr double kToConverge = 3, kToBranch = 1.0 / 16;
  std::vector<double> trips(program.instructions.size());
  std::vector<double> around{1};
  for (Index i = std::ssize(trips) - 1; i >= 0; --i) {
    const auto& [opcode, operands, array, immediate, copy] = program.instructions[i];
    if (opcode == Opcode::end) {
      const Instruction& loop = program.instructions[operands[0]];
      const double most = is_branch(loop) ? kToBranch : static_cast<double>(loop.immediate);
      around.push_back(around.back() * (operands[1] == kNone ? most : kToConverge));
    }
    if (opcode == Opcode::loop) around.pop_back();
    trips[i] = around.back();
  }
  return trips;
}

ValuePlaces place_values(const Program& program) {
  const std::vector<Id> last = last_uses(program);
  std::vector<Id> by_last_use(last.size());
  std::iota(by_last_use.begin(), by_last_use.end(), 0);
  std::ranges::sort(by_last_use, {}, [&](Id x) { return last[x]; });
  auto dead = by_last_use.begin();
  Places memory;
  ValuePlaces found;
  for (Id i = 0; i < std::ssize(last); ++i) {
    for (; last[*dead] < i; ++dead) memory.release(found.places[*dead]);
    found.places.push_back(static_cast<std::int32_t>(memory.take()));
  }
  found.count = memory.end();
  return found;
}

}  // namespace lanewise::ssa
