// Fetches the next group of small products while this one is computed. The kernels go over a group
// in several passes, which the hardware's prefetchers cannot follow.
#pragma once

#include <utility>

#include "backends/cpu/chunk.h"
#include "backends/cpu/cutoffs.h"
#include "backends/cpu/gemm/product.h"
#include "backends/cpu/simd/cache.h"

namespace lanewise::cpu::LANEWISE_TARGET {

/// How many products are worth fetching from the chunk's first on, if each works on so many bytes.
/// Those beyond the chunk count too, since a thread most often takes the next chunk.
inline Index worth_fetching(const MatmulTask& task, const Chunk& chunk, Index bytes) {
  if (bytes < cutoffs::kLeastFetchedBytes || bytes > cutoffs::kMostFetchedBytes) return 0;
  if (element_count(task.c.batch_shape()) <= cutoffs::kCachedTaskBytes / bytes) return 0;
  return task.c.shape()[chunk.axis] - chunk.first;
}

/// Keeps pace with the arithmetic, which is counted in real multiply-adds.
class Lookahead {
 public:
  /// To be called at each step of an inner loop. An Intel core stalls on a burst of more misses
  /// than it can track, but goes on computing if they come a few at a time.
  struct Trickle {
    Index a, a_to_b, a_to_c;
    Index bytes_per_step, in_hand = 0;

    [[gnu::always_inline]] void operator()() {
      in_hand -= bytes_per_step;
      if (in_hand >= 0) return;
      prefetch<Cache::l1>(a);
      prefetch<Cache::l1>(a + a_to_b);
      prefetch<Cache::l1>(a + a_to_c);
      a += kCacheLine;
      in_hand += kCacheLine;
    }
  };

  /// Starts at product number `first` of a run that is shaped like the one being computed.
  template <class T>
  Lookahead(const Product<T>& run, Index first) {
    const Index parts = is_complex(dtype_of<T>) ? 4 : 1;
    const Index work = std::max<Index>(1, parts * run.c.rows * run.c.cols * run.a.cols);
    streams_ = {Stream::of(run.a.from(first), work), Stream::of(run.b.from(first), work),
                Stream::of(run.c.from(first), work)};
  }

  /// Fetches at once the share that goes with this much work.
  void advance(Index work) {
    for (Stream& stream : streams_) {
      stream.due += stream.share(work);
      stream.fetch_until(stream.due);
    }
  }

  /// Leaves that share to a loop, up to a line of each operand a step, and fetches any excess now.
  [[gnu::always_inline]] Trickle spread(Index work_per_step, Index steps) {
    Index fastest = 0;
    const auto hand_over = [&](Stream& stream) {
      const Index bytes_per_step = std::min(stream.share(work_per_step), kCacheLine);
      fastest = std::max(fastest, bytes_per_step);
      stream.due += stream.share(work_per_step * steps);
      stream.fetch_until(stream.due - bytes_per_step * steps);
      return std::exchange(stream.done, std::max(stream.done, stream.due));
    };
    auto& [of_a, of_b, of_c] = streams_;
    const Index a = hand_over(of_a);
    const Index b = hand_over(of_b);
    const Index c = hand_over(of_c);
    return {a, b - a, c - a, fastest};
  }

 private:
  struct Stream {
    static constexpr int kFractionBits = 24;
    Index due = 0, done = 0;  ///< addresses
    Index pace = 0;           ///< bytes a multiply-add, in fixed point

    template <class T>
    static Stream of(const Strided<T>& run, Index work) {
      const auto start = reinterpret_cast<Index>(run.data);
      return {start, start, (dense_bytes(run) << kFractionBits) / work};
    }
    [[nodiscard]] Index share(Index work) const { return ((work * pace) >> kFractionBits) + 1; }
    void fetch_until(Index end) {
      for (; done < end; done += kCacheLine) prefetch(done);
    }
  };

  std::array<Stream, 3> streams_;
};

}  // namespace lanewise::cpu::LANEWISE_TARGET
