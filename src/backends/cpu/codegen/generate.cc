// Allocates registers in one pass, in the program's own order. When none is free, the value whose
// next use is farthest away leaves (Belady's rule). No value is in a register where a segment or a
// trip of a loop starts, or a branch ends, so no two paths need to agree on them.
#include "backends/cpu/codegen/generate.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "os/os.h"

namespace lanewise::cpu {
namespace {

using ssa::Id;
using ssa::Instruction;
using ssa::Kind;
using ssa::kNone;
using ssa::Opcode;

class Generator {
 public:
  Generator(const ssa::Program& program, const Layout& layout, Emitter& emitter)
      : program_(program),
        layout_(layout),
        emitter_(emitter),
        machine_(emitter.machine),
        last_(ssa::last_uses(program)),
        values_(program.instructions.size()) {
    files_[0].resize(machine_.vectors);
    files_[1].resize(machine_.masks);
    files_[2].resize(machine_.offsets);
    for (const Layout::Lines& lines : unfetched_) lines_ += lines.count;
    list_uses();
  }

  std::optional<MachineCode> run() && {
    std::vector<std::size_t> starts;
    for (const ssa::Segment& segment : segments_of(program_)) {
      starts.push_back(emitter_.begin());
      for (now_ = segment.first; now_ < segment.end; ++now_) {
        if (!segment.is_shared && loops_.empty()) prefetch();
        emit(program_.instructions[now_]);
      }
      vacate_all();
      emitter_.finish();
    }
    MachineCode code{.memory = starts.empty() ? nullptr : os::executable_copy(emitter_.code()),
                     .segments = {},
                     .constants = constant_pool(),
                     .frame_bytes = frame_.end() * machine_.vector_bytes};
    if (!code.memory && !starts.empty()) return {};
    for (const std::size_t start : starts)
      code.segments.push_back(
          reinterpret_cast<Segment*>(const_cast<std::byte*>(code.memory.get() + start)));
    return code;
  }

 private:
  static constexpr Id kNever = std::numeric_limits<Id>::max();

  struct Value {
    Place home = {};  ///< where memory holds it, if it does
    Id next = 0;      ///< its next use, in `uses_`
    std::int8_t reg = -1;
    Kind kind = Kind::word;
  };
  struct Register {
    Value* holds = nullptr;
    Id next_use = kNever;
  };
  using File = std::vector<Register>;

  /// Each value's uses in order, and then kNever.
  void list_uses() {
    const auto& instructions = program_.instructions;
    std::vector<Id> ends(instructions.size(), 1);
    for (const Instruction& x : instructions) {
      for (const Id operand : x.operands) {
        if (operand != kNone) ++ends[operand];
      }
    }
    std::partial_sum(ends.begin(), ends.end(), ends.begin());
    uses_.assign(ends.empty() ? 0 : ends.back(), kNever);
    std::vector<Id> next_store(program_.arrays.size(), kNever);
    stays_in_array_.resize(instructions.size());
    for (auto i = static_cast<Id>(instructions.size()) - 1; i >= 0; --i) {
      const Instruction& x = instructions[i];
      for (const Id operand : x.operands) {
        if (operand != kNone) uses_[--ends[operand] - 1] = i;
      }
      values_[i] = {.next = ends[i] - 1, .kind = kind_of(x.opcode)};
      if (x.opcode == Opcode::store) next_store[x.array] = i;
      stays_in_array_[i] = x.opcode == Opcode::load && x.operands[0] == kNone &&
                           (program_.arrays[x.array].role != ssa::Array::Role::variable ||
                            next_store[x.array] >= last_[i]);
    }
  }

  File& file_of(Kind kind) {
    return files_[kind == Kind::mask && machine_.masks == 0 ? 0 : static_cast<int>(kind)];
  }

  Place new_frame_place() {
    return {Place::In::frame, -1, static_cast<std::int32_t>(frame_.take() * machine_.vector_bytes)};
  }

  /// Frees a register, and keeps its value in memory.
  void vacate(Register& reg) {
    if (reg.holds == nullptr) return;
    Value& x = *reg.holds;
    if (!x.home.is_memory()) emitter_.store(x.kind, x.home = new_frame_place(), x.reg);
    x.reg = -1;
    reg = {};
  }
  void vacate_all() {
    for (File& file : files_) std::ranges::for_each(file, [&](Register& reg) { vacate(reg); });
  }

  /// A free register, or else the one to vacate. A value that memory holds already is cheaper to
  /// lose.
  Register& least_needed(Kind kind) {
    const auto idleness = [&](const Register& reg) -> std::int64_t {
      if (reg.holds == nullptr) return std::numeric_limits<std::int64_t>::max();
      if (std::ranges::find(pinned_, reg.holds) != pinned_.end()) return -1;
      return (std::int64_t{reg.next_use} - now_) * (reg.holds->home.is_memory() ? 2 : 1);
    };
    Register* best = nullptr;
    std::int64_t most = -1;
    for (Register& reg : file_of(kind)) {
      if (reg.holds == nullptr) return reg;
      if (const std::int64_t own = idleness(reg); own > most) best = &reg, most = own;
    }
    return *best;
  }

  int occupy(Value& x, Register& reg) {
    vacate(reg);
    reg = {&x, uses_[x.next]};
    return x.reg = static_cast<std::int8_t>(&reg - file_of(x.kind).data());
  }

  /// It stays there until `release_operands`.
  int in_register(Value& x) {
    if (x.reg < 0) emitter_.load(x.kind, occupy(x, least_needed(x.kind)), x.home);
    pinned_.push_back(&x);
    return x.reg;
  }

  /// The first use of a value after the current instruction.
  [[nodiscard]] Id use_after_now(const Value& x) const {
    Id next = x.next;
    while (uses_[next] <= now_) ++next;
    return uses_[next];
  }

  void free_home(Value& x) {
    if (x.home.in == Place::In::frame) frame_.release(x.home.bytes / machine_.vector_bytes);
    x.home = {};
  }

  /// Frees what the operands of the current instruction no longer need.
  void release_operands() {
    for (const Id operand : program_.instructions[now_].operands) {
      if (operand == kNone) continue;
      Value& x = values_[operand];
      if (uses_[x.next] > now_) continue;  // it is two of the operands
      while (uses_[x.next] <= now_) ++x.next;
      const bool is_last = uses_[x.next] == kNever;
      if (x.reg >= 0) file_of(x.kind)[x.reg] = {is_last ? nullptr : &x, uses_[x.next]};
      if (!is_last) continue;
      x.reg = -1;
      last_[operand] == now_ ? free_home(x) : outlasting_[last_[operand]].push_back(&x);
    }
    pinned_.clear();
  }

  /// The operand to leave in memory, or -1. One that is soon used again is better loaded.
  int memory_operand(const Instruction& x) {
    if (!machine_.has_memory_operands) return -1;
    const int last =
        x.opcode == Opcode::select
            ? 1
            : static_cast<int>(std::ranges::find(x.operands, kNone) - x.operands.begin()) - 1;
    int chosen = -1;
    Id farthest = kNone;
    for (int k = is_commutative(x.opcode) ? 0 : last; k <= last; ++k) {
      const Value& operand = values_[x.operands[k]];
      if (operand.reg >= 0 || operand.kind != Kind::word ||
          std::ranges::count(x.operands, x.operands[k]) > 1)
        continue;
      // The addend is better loaded, since its register can take the result.
      const Id next = k == 2 ? now_ : use_after_now(operand);
      if (next > farthest) chosen = k, farthest = next;
    }
    if (chosen < 0) return -1;
    const Register& rival = least_needed(Kind::word);
    const Id again = use_after_now(values_[x.operands[chosen]]);
    return again < rival.next_use && again - now_ < kSoon ? -1 : chosen;
  }

  void compute(const Instruction& x) {
    for (const Id operand : x.operands) {
      if (operand != kNone && values_[operand].reg >= 0) in_register(values_[operand]);
    }
    const int in_memory = memory_operand(x);
    std::array<Place, 3> places;
    for (int k = 0; k < 3 && x.operands[k] != kNone; ++k) {
      Value& operand = values_[x.operands[k]];
      places[k] = k == in_memory ? operand.home : Place::of_register(in_register(operand));
    }
    // The result takes the register of an operand that dies, the last if it can.
    Value& result = values_[now_];
    File& file = file_of(result.kind);
    Register* to = nullptr;
    for (int k = 0; k < 3 && x.operands[k] != kNone; ++k) {
      const Value& operand = values_[x.operands[k]];
      if (operand.reg >= 0 && &file_of(operand.kind) == &file && use_after_now(operand) == kNever)
        to = &file[operand.reg];
    }
    if (to == nullptr) vacate(*(to = &least_needed(result.kind)));
    release_operands();
    emitter_.compute(x.opcode, occupy(result, *to), places, static_cast<int>(x.immediate));
  }

  Place entry_of(const Instruction& x) {
    const Index bytes = (program_.arrays[x.array].place + x.immediate) * layout_.stride +
                        x.copy * machine_.vector_bytes;
    const int offset = x.operands[0] == kNone ? -1 : in_register(values_[x.operands[0]]);
    return {Place::In::tile, static_cast<std::int8_t>(offset), static_cast<std::int32_t>(bytes)};
  }

  void stream(const Instruction& x) {
    const ssa::Array& array = program_.arrays[x.array];
    const bool loads = x.opcode == Opcode::load;
    const int reg = loads ? occupy(values_[now_], least_needed(Kind::word))
                          : in_register(values_[x.operands[1]]);
    const Index bytes =
        x.immediate * size_of(program_.real) + x.copy * array.size * machine_.vector_bytes;
    emitter_.move_blocks(loads, reg, static_cast<int>(array.place),
                         static_cast<std::int32_t>(bytes),
                         static_cast<std::int32_t>(array.size * ssa::kBlockBytes));
    release_operands();
  }

  void move(const Instruction& x) {
    if (program_.arrays[x.array].role == ssa::Array::Role::streamed) return stream(x);
    const Place entry = entry_of(x);
    Value& result = values_[now_];
    if (x.opcode == Opcode::store) {
      emitter_.store(Kind::word, entry, in_register(values_[x.operands[1]]));
    } else if (stays_in_array_[now_]) {
      result.home = entry;
    } else {
      emitter_.load(Kind::word, occupy(result, least_needed(Kind::word)), entry);
    }
    release_operands();
  }

  /// An offset's register holds bytes.
  void add_offsets(const Instruction& x) {
    const int a = x.operands[0] == kNone ? -1 : in_register(values_[x.operands[0]]);
    const int b = in_register(values_[x.operands[1]]);
    release_operands();
    emitter_.offset(occupy(values_[now_], least_needed(Kind::offset)), a, b,
                    static_cast<std::int32_t>(x.immediate));
  }

  void begin_loop(const Instruction& x) {
    const int mask = is_branch(x) ? in_register(values_[x.operands[0]]) : -1;
    release_operands();
    vacate_all();
    loops_.push_back(values_[now_].home = new_frame_place());
    is_branch(x) ? emitter_.begin_branch(mask) : emitter_.begin_loop(loops_.back());
  }

  void end_loop(const Instruction& x) {
    const int mask = x.operands[1] == kNone ? -1 : in_register(values_[x.operands[1]]);
    if (const Instruction& loop = program_.instructions[x.operands[0]]; is_branch(loop)) {
      vacate_all();
      emitter_.end_branch();
    } else {
      emitter_.end_loop(loops_.back(), static_cast<std::int32_t>(layout_.stride),
                        static_cast<std::int32_t>(loop.immediate * layout_.stride), mask);
    }
    loops_.pop_back();
    release_operands();
    if (const auto done = outlasting_.extract(now_)) {
      for (Value* kept : done.mapped()) free_home(*kept);
    }
  }

  void emit(const Instruction& x) {
    switch (x.opcode) {
      case Opcode::constant:
        values_[now_].home = {
            Place::In::constants, -1,
            static_cast<std::int32_t>(constants_.size()) * machine_.constant_bytes};
        return constants_.push_back(x.immediate);
      case Opcode::offset: return add_offsets(x);
      case Opcode::loop: return begin_loop(x);
      case Opcode::end: return end_loop(x);
      default: is_arithmetic(x.opcode) ? compute(x) : move(x);
    }
  }

  /// Spreads the fetches evenly over the instructions, so that they overlap the arithmetic.
  void prefetch() {
    constexpr int kAtOnce = 2;
    const Index length = std::ssize(program_.instructions) - program_.shared;
    while (!unfetched_.empty() && fetched_ * length <= lines_ * (now_ - program_.shared)) {
      Layout::Lines& next = unfetched_.back();
      const int count = std::min(kAtOnce, next.count);
      emitter_.prefetch(next.operand, std::exchange(next.first, next.first + count), count);
      fetched_ += count;
      next.count -= count;
      if (next.count == 0) unfetched_.pop_back();
    }
  }

  [[nodiscard]] AlignedMemory constant_pool() const {
    const Index word = size_of(program_.real);
    const Index repeats = machine_.constant_bytes / word;
    AlignedMemory pool = allocate_aligned((constants_.size() + 1) * machine_.constant_bytes);
    for (Index k = 0; k < repeats * std::ssize(constants_); ++k)  // little-endian
      std::memcpy(static_cast<std::byte*>(pool.get()) + k * word, &constants_[k / repeats], word);
    return pool;
  }

  /// In instructions.
  static constexpr Id kSoon = 32;

  const ssa::Program& program_;
  const Layout& layout_;
  Emitter& emitter_;
  const Emitter::Machine& machine_;
  std::vector<Id> last_, uses_;
  std::vector<bool> stays_in_array_;  // a load that needs no instruction until it is used
  std::vector<Value> values_;
  std::array<File, 3> files_;         // by kind
  std::vector<const Value*> pinned_;  // the operands in hand
  std::map<Id, std::vector<Value*>>
      outlasting_;            // their last use, by the loop's end that frees them
  std::vector<Place> loops_;  // the counters of those that are open
  ssa::Places frame_;
  std::vector<std::int64_t> constants_;
  Id now_ = 0;
  std::vector<Layout::Lines> unfetched_ = layout_.prefetched;
  Index lines_ = 0, fetched_ = 0;
};

}  // namespace

std::optional<MachineCode> generate(const ssa::Program& program, const Layout& layout,
                                    Emitter& emitter) {
  return Generator(program, layout, emitter).run();
}

}  // namespace lanewise::cpu
