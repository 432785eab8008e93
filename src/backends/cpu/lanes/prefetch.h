// A tile is read and written a little of each matrix at a time, which the hardware's prefetchers
// cannot follow. So the matrices to come are fetched by hand: all at once as a tile is moved, or a
// part at each step of a long computation, which would otherwise leave the bus idle.
#pragma once

#include "backends/cpu/lanes/group.h"
#include "backends/cpu/simd/cache.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

/// Fetches as many bytes as a tile at `first` has, from far enough on to hide the memory's latency.
HWY_INLINE void prefetch_beyond(const void* first, Index bytes) {
  const Index start = reinterpret_cast<Index>(first) + std::max(bytes, cutoffs::kPrefetchDistance);
  for (Index done = 0; done < bytes; done += kCacheLine) prefetch(start + done);
}

template <class T>
HWY_INLINE void prefetch_beyond(const Strided<T>& run, Group group) {
  const Index bytes = dense_bytes(run);
  if (bytes >= cutoffs::kPrefetchedMatrixBytes) return;
  prefetch_beyond(run.from(group.first).data, bytes * group.count);
}

/// Fetches the next group's input and this group's output, a part at each of `steps` steps.
class Prefetcher {
 public:
  template <class T, class Output = T>
  HWY_INLINE Prefetcher(const Strided<const T>& input, const Strided<Output>& output, Index steps)
      : lines_(divide_up(std::max(dense_bytes(input), dense_bytes(output)) * kLanes<T>,
                         steps * kCacheLine)),
        input_(Stream::of(input, steps * lines_)),
        output_(output ? Stream::of(output, steps * lines_) : input_) {}

  HWY_INLINE void aim(Group group) {
    input_.aim(group.first + group.count);
    output_.aim(group.first);
  }

  HWY_INLINE void step() {
    Index input = input_.next;
    Index output = output_.next;
    for (Index line = lines_; line > 0; --line, input += input_.pace, output += output_.pace) {
      prefetch(input);
      prefetch(output);
    }
    input_.next = input;
    output_.next = output;
  }

 private:
  struct Stream {
    Index base = 0, matrix_bytes = 0, pace = 0, next = 0;

    template <class T>
    HWY_INLINE static Stream of(const Strided<T>& run, Index fetches) {
      const Index bytes = dense_bytes(run);
      return {reinterpret_cast<Index>(run.data), bytes,
              bytes == 0 ? 0 : divide_up(bytes * kLanes<std::remove_const_t<T>>, fetches)};
    }
    HWY_INLINE void aim(Index matrix) { next = base + matrix * matrix_bytes; }
  };

  Index lines_;  ///< of each stream, at each step
  Stream input_, output_;
};

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
