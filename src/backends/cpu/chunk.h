// The piece of a task that one thread gives to a kernel.
#pragma once

#include <atomic>

#include "backends/cpu/strided.h"
#include "core/pool.h"
#include "lanewise/tasks.h"

namespace lanewise::cpu {

constexpr Index divide_up(Index count, Index size) { return (count + size - 1) / size; }
constexpr Index round_up(Index count, Index size) { return divide_up(count, size) * size; }

/// `count` consecutive matrices along one batch axis.
struct Chunk {
  int axis = 0;
  Index outer = 0;  ///< the row-major position along the other batch axes
  Index first = 0;
  Index count = 0;
  Team team = {};  ///< more than the current thread only for a batch too short to share out

  template <class Byte>
  [[nodiscard]] Index offset_in(const BasicView<Byte>& operand) const {
    Index offset = first * operand.strides()[axis];
    Index rest = outer;
    for (int other = operand.rank() - 3; rest != 0; --other) {
      if (other == axis) continue;
      offset += rest % operand.shape()[other] * operand.strides()[other];
      rest /= operand.shape()[other];
    }
    return offset;
  }

  [[nodiscard]] Chunk only(Index matrix) const { return {axis, outer, first + matrix, 1}; }

  /// The chunk's matrices of an operand, as a view with one batch axis.
  template <class Byte>
  [[nodiscard]] BasicView<Byte> view_of(const BasicView<Byte>& operand) const {
    return operand.restrided({count, operand.rows(), operand.cols()},
                             {operand.strides()[axis], operand.row_stride(), operand.col_stride()},
                             offset_in(operand));
  }

  /// The chunk's part of an operand whose elements are T.
  template <class T, class Byte>
  [[nodiscard]] auto of(const BasicView<Byte>& operand) const {
    using Element = std::conditional_t<std::is_const_v<Byte>, const T, T>;
    if (!operand) return Strided<Element>{};
    return Strided<Element>{static_cast<Element*>(operand.data()) + offset_in(operand),
                            operand.rows(),
                            operand.cols(),
                            operand.row_stride(),
                            operand.col_stride(),
                            operand.strides()[axis],
                            operand.is_conjugated()};
  }
};

/// A chunk's part of a task's `Status`.
class Reporter {
 public:
  Reporter(const Status& status, const Chunk& chunk)
      : info_(chunk.of<std::int32_t>(status.info)), flags_(status.flags) {}

  [[nodiscard]] bool wants_info() const { return static_cast<bool>(info_); }

  /// Records an `info` that is no failure, whatever its value.
  void note(Index matrix, std::int32_t info) const {
    if (info_) info_.data[matrix * info_.batch_stride] = info;
  }

  void note_successes(Index first, Index count) const {
    if (!info_) return;
    for (Index matrix = first; matrix < first + count; ++matrix) note(matrix, 0);
  }

  /// Records `info` and, unless it is 0, flags the failure and overwrites the result with NaN.
  template <class T>
  void report(Index matrix, std::int32_t info, const Strided<T>& results) const {
    note(matrix, info);
    if (info == 0) return;
    results.from(matrix).fill(not_a_number<T>());
    if (flags_ == nullptr) return;
    const std::int32_t reason = info < 0 ? Status::kBadPivots : Status::kFailed;
    const std::atomic_ref flags(*flags_);
    if ((flags.load(std::memory_order_relaxed) & reason) == 0) flags |= reason;
  }

 private:
  Strided<std::int32_t> info_;
  std::int32_t* flags_;
};

/// Whether a user's 1-based pivots are all row swaps of a matrix with this many rows.
inline bool valid_pivots(const Strided<const std::int32_t>& pivots, Index rows) {
  for (Index k = 0; k < pivots.rows; ++k) {
    if (pivots(k, 0) <= k || pivots(k, 0) > rows) return false;
  }
  return true;
}

}  // namespace lanewise::cpu
