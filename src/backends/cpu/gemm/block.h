// One block of a product, whose sums stay in registers.
#pragma once

#include "backends/cpu/gemm/lookahead.h"
#include "backends/cpu/simd/loops.h"
#include "backends/cpu/simd/pack.h"
#include "backends/cpu/simd/strip.h"
#include "small/microkernel.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

/// The registers that a block may fill with sums, and the most rows and vectors that it may have.
inline constexpr int kSumRegisters = kRegisters > 16 ? 24 : 12;
inline constexpr int kTallestBlock = kRegisters > 16 ? 8 : 6;
inline constexpr int kWidestBlock = 4;
/// The vectors in a strip: a deep one stays in L1 only if it is whole lines wide.
inline constexpr int kShallowStrip = kRegisters > 16 ? kWidestBlock : 3;
inline constexpr int kDeepStrip = kRegisters > 16 ? kWidestBlock : 2;

/// What all the blocks of a run share. Strides are in bytes.
template <class Real, class Stored>
struct Layout {
  Index a_row, a_col, b_row, c_row, add_row, depth;
  Real alpha;
  bool plain;         ///< nothing to scale or to add
  const Stored* add;  ///< of the present block
};

/// Moves a pointer on, out of the compiler's sight, which would keep a register for each row.
template <class Element>
HWY_INLINE void advance(Element*& pointer, Index bytes) {
  // NOLINTNEXTLINE(*-int-to-ptr): after the last term it points outside the operand
  pointer = reinterpret_cast<Element*>(reinterpret_cast<std::uintptr_t>(pointer) + bytes);
  asm("" : "+r"(pointer));
}

/// Takes the terms of kRows x kCols vectors of sums one after another.
template <class D, int kRows, int kCols, class Real, class Stored>
class BlockSums {
 public:
  HWY_INLINE BlockSums(const Real* a, const Stored* b, Index last,
                       const Layout<Real, Stored>& layout)
      : a_{{}, layout.a_row},
        b_{b, 0, last},
        a_col_(layout.a_col),
        b_row_(layout.b_row),
        rest_(layout.depth) {
    a_.each_pointer([&](const Real*& rows) LANEWISE_LAMBDA {
      rows = a;
      advance(a, kRowsPerPointer * layout.a_row);
    });
    sums_.clear();
  }

  /// For a block with too few sums to hide their latency: most terms go by turns to several sets.
  HWY_INLINE void add_by_turns() {
    constexpr int kSets = std::min(4, kSumsInFlight / (kRows * kCols));
    if constexpr (kSets > 1) {
      Sums sets[kSets];
      repeat(Fixed<kSets>(), [&](int set) LANEWISE_LAMBDA { sets[set].clear(); });
      for (; rest_ > kSets; rest_ -= kSets)
        repeat(Fixed<kSets>(), [&](int set) LANEWISE_LAMBDA { add_next_to(sets[set]); });
      repeat(Fixed<kSets>(), [&](int set) LANEWISE_LAMBDA {
        sums_.for_each([&](int i, int j, Piece<D>& sum)
                           LANEWISE_LAMBDA { sum.re = hn::Add(sum.re, sets[set].at[i][j].re); });
      });
    }
  }

  /// For contiguous rows in a: most terms, four to each move of its pointers.
  HWY_INLINE void add_unrolled() {
    constexpr int kTerms = 4;
    for (; rest_ > kTerms; rest_ -= kTerms) {
      repeat(Fixed<kTerms>(), [&](int k) LANEWISE_LAMBDA {
        sums_.template accumulate<1>(a_.from(0, k), b_, 1);
        advance(b_.data, b_row_);
      });
      a_.move(kTerms * sizeof(Real));
    }
  }

  /// The terms that are left, of which there is at least one. Any `chores` are called for each.
  template <class... Chores>
  HWY_INLINE void add_rest(Chores... chores) {
    do {
      (chores(), ...);
      add_next_to(sums_);
    } while (--rest_ != 0);
  }

  /// Calls visit(row, j, sum) with each row of a matrix in turn, as a `Strip`.
  template <class Element, class Visit>
  HWY_INLINE void for_each(Element* data, Index stride, Visit visit) {
    Strip<D, kCols, Element> row{data, 0, b_.last};
    sums_.for_each([&](int, int j, Piece<D>& sum) LANEWISE_LAMBDA {
      visit(row, j, sum);
      if (j == kCols - 1) advance(row.data, stride);
    });
  }

 private:
  using Sums = Registers<Real, kRows, kCols, Piece<D>>;
  static constexpr int kSumsInFlight = 8;
  static constexpr int kRowsPerPointer = 3;  // what x86 can address with one stride

  /// A cursor that broadcasts entries of a. Only contiguous rows may be followed with `from`.
  struct Broadcasts {
    static constexpr int kPointers = divide_up(kRows, kRowsPerPointer);
    const Real* rows[kPointers];
    Index stride;

    /// GCC unrolls a plain loop over three too late, and then keeps the sums in memory as well.
    template <class Visit>
    HWY_INLINE void each_pointer(Visit visit) {
      repeat(Fixed<kPointers>(), [&](int i) LANEWISE_LAMBDA { visit(rows[i]); });
    }
    HWY_INLINE void move(Index bytes) {
      each_pointer([bytes](const Real*& some) LANEWISE_LAMBDA { advance(some, bytes); });
    }

    [[nodiscard]] HWY_INLINE Piece<D> load(Index i, Index /*j*/) const {
      const auto* first = reinterpret_cast<const std::byte*>(rows[i / kRowsPerPointer]);
      return {hn::Set(D(), *reinterpret_cast<const Real*>(first + i % kRowsPerPointer * stride))};
    }
    [[nodiscard]] HWY_INLINE Broadcasts from(Index /*i*/, Index j) const {
      Broadcasts moved = *this;
      moved.each_pointer([j](const Real*& some) LANEWISE_LAMBDA { some += j; });
      return moved;
    }
  };

  HWY_INLINE void add_next_to(Sums& sums) {
    sums.template accumulate<1>(a_, b_, 1);
    a_.move(a_col_);
    advance(b_.data, b_row_);
  }

  Broadcasts a_;
  Strip<D, kCols, const Stored> b_;
  Index a_col_, b_row_, rest_;
  Sums sums_;
};

/// `last` is as in `Strip`, and `trickle` may be null.
template <class D, int kRows, int kCols, class Real, class Stored>
HWY_NOINLINE void multiply_one(const Real* a, const Stored* b, Stored* c, Index last,
                               const Layout<Real, Stored>& layout, Trickle* trickle) {
  BlockSums<D, kRows, kCols, Real, Stored> sums(a, b, last, layout);
  constexpr bool kMayBeDeep = kLanes<Real> > 1 && std::is_same_v<Real, Stored>;
  constexpr bool kIsFull = kCols == kDeepStrip && kRows >= kSumRegisters / kDeepStrip - 1;
  if constexpr (kMayBeDeep && kIsFull) {
    if (layout.depth > cutoffs::kLanes && trickle == nullptr && layout.a_col == sizeof(Real)) {
      sums.for_each(c, layout.c_row, [](auto row, int j, Piece<D> /*sum*/) LANEWISE_LAMBDA {
        prefetch<Cache::l1>(reinterpret_cast<Index>(row.address(0, j)));
      });
      sums.add_unrolled();
    }
  } else if constexpr (kMayBeDeep) {
    if (layout.depth > cutoffs::kLanes) sums.add_by_turns();
  }
  if (trickle == nullptr) {
    sums.add_rest();
  } else {
    Index address = trickle->address;
    sums.add_rest(
        [&]() LANEWISE_LAMBDA { prefetch(std::exchange(address, address + trickle->pace)); });
    trickle->address = address;
  }
  if (HWY_UNLIKELY(!layout.plain)) {
    const Piece<D> alpha{hn::Set(D(), layout.alpha)};
    if (layout.add == nullptr) {
      sums.for_each(c, 0, [&](auto /*row*/, int, Piece<D>& sum) LANEWISE_LAMBDA {
        sum.re = hn::Mul(sum.re, alpha.re);
      });
    } else {
      sums.for_each(layout.add, layout.add_row,
                    [&](auto row, int j, Piece<D>& sum)
                        LANEWISE_LAMBDA { sum = add_product(row.load(0, j), alpha, sum); });
    }
  }
  sums.for_each(c, layout.c_row,
                [](auto row, int j, Piece<D> sum) LANEWISE_LAMBDA { row.store(0, j, sum); });
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
