// Scalar SSA: one item's program as instructions on single numbers. docs/architecture.md has the
// design.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "lanewise/dims.h"
#include "lanewise/dtype.h"

namespace lanewise::ssa {

/// A value, which is the number of the instruction that computes it.
using Id = std::int32_t;
inline constexpr Id kNone = -1;
/// The part of a vector within which shuffles are cheap.
inline constexpr Index kBlockBytes = 16;

/// What a value is.
enum class Kind : std::uint8_t {
  word,     ///< a real number of the program's type, or as many bits, for each item
  mask,     ///< true or false for each item
  offset,   ///< a count of entries, the same for all items
  nothing,  ///< the instruction has only an effect
};

// With operands a, b and c, and the immediate k.
// clang-format off
#define LANEWISE_FOR_EACH_ARITHMETIC_OPCODE(X)                                                    \
  X(add) X(subtract) X(multiply) X(divide) X(sqrt) X(floor) X(rint)                               \
  X(fma)      /* a b + c, rounded once */                                                         \
  X(fnma)     /* c - a b */                                                                       \
  X(fms)      /* a b - c */                                                                       \
  X(minimum) X(maximum)  /* as Highway's, so what NaN gives depends on the instruction set */     \
  X(inverse_root_estimate)  /* 1 / sqrt(a) to 14 bits, which only AVX-512 has */                  \
  X(bit_and) X(bit_or) X(bit_xor) X(bit_and_not) /* ~a & b */                                     \
  X(int_add) X(int_subtract) X(shift_left) X(shift_right) /* by k, bringing in zeros */           \
  X(select)   /* b where the mask a is true, and c elsewhere */                                   \
  /* Masks, from here on. A comparison with NaN is false. */                                      \
  X(less) X(less_equal) X(equal) X(int_equal) X(int_greater)                                      \
  X(mask_and) X(mask_or) X(mask_and_not) /* ~a & b */ X(mask_not)
// clang-format on

#define LANEWISE_ENUMERATE(name) name,
enum class Opcode : std::uint8_t {
  LANEWISE_FOR_EACH_ARITHMETIC_OPCODE(LANEWISE_ENUMERATE)

  /// The words of a and b in turn, from the lower or upper half of each block of their vectors.
  /// These alone mix lanes, to transpose streamed arrays.
  interleave_lower,
  interleave_upper,

  // Only a program that guards has these. A number is a value of any real or integer type.
  from_words,  ///< the number of DType k in the words a and b
  to_word,     ///< word k of the number a
  convert,     ///< the number a, as one of DType k
  function,    ///< EntryFunction k of the numbers a and b
  logb,
  ldexp,
  index,  ///< the word a, as an offset that differs from item to item

  /// The bits k.
  constant,
  /// Entry k + a of an array. The offset a may be absent.
  load,
  /// Sets that entry to b.
  store,
  /// a + k b. The offset a may be absent.
  offset,
  /// Starts a loop of at most k trips, and is the offset that counts them from 0. Values pass from
  /// one trip to the next in arrays. With a mask a it is a branch, of one trip, which the items for
  /// which that is false may skip.
  loop,
  /// Ends the loop a. If there is a mask b, the loop stops once that is false for every item.
  end,
  /// Runs the kernels, or the graph's loop, of call number k, on arrays. It is never in a `loop`.
  call,
};
#undef LANEWISE_ENUMERATE

constexpr bool is_arithmetic(Opcode opcode) { return opcode < Opcode::constant; }
constexpr bool is_fused_product(Opcode opcode) {
  return opcode >= Opcode::fma && opcode <= Opcode::fms;
}

/// Whether a and b may change places.
constexpr bool is_commutative(Opcode opcode) {
  using enum Opcode;
  return opcode == add || opcode == multiply || is_fused_product(opcode) || opcode == bit_and ||
         opcode == bit_or || opcode == bit_xor || opcode == int_add || opcode == equal ||
         opcode == int_equal || opcode == mask_and || opcode == mask_or;
}

constexpr Kind kind_of(Opcode opcode) {
  using enum Opcode;
  if (opcode >= less && opcode <= mask_not) return Kind::mask;
  if (opcode == offset || opcode == loop || opcode == index) return Kind::offset;
  return opcode == store || opcode == end || opcode == call ? Kind::nothing : Kind::word;
}

struct Instruction {
  Opcode opcode = Opcode::constant;
  std::array<Id, 3> operands = {kNone, kNone, kNone};
  std::int32_t array = -1;
  std::int64_t immediate = 0;
  std::uint8_t copy = 0;  ///< once it is interleaved, which vector of each entry it works on

  friend bool operator==(const Instruction&, const Instruction&) = default;
};

constexpr bool is_branch(const Instruction& x) {
  return x.opcode == Opcode::loop && x.operands[0] != kNone;
}

/// Consecutive entries in memory, each a word.
struct Array {
  enum class Role : std::uint8_t {
    temporary,  ///< each entry is stored once, before any is loaded
    variable,   ///< it may be stored again
    argument,   ///< the caller fills it
    constants,  ///< the caller fills it once, with `bits`
    /// Dense items in the caller's memory, for machine code alone. Each block of a vector moves the
    /// consecutive words from word k of the first of that block's items.
    streamed,
  };

  Index size = 0;
  Role role = Role::temporary;
  bool is_shared = true;  ///< it is the same for every item, unless what is stored in it is not
  /// The caller reads it afterwards. Such a variable is the caller's to fill first, too.
  bool is_result = false;
  std::vector<std::int64_t> bits = {};

  /// Its first entry among those of the program, or -1 if it is dead. Arrays share entries where
  /// their lives allow. That of a streamed array is its operand's number.
  Index place = -1;
};

/// The arrays that a `call` reads and writes.
struct Call {
  std::vector<std::int32_t> inputs, results;
};

struct Program {
  DType real = DType::float32;
  std::vector<Instruction> instructions = {};
  /// The first instructions depend on no item. They run once, and then the rest many times.
  Id shared = 0;
  std::vector<Array> arrays = {};
  std::vector<Call> calls = {};
  Index entries = 0;  ///< that the arrays need in all
};

/// Instructions that run without a pause. The next is a `call`, or the first that is not shared.
struct Segment {
  Id first = 0, end = 0;
  int call = -1;  ///< the number of the call that follows, if one does
  bool is_shared = false;
};
std::vector<Segment> segments_of(const Program& program);

/// For each value, the last instruction that needs it, or itself. One that a loop reads from
/// outside lasts until that loop's `end`, and a shared one that items read outlasts the program.
std::vector<Id> last_uses(const Program& program);

/// About how many times each instruction runs, for one run of the program.
std::vector<double> typical_trips(const Program& program);

/// With the instructions in this order, and the arrays placed afresh.
Program reordered(Program program, const std::vector<Id>& order);

/// A place for each value, for a machine that keeps them all in memory.
struct ValuePlaces {
  std::vector<std::int32_t> places;
  Index count = 0;
};
ValuePlaces place_values(const Program& program);

/// Numbers the places of things that come and go, using a place again once it is free.
class Places {
 public:
  Index take(Index size = 1) {
    std::vector<Index>& idle = idle_[size];
    if (idle.empty()) return std::exchange(end_, end_ + size);
    const Index place = idle.back();
    idle.pop_back();
    return place;
  }
  void release(Index place, Index size = 1) { idle_[size].push_back(place); }
  [[nodiscard]] Index end() const { return end_; }

 private:
  std::map<Index, std::vector<Index>> idle_;  // by size
  Index end_ = 0;
};

}  // namespace lanewise::ssa
