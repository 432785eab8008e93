// Cuts a task into chunks, shares them among threads, and widens half-precision operands.
#pragma once

#include "backends/cpu/simd/target.h"
#include "backends/table.h"
#include "core/threads.h"

namespace lanewise::cpu::LANEWISE_TARGET {

inline Team team_of(const Context& context) {
  return {thread_count(context), &context.interrupted};
}

inline bool fits_lanes(const ConstView& stack) {
  return std::max(stack.rows(), stack.cols()) <= cutoffs::kLanes;
}

inline double area(const ConstView& stack) { return double(stack.rows()) * double(stack.cols()); }
/// For the kernels that reflect the rows or columns of each of `count` matrices.
inline bool suits_lanes(Index rows, Index cols, Index count) {
  constexpr Index kEnough = 8;
  const auto [shorter, longer] = std::minmax(rows, cols);
  return longer <= cutoffs::kLanes || (count >= kEnough && shorter <= cutoffs::kLanes &&
                                       longer <= cutoffs::kLongLaneEntries / shorter);
}

/// The multiply-adds of a b, which are also those of substituting b through the factors of a.
inline double product_work(const ConstView& a, const ConstView& b) {
  return area(a) * static_cast<double>(b.cols());
}
/// The multiply-adds of an LU of a.
inline double lu_work(const ConstView& a) {
  return area(a) * static_cast<double>(std::min(a.rows(), a.cols())) / 3;
}

/// What one matrix costs a kernel.
struct Cost {
  DType dtype = DType::float32;
  double multiply_adds = 0;
  double elements = 0;  ///< read and written
  bool in_lanes = false;
  bool divisible = false;  ///< the kernel can put a team to work on one matrix
  /// An operand that the kernel prepares only once for a chunk whose matrices all share it.
  const ConstView* shared = nullptr;
  /// The tiles that a lane kernel would rather take at once.
  int tiles = 1;
};

/// Of a kernel from `a` to `result` that uses lanes if both fit, and a team on a large matrix.
Cost solver_cost(const ConstView& a, const ConstView& result, double multiply_adds);

class Schedule {
 public:
  Schedule(const View& result, const Cost& cost, const Context& context);

  [[nodiscard]] Index size() const { return outer_count_ * chunks_per_run_; }
  [[nodiscard]] Chunk operator[](Index item) const;
  /// Shares the chunks among threads.
  void for_each(FunctionRef<void(const Chunk&)> visit) const;

 private:
  int axis_;
  bool axis_is_last_;
  Index run_length_, outer_count_, chunk_length_, chunks_per_run_;
  Team across_, within_;
};

/// Computes one chunk. No operand is float16 or bfloat16.
template <class Task>
using Kernel = std::type_identity_t<void (*)(const Task&, const Chunk&)>;

/// Narrows the operands to the chunk, with float32 stand-ins for those of a half type, calls
/// `compute`, and rounds the results into the originals.
void with_widened(const Operands& operands, const Chunk& chunk, FunctionRef<void()> compute);

template <class Task>
void run_chunk(Kernel<Task> kernel, const Task& task, const Chunk& chunk) {
  bool any_half = false;
  operands_of(task).for_each([&](const auto& operand) { any_half |= is_half(operand.dtype()); });
  if (!any_half) return kernel(task, chunk);
  Task part = task;
  with_widened(part, chunk, [&] { kernel(part, {.count = chunk.count, .team = chunk.team}); });
}

/// Runs a whole task.
template <class Task>
void run_chunks(Kernel<Task> kernel, const Task& task, const Cost& cost, const Context& context) {
  const Schedule schedule(operands_of(task).result(), cost, context);
  schedule.for_each([&](const Chunk& chunk) { run_chunk(kernel, task, chunk); });
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
