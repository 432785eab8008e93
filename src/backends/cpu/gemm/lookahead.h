// Fetches the next group of small products while this one is computed. The kernels go over a group
// in several passes, which the hardware's prefetchers cannot follow.
#pragma once

#include "backends/cpu/gemm/product.h"
#include "backends/cpu/simd/cache.h"

namespace lanewise::cpu::LANEWISE_TARGET {

/// The bytes in one product below which fetching measures slower than not.
inline constexpr Index kLeastToFetch = 3 << 10;

class Lookahead {
 public:
  /// `next` has the same shapes as the group being computed.
  template <class T>
  explicit Lookahead(const Product<T>& next)
      : streams_{Stream::of(next.a, next), Stream::of(next.b, next), Stream::of(next.c, next)} {}

  /// To be called as each few rows of c are begun.
  void advance(Index rows) {
    for (Stream& stream : streams_) {
      stream.due = std::min(stream.due + rows * stream.bytes_per_row, stream.bytes);
      for (; stream.done < stream.due; stream.done += kCacheLine)
        prefetch(stream.base + stream.done);
    }
  }

 private:
  struct Stream {
    Index base = 0, bytes = 0, bytes_per_row = 0, due = 0, done = 0;

    template <class Element, class T>
    static Stream of(const Strided<Element>& run, const Product<T>& next) {
      const Index each = dense_bytes(run);
      return {reinterpret_cast<Index>(run.data), each * next.count, each / next.c.rows + 1};
    }
  };

  std::array<Stream, 3> streams_;
};

}  // namespace lanewise::cpu::LANEWISE_TARGET
