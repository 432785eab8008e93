// The main product kernel, which reads its operands in place. It lists a product's blocks once for
// a whole run, so that little but arithmetic is left to do for each matrix.
#include "backends/cpu/gemm/block.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

/// With so few rows, only the widest strip has enough sums to hide the latency of each.
constexpr int kFewRows = 3;

template <class Real, class Stored>
struct Block {
  using Kernel = void (*)(const Real* a, const Stored* b, Stored* c, Index last,
                          const Layout<Real, Stored>&, Trickle*);
  Kernel kernel;
  Index a, b, c, add;  ///< where it starts in each
  Index last;          ///< as in `Strip`
};

template <class Real, class Stored>
class Blocks {
 public:
  // NOLINTNEXTLINE(*-member-init): the list is long, and filled as far as it is read
  Blocks(const Product<Real, Stored>& product, Lookahead* ahead)
      : product_(product), ahead_(ahead) {}

  /// Shares the rows evenly, since a last block of one or two would wait on latency.
  template <class D, int kCols>
  HWY_INLINE void add_strip(Index left, Index width) {
    constexpr int kMost = std::min(kTallestBlock, kSumRegisters / kCols);
    static constexpr auto kKernels = []<int... kRows>(std::integer_sequence<int, kRows...>) {
      return std::array{&multiply_one<D, kRows + 1, kCols, Real, Stored>...};
    }(std::make_integer_sequence<int, kMost>());
    const auto& [a, b, add, c, alpha, count] = product_;
    const Index blocks = divide_up(c.rows, kMost);
    const Index tallest = divide_up(c.rows, blocks);
    const Index tall = c.rows - blocks * (tallest - 1);
    for (Index i = 0, top = 0; i < blocks; ++i) {
      const Index height = i < tall ? tallest : tallest - 1;
      if (size_ == kCapacity) run();
      list_[size_++] = {
          kKernels[height - 1],      top * a.row_stride,          left,
          top * c.row_stride + left, top * add.row_stride + left, width - Index{hn::MaxLanes(D())}};
      area_ += height * width;
      top += height;
    }
  }

  /// Computes the listed blocks of every product, and forgets them.
  HWY_NOINLINE void run() {
    const auto& [a, b, add, c, alpha, count] = product_;
    constexpr Index kSize = sizeof(Real);
    constexpr Index kStored = sizeof(Stored);
    Layout<Real, Stored> layout{kSize * a.row_stride,
                                kSize * a.col_stride,
                                kStored * b.row_stride,
                                kStored * c.row_stride,
                                kStored * add.row_stride,
                                a.cols,
                                alpha,
                                !add && alpha == 1,
                                nullptr};
    const std::span<const Block<Real, Stored>> blocks(list_, std::exchange(size_, 0));
    const Index work = std::exchange(area_, 0) * a.cols;
    const Real* left = a.data;
    const Stored* right = b.data;
    const Stored* addends = add.data;
    Stored* result = c.data;
    // The operands' turns at being fetched come out even over so many products.
    constexpr Index kRound = 2 * Lookahead::kOperands;
    for (Index rest = count; rest > 0; rest -= kRound) {
      const Index round = std::min(rest, kRound);
      const Index turns = round * std::ssize(blocks) / Index{Lookahead::kOperands};
      Trickle* trickle = ahead_ == nullptr ? nullptr : ahead_->spread(round * work, turns * a.cols);
      for (Index matrix = 0; matrix < round; ++matrix) {
        for (const Block<Real, Stored>& block : blocks) {
          if (addends != nullptr) layout.add = addends + block.add;
          block.kernel(left + block.a, right + block.b, result + block.c, block.last, layout,
                       trickle);
          if (trickle != nullptr) trickle = trickle->next;
        }
        left += a.batch_stride;
        right += b.batch_stride;
        addends += add.batch_stride;
        result += c.batch_stride;
      }
    }
  }

 private:
  static constexpr int kCapacity = 96;

  const Product<Real, Stored>& product_;
  Lookahead* ahead_;
  Block<Real, Stored> list_[kCapacity];
  int size_ = 0;
  Index area_ = 0;
};

}  // namespace

template <class Real, class Stored>
void multiply_by_rows(const Product<Real, Stored>& product, Lookahead* ahead) {
  if (try_multiply_held(product)) return;
  const Index n = product.c.cols;
  int widest = std::max(n, product.a.cols) > cutoffs::kLanes ? kDeepStrip : kShallowStrip;
  if (product.c.rows <= kFewRows) widest = kWidestBlock;
  Blocks<Real, Stored> blocks(product, ahead);
  for_strips<kWidestBlock>(
      Tag<Real>(), n,
      [&]<class D>(D, auto cols, Index left, Index width)
          LANEWISE_LAMBDA { blocks.template add_strip<D, cols>(left, width); },
      widest);
  blocks.run();
}

template void multiply_by_rows(const Product<float>&, Lookahead*);
template void multiply_by_rows(const Product<double>&, Lookahead*);
#if LANEWISE_HALF_VECTORS
template void multiply_by_rows(const Product<float, Float16>&, Lookahead*);
template void multiply_by_rows(const Product<float, BFloat16>&, Lookahead*);
#endif

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
