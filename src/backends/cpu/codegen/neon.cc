// The emitter for NEON. Every instruction is 32 bits, so it needs no assembler.
#include "backends/cpu/codegen/emitter.h"

#ifdef __AARCH64EL__

#include <cstdlib>
#include <utility>
#include <vector>

namespace lanewise::cpu {
namespace {

using ssa::Kind;
using ssa::Opcode;
using Bits = std::uint32_t;

// Instructions, with zeros for their registers and immediates.
// clang-format off
enum : Bits {
  // On vectors of float32. Bit 22 makes that float64.
  kFadd   = 0x4E20D400, kFsub   = 0x4EA0D400, kFmul   = 0x6E20DC00, kFdiv   = 0x6E20FC00,
  kFmla   = 0x4E20CC00, kFmls   = 0x4EA0CC00, kFneg   = 0x6EA0F800, kFsqrt  = 0x6EA1F800,
  kFrintm = 0x4E219800, kFrintn = 0x4E218800, kFminnm = 0x4EA0C400, kFmaxnm = 0x4E20C400,
  kFcmgt  = 0x6EA0E400, kFcmge  = 0x6E20E400, kFcmeq  = 0x4E20E400,
  kAdd    = 0x4EA08400, kSub    = 0x6EA08400, kCmeq   = 0x6EA08C00, kCmgt   = 0x4EA03400,
  kZip1   = 0x4E803800, kZip2   = 0x4E807800,
  // On vectors of any type.
  kAnd    = 0x4E201C00, kOrr    = 0x4EA01C00, kEor    = 0x6E201C00, kBic    = 0x4E601C00,
  kBsl    = 0x6E601C00, kBit    = 0x6EA01C00, kBif    = 0x6EE01C00, kNot    = 0x6E205800,
  kShl    = 0x4F005400, kUshr   = 0x6F000400, kUmaxv  = 0x6EB0A800, kFmovW  = 0x1E260000,
  // On general registers.
  kAddX   = 0x8B000000, kSubsX  = 0xEB000000, kAddImm = 0x91000000, kSubImm = 0xD1000000,
  kMovz   = 0xD2800000, kMovn   = 0x92800000, kMovk   = 0xF2800000, kMadd   = 0x9B000000,
  kCcmp   = 0xFA400800, kAdr    = 0x10000000, kBCond  = 0x54000000, kBr     = 0xD61F0000,
  kRet    = 0xD65F03C0, kCbnz   = 0xB5000000, kB      = 0x14000000,
  // On memory. The two on pairs move the stack pointer.
  kLdrQ   = 0x3DC00000, kStrQ   = 0x3D800000, kLdrX   = 0xF9400000, kStrX   = 0xF9000000,
  kPrfm   = 0xF9800000, kPushDs = 0x6DBF03E0, kPopDs  = 0x6CC103E0,
};
// clang-format on

/// A `Segment`'s arguments stay in x0 to x3, and offsets have x4 to x14. Values have v0 to v30.
class Neon final : public Emitter {
 public:
  explicit Neon(DType real)
      : Emitter({.vector_bytes = 16, .constant_bytes = 16, .vectors = 31, .offsets = 11}),
        width_(real == DType::float64 ? 64 : 32) {}

  std::size_t begin() override {
    const std::size_t start = sizeof(Bits) * code_.size();
    for (int d = 8; d <= 14; d += 2) emit(kPushDs | (d + 1) << 10, d);  // the caller's d8 to d15
    return start;
  }

  void finish() override {
    for (int d = 14; d >= 8; d -= 2) emit(kPopDs | (d + 1) << 10, d);
    emit(kRet);
  }

  void load(Kind kind, int to, Place from) override {
    if (from.is_register()) return copy(to, from.reg);
    kind == Kind::offset ? access(kLdrX, general(to), from) : access(kLdrQ, to, from);
  }

  void store(Kind kind, Place to, int from) override {
    kind == Kind::offset ? access(kStrX, general(from), to) : access(kStrQ, from, to);
  }

  void move_blocks(bool loads, int vector, int operand, std::int32_t bytes,
                   std::int32_t /*apart*/) override {
    access(kLdrX, kScratch, kOperands, 8 * operand);
    if (bytes % 16 != 0) add(kScratch, kScratch, std::exchange(bytes, 0));
    access(loads ? kLdrQ : kStrQ, vector, kScratch, bytes);
  }

  void compute(Opcode opcode, int to, const std::array<Place, 3>& operands,
               int immediate) override {
    const auto a = operands[0].reg, b = operands[1].reg, c = operands[2].reg;
    // clang-format off
    switch (opcode) {
      using enum Opcode;
      case add:                            return emit(sized(kFadd), to, a, b);
      case subtract:                       return emit(sized(kFsub), to, a, b);
      case multiply:                       return emit(sized(kFmul), to, a, b);
      case divide:                         return emit(sized(kFdiv), to, a, b);
      case sqrt:                           return emit(sized(kFsqrt), to, a);
      case floor:                          return emit(sized(kFrintm), to, a);
      case rint:                           return emit(sized(kFrintn), to, a);
      case minimum:                        return emit(sized(kFminnm), to, a, b);
      case maximum:                        return emit(sized(kFmaxnm), to, a, b);
      case interleave_lower:               return emit(sized(kZip1), to, a, b);
      case interleave_upper:               return emit(sized(kZip2), to, a, b);
      case int_add:                        return emit(sized(kAdd), to, a, b);
      case int_subtract:                   return emit(sized(kSub), to, a, b);
      case less:                           return emit(sized(kFcmgt), to, b, a);
      case less_equal:                     return emit(sized(kFcmge), to, b, a);
      case equal:                          return emit(sized(kFcmeq), to, a, b);
      case int_equal:                      return emit(sized(kCmeq), to, a, b);
      case int_greater:                    return emit(sized(kCmgt), to, a, b);
      case bit_and: case mask_and:         return emit(kAnd, to, a, b);
      case bit_or: case mask_or:           return emit(kOrr, to, a, b);
      case bit_and_not: case mask_and_not: return emit(kBic, to, b, a);
      case bit_xor:                        return emit(kEor, to, a, b);
      case mask_not:                       return emit(kNot, to, a);
      case shift_left:                     return emit(kShl | (width_ + immediate) << 16, to, a);
      case shift_right:
        return immediate == 0 ? copy(to, a) : emit(kUshr | (2 * width_ - immediate) << 16, to, a);
      case select:                         return choose(to, a, b, c);
      default:                             return fused_product(opcode, to, a, b, c);
    }
    // clang-format on
  }

  void offset(int to, int a, int b, std::int32_t step) override {
    set(kImmediate, step);
    emit(kMadd | (a < 0 ? kZero : general(a)) << 10, general(to), general(b), kImmediate);
  }

  void begin_loop(Place counter) override {
    access(kStrX, kZero, counter);
    loops_.push_back(std::ssize(code_));
  }

  void end_loop(Place counter, std::int32_t step, std::int32_t end, int mask) override {
    access(kLdrX, kScratch, counter);
    add(kScratch, kScratch, step);
    access(kStrX, kScratch, counter);
    set(kImmediate, end);
    emit(kSubsX, kZero, kScratch, kImmediate);
    if (mask >= 0) {
      fold(mask);
      emit(kCcmp | kLess << 12 | kZeroFlag, 0, kScratch);  // with 0, or "equal" past the end
    }
    branch_back(mask < 0 ? kLess : kNotEqual, loops_.back());
    loops_.pop_back();
  }

  void begin_branch(int mask) override {
    fold(mask);
    emit(kCbnz | 2 << 5, kScratch);  // which reaches only a megabyte
    loops_.push_back(std::ssize(code_));
    emit(kB);
  }

  void end_branch() override {
    code_[loops_.back()] |= std::ssize(code_) - loops_.back();
    loops_.pop_back();
  }

  void prefetch(int operand, int first, int count) override {
    constexpr int kPldl2keep = 2;
    access(kLdrX, kScratch, kOperands, 8 * operand);
    for (int k = first; k < first + count; ++k) access(kPrfm, kPldl2keep, kScratch, 64 * k);
  }

  std::span<const std::byte> code() override { return std::as_bytes(std::span(code_)); }

 private:
  enum : int {
    kTile,
    kFrame,
    kConstants,
    kOperands,
    kScratch = 15,
    kAddress,
    kImmediate,
    kZero = 31
  };
  static constexpr int kSpare = 31;  // a vector
  enum Condition : Bits { kNotEqual = 1, kLess = 11 };
  static constexpr Bits kZeroFlag = 4;

  static int general(int offset) { return 4 + offset; }
  [[nodiscard]] Bits sized(Bits bits) const { return width_ == 64 ? bits | 1U << 22 : bits; }
  void emit(Bits bits, int d = 0, int n = 0, int m = 0) {
    code_.push_back(bits | m << 16 | n << 5 | d);
  }

  void copy(int to, int from) {
    if (to != from) emit(kOrr, to, from, from);
  }

  /// Leaves 0 in the scratch register if no lane of the mask is true.
  void fold(int mask) {
    emit(kUmaxv, kSpare, mask);
    emit(kFmovW, kScratch, kSpare);
  }

  void choose(int to, int mask, int b, int c) {
    if (to == b) return emit(kBif, to, c, mask);
    if (to == c) return emit(kBit, to, b, mask);
    copy(to, mask);
    emit(kBsl, to, b, c);
  }

  /// The instruction overwrites the addend.
  void fused_product(Opcode opcode, int to, int a, int b, int c) {
    const int sum = to == a || to == b ? kSpare : to;
    opcode == Opcode::fms ? emit(sized(kFneg), sum, c) : copy(sum, c);
    emit(sized(opcode == Opcode::fnma ? kFmls : kFmla), sum, a, b);
    copy(to, sum);
  }

  void set(int to, std::int32_t value) {
    const Bits low = (value < 0 ? ~value : value) & 0xFFFF;
    emit((value < 0 ? kMovn : kMovz) | low << 5, to);
    if (value >> 16 != value >> 31) emit(kMovk | 1 << 21 | (Bits(value) >> 16) << 5, to);
  }

  /// An immediate is 12 bits, which may be shifted left by 12.
  void add(int to, int from, std::int32_t value) {
    const Bits bits = value < 0 ? kSubImm : kAddImm;
    const Bits size = std::abs(value);
    if (size < 1 << 12) return emit(bits | size << 10, to, from);
    if (size < 1 << 24 && size % 4096 == 0) return emit(bits | 1 << 22 | size >> 2, to, from);
    set(kImmediate, value);
    emit(kAddX, to, from, kImmediate);
  }

  /// A displacement is 12 bits without a sign, and counts in operands.
  void access(Bits bits, int reg, int base, std::int32_t bytes) {
    const int size = bits == kLdrQ || bits == kStrQ ? 16 : 8;
    const int near = bytes & (4096 * size - 1);
    if (near != bytes) add(kAddress, std::exchange(base, kAddress), bytes - near);
    emit(bits | near / size << 10, reg, base);
  }

  void access(Bits bits, int reg, Place p) {
    int base = p.in == Place::In::tile ? kTile : p.in == Place::In::frame ? kFrame : kConstants;
    if (p.reg >= 0) emit(kAddX, kAddress, std::exchange(base, kAddress), general(p.reg));
    access(bits, reg, base, p.bytes);
  }

  /// A conditional branch reaches a megabyte.
  void branch_back(Condition condition, Index target) {
    const Index here = std::ssize(code_);
    if (here - target <= 1 << 18)
      return emit(kBCond | ((target - here) & 0x7FFFF) << 5 | condition);
    emit(kBCond | (condition ^ 1));
    emit(kAdr, kAddress);
    add(kAddress, kAddress, 4 * (target - here - 1));
    emit(kBr, 0, kAddress);
    code_[here] |= (std::ssize(code_) - here) << 5;
  }

  int width_;  // of a word, in bits
  std::vector<Bits> code_;
  std::vector<Index> loops_;  // the starts of the loops and branches that are open
};

}  // namespace

std::unique_ptr<Emitter> make_emitter(std::string_view target, DType real) {
  return target == "neon" ? std::make_unique<Neon>(real) : nullptr;
}

}  // namespace lanewise::cpu

#endif
