// What an instruction set must supply: one machine instruction, or a few, for each of these.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "lower/ssa.h"

namespace lanewise::cpu {

/// Generated code is some functions of this type, which use no stack beyond saving registers. Its
/// calling convention on x86-64 is always System V's. The first three are aligned to a vector.
///   tile       the entries of the program's arrays
///   frame      values that had to leave their registers
///   constants  `Emitter::Machine::constant_bytes` of each
///   operands   for each operand that is dense, the address of the pass's first item
#ifdef __x86_64__
using Segment = __attribute__((sysv_abi)) void(std::byte* tile, std::byte* frame,
                                               const std::byte* constants,
                                               std::byte* const* operands);
#else
using Segment = void(std::byte* tile, std::byte* frame, const std::byte* constants,
                     std::byte* const* operands);
#endif

/// A register of some kind, or memory. Registers are numbered from 0 in each kind.
struct Place {
  enum class In : std::uint8_t { nothing, registers, tile, frame, constants };

  In in = In::nothing;
  std::int8_t reg = -1;    ///< in the tile, an offset register that is added, or -1
  std::int32_t bytes = 0;  ///< may be negative if a register is added

  static Place of_register(int number) { return {In::registers, static_cast<std::int8_t>(number)}; }
  [[nodiscard]] bool is_register() const { return in == In::registers; }
  [[nodiscard]] bool is_memory() const { return in > In::registers; }
};

class Emitter {
 public:
  struct Machine {
    int vector_bytes = 0;
    int constant_bytes = 0;  ///< a whole vector's, or one word's if loads can broadcast it
    /// The registers that values may have. With no mask registers, masks live in vector ones.
    int vectors = 0, masks = 0, offsets = 0;
    /// Whether one operand of `compute` may be a word in memory: the last, either of a commutative
    /// pair, or `select`'s b in place of its c.
    bool has_memory_operands = false;
  };

  explicit Emitter(const Machine& description) : machine(description) {}
  Emitter(const Emitter&) = delete;
  Emitter& operator=(const Emitter&) = delete;
  virtual ~Emitter() = default;

  /// Starts a `Segment`, and returns where in the code it is.
  virtual std::size_t begin() = 0;
  virtual void finish() = 0;

  /// A value of any kind has a whole vector's room in the frame.
  virtual void load(ssa::Kind kind, int to, Place from) = 0;
  virtual void store(ssa::Kind kind, Place to, int from) = 0;
  /// Moves block j of a vector from or to operands[operand] + bytes + j apart, at any alignment.
  virtual void move_blocks(bool loads, int vector, int operand, std::int32_t bytes,
                           std::int32_t apart) = 0;
  /// An arithmetic instruction. `to` may be the register of any operands, and is so for one of a
  /// fused product's wherever that can be.
  virtual void compute(ssa::Opcode opcode, int to, const std::array<Place, 3>& operands,
                       int immediate) = 0;
  /// to = a + step b, in offset registers, any of which may be the same. An `a` of -1 is zero.
  virtual void offset(int to, int a, int b, std::int32_t step) = 0;

  /// Sets a counter in the frame to 0, and starts a loop. Loops nest.
  virtual void begin_loop(Place counter) = 0;
  /// Adds `step` to the counter, and goes round again if that is below `end` and, unless the mask
  /// is -1, any lane of it is true.
  virtual void end_loop(Place counter, std::int32_t step, std::int32_t end, int mask) = 0;
  /// What lies between these two is skipped if no lane of the mask is true.
  virtual void begin_branch(int mask) = 0;
  virtual void end_branch() = 0;
  /// Fetches into the second cache the lines at operands[operand] + 64 k, for `count` k from
  /// `first`.
  virtual void prefetch(int operand, int first, int count) = 0;

  /// Ends the emitting. The code may be copied anywhere.
  [[nodiscard]] virtual std::span<const std::byte> code() = 0;

  const Machine machine;
};

/// Null unless this build can emit for the instruction set of that name.
std::unique_ptr<Emitter> make_emitter(std::string_view target, DType real);

}  // namespace lanewise::cpu
