// The emitter for AVX2 and AVX-512, on Xbyak.
#include "backends/cpu/codegen/emitter.h"

#ifdef LANEWISE_XBYAK

#include <deque>
#include <optional>
#include <utility>

#define XBYAK_DONT_USE_MMAP_ALLOCATOR
#define Xbyak LanewiseXbyak  // other libraries in the process, such as PyTorch, have other releases
#include <xbyak/xbyak.h>

namespace lanewise::cpu {
namespace {

using ssa::Kind;
using ssa::Opcode;
using Xbyak::Address, Xbyak::Operand, Xbyak::Opmask, Xbyak::Reg64, Xbyak::Xmm;

/// Xbyak's own allocators make their memory writable and executable.
struct Heap final : Xbyak::Allocator {
  std::uint8_t* alloc(std::size_t bytes) override { return new std::uint8_t[bytes]; }
  void free(std::uint8_t* memory) override { delete[] memory; }
  [[nodiscard]] bool useProtect() const override { return false; }
};

// The instruction with the suffix for the program's type.
#define SIZED(name, narrow, wide, ...) \
  (is_double_ ? x_.name##wide(__VA_ARGS__) : x_.name##narrow(__VA_ARGS__))
#define REAL(name, ...) SIZED(name, ps, pd, __VA_ARGS__)
#define INTEGER(name, ...) SIZED(name, d, q, __VA_ARGS__)
#define MASK(name, ...) SIZED(name, w, b, __VA_ARGS__)

/// A `Segment`'s arguments stay in rdi, rsi, rdx and rcx. Offsets have r8 to r11, and rax is
/// scratch, so no register needs saving.
class X86 final : public Emitter {
 public:
  X86(const Machine& description, DType real)
      : Emitter(description), is_double_(real == DType::float64) {}

  std::size_t begin() override {
    pointed_at_ = -1;
    const std::size_t start = x_.getSize();
    x_.sub(x_.rdi, -bias(machine.vector_bytes));
    x_.sub(x_.rsi, -bias(machine.vector_bytes));
    x_.sub(x_.rdx, -bias(machine.constant_bytes));
    return start;
  }

  void finish() override {
    x_.vzeroupper();
    x_.ret();
  }

  void load(Kind kind, int to, Place from) override {
    if (kind == Kind::offset) return x_.mov(general(to), address(from));
    if (kind == Kind::mask && is_avx512()) return x_.kmovw(mask(to), address(from));
    if (is_broadcast(from)) return SIZED(vbroadcast, ss, sd, vector(to), address(from));
    x_.vmovaps(vector(to), operand(from));
  }

  void store(Kind kind, Place to, int from) override {
    if (kind == Kind::offset) return x_.mov(address(to), general(from));
    if (kind == Kind::mask && is_avx512()) return x_.kmovw(address(to), mask(from));
    x_.vmovaps(address(to), vector(from));
  }

  void move_blocks(bool loads, int reg, int operand, std::int32_t bytes,
                   std::int32_t apart) override {
    point_at(operand);
    const auto block = [&](int j) { return x_.ptr[x_.rax + (bytes + j * apart)]; };
    const Xbyak::Ymm whole = vector(reg);
    const bool is_whole = apart == ssa::kBlockBytes;
    const Xmm first = is_whole ? Xmm(whole) : Xmm(reg);
    loads ? x_.vmovups(first, block(0)) : x_.vmovups(block(0), first);
    for (int j = 1; j < machine.vector_bytes / ssa::kBlockBytes && !is_whole; ++j) {
      if (is_avx512()) {
        loads ? x_.vinsertf32x4(whole, whole, block(j), j) : x_.vextractf32x4(block(j), whole, j);
      } else {
        loads ? x_.vinsertf128(whole, whole, block(j), j) : x_.vextractf128(block(j), whole, j);
      }
    }
  }

  void compute(Opcode opcode, int to, const std::array<Place, 3>& operands,
               int immediate) override {
    auto [a, b, c] = operands;
    if (is_commutative(opcode) && a.is_memory()) std::swap(a, b);
    if (is_fused_product(opcode)) return fused_product(opcode, to, a, b, c);
    if (opcode == Opcode::select) return select(to, a.reg, b, c.reg);
    if (b.in == Place::In::nothing) return unary(opcode, to, a, immediate);
    if (kind_of(opcode) == Kind::mask && is_avx512()) return into_mask(opcode, mask(to), a.reg, b);
    binary(opcode, vector(to), vector(a.reg), operand(b));
  }

  void offset(int to, int a, int b, std::int32_t step) override {
    if (a < 0) return x_.imul(general(to), general(b), step);
    pointed_at_ = -1;
    if (step != 1) x_.imul(x_.rax, general(b), step);
    x_.lea(general(to), x_.ptr[general(a) + (step == 1 ? general(b) : x_.rax)]);
  }

  void begin_loop(Place counter) override {
    x_.mov(address(counter, x_.qword), 0);
    x_.L(loops_.emplace_back());
    pointed_at_ = -1;
  }

  void end_loop(Place counter, std::int32_t step, std::int32_t end, int m) override {
    x_.add(address(counter, x_.qword), step);
    x_.cmp(address(counter, x_.qword), end);
    if (m < 0) {
      x_.jl(loops_.back());
    } else {
      Xbyak::Label done;
      x_.jge(done, Xbyak::CodeGenerator::T_NEAR);
      test(m);
      x_.jnz(loops_.back());
      x_.L(done);
    }
    loops_.pop_back();
  }

  void begin_branch(int m) override {
    test(m);
    x_.jz(loops_.emplace_back(), Xbyak::CodeGenerator::T_NEAR);
  }

  void end_branch() override {
    x_.L(loops_.back());
    loops_.pop_back();
    pointed_at_ = -1;
  }

  void prefetch(int operand, int first, int count) override {
    point_at(operand);
    for (int k = first; k < first + count; ++k) x_.prefetcht1(x_.ptr[x_.rax + 64 * k]);
  }

  std::span<const std::byte> code() override {
    x_.readyRE();  // fills in the forward jumps
    return std::as_bytes(std::span(x_.getCode(), x_.getSize()));
  }

 private:
  enum Predicate : std::uint8_t { kEqual = 0x00, kLess = 0x11, kLessEqual = 0x12 };  // quiet
  enum Rounding : std::uint8_t { kToNearest = 8, kDown = 9 };                        // quiet

  void unary(Opcode opcode, int result, Place a, int count) {
    using enum Opcode;
    const Xbyak::Ymm to = vector(result);
    if ((opcode == shift_left || opcode == shift_right) && a.is_memory() && !is_avx512()) {
      a = moved(a, result);
    }
    const Operand& x = operand(a);
    const Rounding mode = opcode == floor ? kDown : kToNearest;
    // clang-format off
    switch (opcode) {
      case sqrt:                  return REAL(vsqrt, to, x);
      case inverse_root_estimate: return REAL(vrsqrt14, to, x);
      case shift_left:            return INTEGER(vpsll, to, x, count);
      case shift_right:           return INTEGER(vpsrl, to, x, count);
      case floor: case rint:
        return is_avx512() ? REAL(vrndscale, to, x, mode) : REAL(vround, to, x, mode);
      default:  // mask_not. In a vector, false is 0 and true is a NaN.
        return is_avx512() ? MASK(knot, mask(result), mask(a.reg))
                           : x_.vcmpps(to, vector(a.reg), x, kEqual);
    }
  }

  void binary(Opcode opcode, const Xmm& to, const Xmm& a, const Operand& b) {
    switch (opcode) {
      using enum Opcode;
      case add:                            return REAL(vadd, to, a, b);
      case subtract:                       return REAL(vsub, to, a, b);
      case multiply:                       return REAL(vmul, to, a, b);
      case divide:                         return REAL(vdiv, to, a, b);
      case minimum:                        return REAL(vmin, to, a, b);
      case maximum:                        return REAL(vmax, to, a, b);
      case bit_and: case mask_and:         return REAL(vand, to, a, b);
      case bit_or: case mask_or:           return REAL(vor, to, a, b);
      case bit_and_not: case mask_and_not: return REAL(vandn, to, a, b);
      case bit_xor:                        return REAL(vxor, to, a, b);
      case interleave_lower:               return REAL(vunpckl, to, a, b);
      case interleave_upper:               return REAL(vunpckh, to, a, b);
      case int_add:                        return INTEGER(vpadd, to, a, b);
      case int_subtract:                   return INTEGER(vpsub, to, a, b);
      default:                             return compare(opcode, to, a, b);
    }
  }

  void into_mask(Opcode opcode, const Opmask& to, int a, Place b) {
    switch (opcode) {
      using enum Opcode;
      case mask_and:     return MASK(kand, to, mask(a), mask(b.reg));
      case mask_or:      return MASK(kor, to, mask(a), mask(b.reg));
      case mask_and_not: return MASK(kandn, to, mask(a), mask(b.reg));
      default:           return compare(opcode, to, vector(a), operand(b));
    }
  }

  void compare(Opcode opcode, const auto& to, const Xmm& a, const Operand& b) {
    switch (opcode) {
      using enum Opcode;
      case less:       return REAL(vcmp, to, a, b, kLess);
      case less_equal: return REAL(vcmp, to, a, b, kLessEqual);
      case equal:      return REAL(vcmp, to, a, b, kEqual);
      case int_equal:  return INTEGER(vpcmpeq, to, a, b);
      default:         return INTEGER(vpcmpgt, to, a, b);
    }
    // clang-format on
  }

  void select(int to, int m, Place b, int c) {
    if (is_avx512()) return REAL(vblendm, vector(to) | mask(m), vector(c), operand(b));
    x_.vblendvps(vector(to), vector(c), operand(b), vector(m));
  }

  /// The instruction overwrites its first operand, and only its last may be in memory. The digits
  /// say which two it multiplies, and which it adds.
  void fused_product(Opcode opcode, int to, Place a, Place b, Place c) {
    const auto is_result = [to](Place p) { return p.is_register() && p.reg == to; };
    if (!is_result(a) && !is_result(b) && !is_result(c)) {
      Place& first = b.is_memory() ? b : c;
      first = moved(first, to);
    }
    if (is_result(b)) std::swap(a, b);
#define FUSED(order, y, z)                                                            \
  (opcode == Opcode::fma    ? REAL(vfmadd##order, vector(to), vector(y), operand(z))  \
   : opcode == Opcode::fnma ? REAL(vfnmadd##order, vector(to), vector(y), operand(z)) \
                            : REAL(vfmsub##order, vector(to), vector(y), operand(z)))
    if (!is_result(a)) return FUSED(231, a.reg, b);
    b.is_memory() ? FUSED(132, c.reg, b) : FUSED(213, b.reg, c);
  }

  /// Sets the zero flag if no lane of the mask is true.
  void test(int m) {
    is_avx512() ? MASK(kortest, mask(m), mask(m)) : x_.vtestps(vector(m), vector(m));
  }

  void point_at(int operand) {
    if (std::exchange(pointed_at_, operand) != operand)
      x_.mov(x_.rax, x_.ptr[x_.rcx + 8 * operand]);
  }

  Place moved(Place from, int to) {
    load(Kind::word, to, from);
    return Place::of_register(to);
  }

  [[nodiscard]] bool is_avx512() const { return machine.masks > 0; }
  [[nodiscard]] bool is_broadcast(Place p) const {
    return is_avx512() && p.in == Place::In::constants;
  }

  static Reg64 general(int number) { return Reg64(8 + number); }
  static Opmask mask(int number) { return Opmask(1 + number); }  // k0 cannot select
  [[nodiscard]] Xbyak::Ymm vector(int number) const {
    return Xbyak::Ymm(number, is_avx512() ? Operand::ZMM : Operand::YMM, 8 * machine.vector_bytes);
  }

  /// Pointers are advanced by this, so that negative one-byte displacements are of use too. Those
  /// of AVX-512 count in operands.
  [[nodiscard]] int bias(int operand_bytes) const {
    return 128 * (is_avx512() ? operand_bytes : 1);
  }

  [[nodiscard]] Address address(Place p) const { return address(p, x_.ptr); }
  [[nodiscard]] Address address(Place p, const Xbyak::AddressFrame& size) const {
    if (p.in == Place::In::constants)
      return size[x_.rdx + (p.bytes - bias(machine.constant_bytes))];
    const int bytes = p.bytes - bias(machine.vector_bytes);
    if (p.in == Place::In::frame) return size[x_.rsi + bytes];
    return p.reg < 0 ? size[x_.rdi + bytes] : size[x_.rdi + general(p.reg) + bytes];
  }

  /// A vector register or memory. It lasts until the next call.
  const Operand& operand(Place p) {
    if (p.is_register()) return register_ = vector(p.reg);
    return memory_.emplace(address(p, is_broadcast(p) ? x_.ptr_b : x_.ptr));
  }

  bool is_double_;
  int pointed_at_ = -1;  // the operand whose address rax holds
  Heap heap_;
  Xbyak::CodeGenerator x_{Xbyak::DEFAULT_MAX_CODE_SIZE, Xbyak::AutoGrow, &heap_};
  std::deque<Xbyak::Label> loops_;  // the starts of open loops, and the ends of open branches
  Xbyak::Ymm register_;
  std::optional<Address> memory_;
};

}  // namespace

std::unique_ptr<Emitter> make_emitter(std::string_view target, DType real) {
  Emitter::Machine machine{.offsets = 4, .has_memory_operands = true};
  if (target == "avx2") {
    machine.vector_bytes = machine.constant_bytes = 32;
    machine.vectors = 16;
  } else if (target == "avx512") {
    machine.vector_bytes = 64;
    machine.constant_bytes = real == DType::float64 ? 8 : 4;
    machine.vectors = 32;
    machine.masks = 7;
  } else {
    return nullptr;
  }
  return std::make_unique<X86>(machine, real);
}

}  // namespace lanewise::cpu

#elif !defined(__AARCH64EL__)

std::unique_ptr<lanewise::cpu::Emitter> lanewise::cpu::make_emitter(std::string_view /*target*/,
                                                                    DType /*real*/) {
  return nullptr;
}

#endif
