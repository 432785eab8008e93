// Records scalar SSA. It folds constants, merges equal instructions and moves each out of the loops
// that it does not depend on, all as they come, and never changes a result's bits.
#pragma once

#include <optional>
#include <span>

#include "core/function_ref.h"
#include "lower/ssa.h"

namespace lanewise::ssa {

/// Zero by construction: unlike the constant 0, its product with NaN is zero too.
inline constexpr Id kZero = 0;

/// A count of entries, part of which may be known only in a loop.
struct Offset {
  Index constant = 0;
  Id variable = kNone;

  [[nodiscard]] bool is_constant() const { return variable == kNone; }
};

class Builder {
 public:
  Builder(DType real, bool estimates_roots, bool guards = false);

  [[nodiscard]] DType real() const { return program_.real; }
  /// Whether the machine has `inverse_root_estimate`.
  [[nodiscard]] bool estimates_roots() const { return estimates_roots_; }
  /// Whether the program must deal with every value itself, as a GPU's must. There an item has a
  /// thread, which can branch. So whoever doubts an item goes on to resolve that doubt.
  [[nodiscard]] bool guards() const { return guards_; }

  Id bits(std::uint64_t value);
  Id number(double value);
  [[nodiscard]] Id truth(bool value) const { return value ? true_ : false_; }
  /// None unless it is a constant.
  [[nodiscard]] std::optional<double> number_of(Id x) const;
  [[nodiscard]] std::optional<std::uint64_t> bits_of(Id x) const {
    return is_constant(x) ? std::optional<std::uint64_t>(at(x).immediate) : std::nullopt;
  }

  /// Any arithmetic instruction.
  Id compute(Opcode opcode, Id a, Id b = kNone, Id c = kNone, std::int64_t immediate = 0);
  /// One of the instructions from `from_words` to `index`.
  template <class Immediate = int>
  Id typed(Opcode opcode, Id a, Id b = kNone, Immediate k = {}) {
    return find_or_append({opcode, {a, b, kNone}, -1, static_cast<std::int64_t>(k)});
  }
  Id negative(Id x) { return x == kZero ? x : compute(Opcode::bit_xor, x, sign_); }
  Id abs(Id x) { return compute(Opcode::bit_and_not, sign_, x); }
  Id copysign(Id x, Id sign);
  Id is_nan(Id x) { return compute(Opcode::mask_not, compute(Opcode::equal, x, x)); }
  Id is_finite(Id x);

  /// Where the mask is true, the item's results may be wrong, so the careful program redoes it.
  /// Not inside a loop of `repeat`.
  void doubt(Id mask);
  /// Doubts the items for which any of the words is NaN or infinite, at half an instruction each.
  void doubt_unless_finite(std::span<const Id> words);
  /// The union of the doubts so far.
  [[nodiscard]] Id doubts() const {
    return loops_.back().doubts == kNone ? false_ : loops_.back().doubts;
  }
  /// The same, which it then forgets.
  Id take_doubts();
  /// Runs `body`, which may replace the words, unless the mask is false for every item. So on a CPU
  /// it must leave alone, and not doubt, the items for which that is false.
  void branch(Id mask, std::span<Id> words, FunctionRef<void()> body);
  /// Takes the doubts. Only the items that had one run `careful`, which replaces the words.
  void resolve_doubts(std::span<Id> words, FunctionRef<void()> careful);

  std::int32_t array(Index size, Array::Role role = Array::Role::temporary);
  /// An array of these words.
  std::int32_t array_of(std::span<const Id> words);
  Array& operator[](std::int32_t array) { return program_.arrays[array]; }
  Id load(std::int32_t array, Offset entry);
  void store(std::int32_t array, Offset entry, Id x);
  void call(Call arrays);

  /// a + step b.
  Offset advanced(Offset a, Offset b, Index step);

  /// Runs `body(trip)` for each trip from 0. It may read and replace the words in `carried`.
  void for_each(Index trips, std::span<Id> carried, FunctionRef<void(Offset)> body);
  /// The same, at least once, until the mask that `body` returns is false for every item. So the
  /// body must leave an item as it is once its own mask is false.
  void repeat(Index most_trips, std::span<Id> carried, FunctionRef<Id()> body);
  /// How many loops and branches are open.
  [[nodiscard]] int depth() const { return static_cast<int>(loops_.size()) - 1; }
  /// What `record` records goes before all of those but the first `depth`.
  void outside_loops(int depth, FunctionRef<void()> record);

  [[nodiscard]] Index size() const { return std::ssize(program_.instructions); }
  Program finish() &&;

 private:
  struct Loop {
    std::vector<Id> order;
    Id counter = kNone, doubts = kNone;
    std::vector<std::int32_t> written = {};  ///< arrays
  };
  struct Facts {
    std::uint8_t depth = 0;   ///< of the loop that it is in
    bool is_checked = false;  ///< an item for which it is not finite is doubted, or has overflowed
    bool is_gone = false;     ///< it is in a branch that has ended
  };

  [[nodiscard]] const Instruction& at(Id x) const { return program_.instructions[x]; }
  [[nodiscard]] bool is_constant(Id x) const { return at(x).opcode == Opcode::constant; }
  /// x if `value` is -x.
  [[nodiscard]] Id negated_in(Id value) const;

  Id append(const Instruction& instruction, int depth);
  Id find_or_append(const Instruction& instruction);
  Id folded(const Instruction& x);
  Id simplified_real(const Instruction& x);
  Id simplified_mask(const Instruction& x);
  Id distributed(const Instruction& x);
  void record_loop(Index trips, std::span<Id> carried, FunctionRef<Id(Offset)> body,
                   Id enters = kNone);

  Program program_;
  bool estimates_roots_, guards_;
  int branch_depth_ = 0;      // nothing moves out of a branch
  std::vector<Facts> facts_;  // by value
  std::vector<Id> table_;     // of pure instructions, by hash, with open addressing
  std::vector<Loop> loops_;   // those that are open, after the program itself
  std::vector<Id> written_;   // by array: the last instruction that wrote to it
  Id sign_, true_, false_;
};

/// Drops what no result needs, puts what items share first, shortens the lives of values, and gives
/// the arrays their places. `order` lists the instructions as they were to run.
Program optimised(Program program, std::span<const Id> order);

}  // namespace lanewise::ssa
