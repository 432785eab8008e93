// Writes a lowered graph as CUDA C with no includes, in which each item has a thread.
#pragma once

#include "backends/cuda/codegen/tasks.h"
#include "lower/lower.h"

namespace lanewise::gpu {

/// Of a matrix's elements in memory.
enum class Order : std::uint8_t { by_rows, by_columns, strided };
/// Of the matrices of a batch. An output that is the `same` for all is their sum.
enum class Spacing : std::uint8_t { dense, same, strided };

struct OperandForm {
  DType dtype;  ///< in memory, which may be a half type for float32
  Order order = Order::by_rows;
  Spacing spacing = Spacing::dense;
  bool is_conjugated = false;

  friend auto operator<=>(const OperandForm&, const OperandForm&) = default;
};

/// All that a kernel is compiled for, beside its graph. No item's bits depend on it.
struct KernelForm {
  std::vector<OperandForm> operands = {};  ///< the arguments, the outputs, and perhaps `info`
  int rank = 1;                            ///< of the batch
  int warp = 32;
  /// Whether a warp may take more items once it has finished its first. It must if it has sums or a
  /// workspace, which would otherwise grow with the batch.
  bool goes_round = false;

  friend auto operator<=>(const KernelForm&, const KernelForm&) = default;
};

/// Whether a thread can run this step from the back end's own source. See steps.cuh.
bool is_thread_step(const Step& step);

/// The program guards, and calls only loops and such steps.
std::shared_ptr<const Source> emit(const Lowered& lowered, const KernelForm& form);

}  // namespace lanewise::gpu
