// The constants here were measured on Zen 3 with AVX2, and hold on Zen 5 with AVX-512.
#include "backends/cpu/codegen/schedule.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>
#include <set>

#include "core/function_ref.h"
#include "core/small_vector.h"

namespace lanewise::cpu {
namespace {

using ssa::Id;
using ssa::Instruction;
using ssa::kNone;
using ssa::Opcode;
using ssa::Program;
using Role = ssa::Array::Role;

/// Longer code falls out of the cache of decoded instructions, and then fetching sets its speed.
constexpr Index kMostInstructions = 3600;
constexpr float kCyclesToStart = 1.0F / 3;  // an instruction

bool uses_divider(Opcode opcode) { return opcode == Opcode::divide || opcode == Opcode::sqrt; }

/// In cycles.
float latency_of(Opcode opcode) {
  if (uses_divider(opcode)) return opcode == Opcode::sqrt ? 18 : 13;
  if (opcode <= Opcode::fms || opcode == Opcode::inverse_root_estimate) return 4;
  return opcode == Opcode::load || opcode == Opcode::store ? 0 : opcode == Opcode::select ? 2 : 1;
}

/// List scheduling of a basic block, whose instructions it numbers from 0. They keep their order,
/// except that while the next would wait, a later one that need not goes first.
class Block {
 public:
  Block(const Program& program, const std::vector<Id>& last_uses, Id first, Id end)
      : nodes_(end - first) {
    // Copies that are in step all want the same unit at once.
    constexpr Id kLag = 40;
    int copies = 1;
    for (Id i = first; i < end; ++i) copies = std::max(copies, program.instructions[i].copy + 1);
    std::map<std::pair<std::int32_t, int>, Id> last_access;  // by array and copy
    for (Id i = 0; i < end - first; ++i) {
      const Instruction& x = program.instructions[first + i];
      Node& node = nodes_[i];
      node.opcode = x.opcode;
      node.rank = i + x.copy * copies * kLag;
      node.unread = last_uses[first + i] >= end ? 1 : 0;
      node.takes_register = x.opcode != Opcode::store && x.opcode != Opcode::offset;
      for (const Id operand : x.operands) {
        if (operand < first || std::ranges::count(node.operands, operand - first) > 0) continue;
        node.operands.push_back(operand - first);
        ++nodes_[operand - first].unread;
        must_follow(operand - first, i);
      }
      if (x.array < 0) continue;
      const Role role = program.arrays[x.array].role;
      if (const auto found = last_access.find({x.array, x.copy}); found != last_access.end())
        must_follow(found->second, i);
      if (x.opcode == Opcode::store || role == Role::variable) last_access[{x.array, x.copy}] = i;
      if (x.operands[0] == kNone && role != Role::streamed) node.takes_register = false;
    }
    // A chain's turn comes early enough for its end to be ready in time.
    for (Node& node : nodes_ | std::views::reverse) {
      const auto lead = static_cast<Id>(std::lround(latency_of(node.opcode) / kCyclesToStart));
      for (const Id later : node.followers)
        node.rank = std::min(node.rank, nodes_[later].rank - lead);
    }
  }

  /// Calls `take` on each instruction in turn, and returns the cycles that they should need. At
  /// most `most_early` values are computed before their turn, since they would only be spilled.
  float schedule(Index most_early, FunctionRef<void(Id)> take) && {
    for (Id i = 0; i < std::ssize(nodes_); ++i) {
      if (nodes_[i].waiting == 0) ready_.emplace(nodes_[i].rank, i);
    }
    while (!ready_.empty()) {
      const Id i = next(most_early);
      const Node& node = nodes_[i];
      take(i);
      ready_.erase({node.rank, i});
      now_ = std::max(now_, start_of(i));
      const float latency = latency_of(node.opcode);
      if (uses_divider(node.opcode)) divider_free_ = now_ + latency / 3;
      if (node.takes_register) early_.push_back(i);
      for (const Id operand : node.operands) --nodes_[operand].unread;
      for (const Id later : node.followers) {
        nodes_[later].start = std::max(nodes_[later].start, now_ + latency);
        if (--nodes_[later].waiting == 0) ready_.emplace(nodes_[later].rank, later);
      }
      now_ += kCyclesToStart;
    }
    return now_;
  }

 private:
  struct Node {
    SmallVector<Id, 4> operands, followers;
    Opcode opcode = {};
    bool takes_register = false;
    Id rank = 0;
    int waiting = 0, unread = 0;  ///< how many it has yet to follow, and have yet to read it
    float start = 0;              ///< the cycle at which its operands are ready
  };

  void must_follow(Id earlier, Id later) {
    nodes_[earlier].followers.push_back(later);
    ++nodes_[later].waiting;
  }

  [[nodiscard]] float start_of(Id i) const {
    return std::max(nodes_[i].start, uses_divider(nodes_[i].opcode) ? divider_free_ : 0);
  }

  Id next(Index most_early) {
    constexpr int kMostCandidates = 64;
    const Id turn = ready_.begin()->first;
    std::erase_if(early_, [&](Id x) { return nodes_[x].rank < turn || nodes_[x].unread == 0; });
    const auto is_freed = [&](Id x) {
      return nodes_[x].unread == 1 && std::ranges::count(early_, x) > 0;
    };
    Id best = ready_.begin()->second;
    int seen = 0;
    for (const auto& [rank, i] : ready_) {
      if (start_of(best) <= now_ || ++seen > kMostCandidates) break;
      if (start_of(i) >= start_of(best)) continue;
      if (std::ssize(early_) < most_early || !nodes_[i].takes_register ||
          std::ranges::any_of(nodes_[i].operands, is_freed))
        best = i;
    }
    return best;
  }

  std::vector<Node> nodes_;
  std::set<std::pair<Id, Id>> ready_;  // by rank
  std::vector<Id> early_;
  float now_ = 0, divider_free_ = 0;
};

/// Calls `visit(first, end, trips)` on each basic block that runs for every item.
void for_each_block(const Program& program, FunctionRef<void(Id, Id, double)> visit) {
  const auto size = static_cast<Id>(program.instructions.size());
  const std::vector<double> trips = ssa::typical_trips(program);
  for (Id first = program.shared, end = first; first < size; first = ++end) {
    while (end < size && program.instructions[end].opcode < Opcode::loop) ++end;
    visit(first, end, trips[first]);
  }
}

Program interleaved(Program program, int copies) {
  const std::vector<Instruction> given = std::exchange(program.instructions, {});
  const Id shared = std::exchange(program.shared, 0);
  std::vector<Id> ids(given.size() * copies);
  const auto append = [&](const Instruction& x) {
    program.instructions.push_back(x);
    return static_cast<Id>(program.instructions.size() - 1);
  };
  for (Id i = 0; i < std::ssize(given); ++i) {
    const auto copy_of = [&](int copy) {
      Instruction x = given[i];
      x.copy = static_cast<std::uint8_t>(copy);
      for (Id& operand : x.operands)
        operand = operand == kNone ? kNone : ids[operand * copies + copy];
      return x;
    };
    Instruction first = copy_of(0);
    const int place = is_branch(first) ? 0 : 1;
    Id& mask = first.operands[place];
    for (int copy = 1; copy < copies && first.opcode >= Opcode::loop && mask != kNone; ++copy)
      mask = append({Opcode::mask_or, {mask, copy_of(copy).operands[place], kNone}});
    // Offsets, loops, calls and shared values serve all the copies.
    const bool is_single =
        first.opcode > Opcode::store || (i < shared && first.opcode != Opcode::store);
    std::fill_n(&ids[i * copies], copies, append(first));
    for (int copy = 1; copy < copies && !is_single; ++copy)
      ids[i * copies + copy] = append(copy_of(copy));
    if (i < shared) program.shared = static_cast<Id>(program.instructions.size());
  }
  return program;
}

/// The instructions outside branches.
Index usual_length(const Program& program) {
  return std::ranges::count_if(ssa::typical_trips(program), [](double x) { return x >= 1; });
}

Index most_early(const Emitter::Machine& machine) { return machine.vectors * 5 / 8; }

}  // namespace

int best_copies(const Program& program, const Emitter::Machine& machine) {
  constexpr Index kMostTileBytes = 256 << 10;
  const Index most = std::min({Index{4}, kMostInstructions / (usual_length(program) + 1),
                               kMostTileBytes / (program.entries * machine.vector_bytes + 1)});
  if (most <= 1) return 1;
  const std::vector<Id> last = last_uses(program);
  double cycles = 15;  // to start a pass
  double busy = 1;
  for_each_block(program, [&](Id first, Id end, double trips) {
    cycles += trips * Block(program, last, first, end).schedule(most_early(machine), [](Id) {});
    busy += trips * (end - first) * kCyclesToStart;
  });
  return static_cast<int>(std::clamp(cycles / busy + 0.3, 1.0, static_cast<double>(most)));
}

Program scheduled(Program program, int copies, const Emitter::Machine& machine) {
  if (copies > 1) program = interleaved(std::move(program), copies);
  if (copies == 1 && usual_length(program) > kMostInstructions) return program;
  const std::vector<Id> last = last_uses(program);
  std::vector<Id> order(last.size());
  std::iota(order.begin(), order.end(), 0);
  for_each_block(program, [&](Id first, Id end, double /*trips*/) {
    Id next = first;
    Block(program, last, first, end).schedule(most_early(machine), [&](Id i) {
      order[next++] = first + i;
    });
  });
  return reordered(std::move(program), order);
}

}  // namespace lanewise::cpu
