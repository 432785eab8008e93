// The back end for CUDA and for HIP. In ops/, a solver tries its family's on-chip kernel, and is
// otherwise put together from the blocked algorithms. A decomposition is a job for a team.
#pragma once

#include "backends/cuda/blocked.h"
#include "backends/table.h"

namespace lanewise::gpu {

class CudaBackend final : public KernelTable {
 public:
  explicit CudaBackend(const Tuning& tuning);

  /// Adds `kernel(queue, task)`.
  template <class Task, class Kernel>
  void add(Kernel kernel) {
    KernelTable::add<Task>([this, kernel](const Task& task, const Context& context) {
      Queue queue(operands_of(task).result().device(), context, tuning_);
      return kernel(queue, task);
    });
  }

  [[nodiscard]] const Tuning& tuning() const { return tuning_; }
  [[nodiscard]] DeviceKind device_kind() const override { return kDeviceKind; }
  [[nodiscard]] std::shared_ptr<void> allocate(std::size_t bytes, Device device,
                                               const Context& context) const override {
    return allocate_lasting(bytes, device, context);
  }
  [[nodiscard]] std::shared_ptr<void> allocate_temporary(std::size_t bytes, Device device,
                                                         const Context& context) const override {
    return allocate_on_stream(bytes, device, context);
  }

  void download(const void* from, void* to, std::size_t bytes, Device device,
                const Context& context) const override;

 private:
  Tuning tuning_;
};

inline Index matrix_bytes(const ConstView& stack) {
  return stack.rows() * stack.cols() * size_of(compute_type(stack.dtype()));
}

/// Runs a task on slabs of its batch, so that temporaries of `bytes_each` do not grow with it.
template <class Task, class Run>
void in_slabs(Queue& queue, const Task& task, Index bytes_each, Run run) {
  const Shape batch = operands_of(task).result().batch_shape();
  for_each_slab(batch, queue.slab_limit(bytes_each), [&](const Slab& slab) {
    queue.poll_interrupt();
    run(slab.of(task));
  });
}

}  // namespace lanewise::gpu
