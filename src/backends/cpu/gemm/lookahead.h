// Fetches the products to come while this one is computed. The kernels go over a product in several
// passes, which the hardware's prefetchers cannot follow.
#pragma once

#include "backends/cpu/chunk.h"
#include "backends/cpu/cutoffs.h"
#include "backends/cpu/gemm/product.h"
#include "backends/cpu/simd/cache.h"

namespace lanewise::cpu::LANEWISE_TARGET {

/// How many products are worth fetching from the chunk's first on, if each works on so many bytes.
/// Those beyond the chunk count too, since a thread most often takes the next chunk.
inline Index worth_fetching(const View& result, const Chunk& chunk, Index bytes) {
  if (bytes < cutoffs::kLeastFetchedBytes || bytes > cutoffs::kMostFetchedBytes) return 0;
  if (element_count(result.batch_shape()) <= cutoffs::kCachedTaskBytes / bytes) return 0;
  return result.shape()[chunk.axis] - chunk.first;
}

/// A loop fetches from `address` at each step, and moves it on. An Intel core stalls on a burst of
/// more misses than it can track, but goes on computing if they come a line at a time.
struct Trickle {
  Index address, pace;
  Trickle* next;  ///< for the loop after
};

/// Keeps pace with the arithmetic, which is counted in real multiply-adds. The three operands take
/// turns, so that a loop has only one to fetch.
class Lookahead {
 public:
  /// Starts at product number `first` of a run that is shaped like the one being computed.
  template <class T>
  Lookahead(const Product<T>& run, Index first) {
    const Index parts = is_complex(dtype_of<T>) ? 4 : 1;
    const Index work = std::max<Index>(1, parts * run.c.rows * run.c.cols * run.a.cols);
    streams_ = {Stream::of(run.a.from(first), work), Stream::of(run.b.from(first), work),
                Stream::of(run.c.from(first), work)};
  }

  Lookahead(const Lookahead&) = delete;
  Lookahead& operator=(const Lookahead&) = delete;
  ~Lookahead() = default;

  /// Leaves what goes with so much work to loops that have so many steps for each operand, up to a
  /// line a step. It fetches any excess now.
  [[gnu::always_inline]] Trickle* spread(Index work, Index steps) {
    const Index per_step = steps == 0 ? 0 : (Index{1} << kFractionBits) / steps;
    for (std::size_t i = 0; i < kOperands; ++i) {
      Stream& stream = streams_[i];
      Index from = stream.due;
      stream.due += (work * stream.rate) >> kFractionBits;
      for (; stream.due - from > steps * kCacheLine; from += kCacheLine) prefetch(from);
      trickles_[i] = {from, (((stream.due - from) * per_step) >> kFractionBits) + 1,
                      &trickles_[(i + 1) % kOperands]};
    }
    return trickles_.data();
  }

  static constexpr std::size_t kOperands = 3;

 private:
  static constexpr int kFractionBits = 24;

  struct Stream {
    Index due = 0;   ///< an address
    Index rate = 0;  ///< bytes a multiply-add, in fixed point

    template <class T>
    static Stream of(const Strided<T>& run, Index work) {
      return {reinterpret_cast<Index>(run.data),
              divide_up(dense_bytes(run) << kFractionBits, work)};
    }
  };

  std::array<Stream, kOperands> streams_;
  std::array<Trickle, kOperands> trickles_{};
};

}  // namespace lanewise::cpu::LANEWISE_TARGET
