// A graph that runs on a GPU as one generated kernel, with a thread for each item.
#pragma once

#include "backends/cuda/codegen/emit.h"
#include "ir/operation.h"

namespace lanewise {

/// None unless the call's back end runs generated kernels.
std::optional<gpu::Limits> kernel_limits(const Call& call);

/// Any number of threads may run one at once. It is made by partition.h.
class Kernel final : public Graph {
 public:
  /// Their strides must fit the 4 KB of a launch's parameters.
  static constexpr int kMostOperands = 64, kMostBatchAxes = 4;

  using Graph::Graph;

  /// As `Executable::run`, on a batch that is not empty. It returns false, with nothing done, for
  /// sums that it cannot make: over a part of the batch, or in another precision.
  bool run(const Call& call, const Shape& items, std::span<const ConstView> inputs,
           std::span<const View> results, const Status& status) const;

  /// For dense operands, on NVIDIA's GPUs.
  [[nodiscard]] std::shared_ptr<const gpu::Source> dense_source() const;

 private:
  [[nodiscard]] std::shared_ptr<const gpu::Source> source_for(const gpu::KernelForm& form) const;
  void launch(const Call& call, std::span<const View> stacks, const std::vector<bool>& conjugated,
              std::int32_t* flags) const;

  mutable Memo<int, const Lowered> lowered_;
  mutable Memo<gpu::KernelForm, const gpu::Source> sources_;
};

/// A step whose region is a `Kernel`. Only a replay has one.
extern const Operation kernel_call;

}  // namespace lanewise
