// The batch plan: broadcasts a task's operands against each other, merges their batch axes, and
// cuts large batches into slabs.
#pragma once

#include <tuple>

#include "core/function_ref.h"
#include "lanewise/backend.h"

namespace lanewise {

/// Calls `visit` on each operand of a task that is present.
template <class Task, class Visit>
void for_each_operand(Task& task, Visit visit) {
  std::apply([&](auto&... operand) { ((operand ? visit(operand) : void()), ...); },
             task.operands());
}

/// Those operands, for code that is compiled once for all tasks.
class Operands {
 public:
  template <class Task, class = decltype(Task::kName)>
  Operands(Task& task) {  // NOLINT(*-explicit-*, *-member-init)
    static_assert(std::tuple_size_v<decltype(task.operands())> <= kCapacity);
    for_each_operand(task, [this](auto& operand) { this->add(operand); });
  }

  /// The first, whose batch is the task's.
  [[nodiscard]] const View& result() const { return *outputs_[0]; }

  /// Calls `visit` on each `View&`, then on each `ConstView&`.
  template <class Visit>
  void for_each(Visit visit) const {
    for (int i = 0; i < output_count_; ++i) visit(*outputs_[i]);
    for (int i = 0; i < input_count_; ++i) visit(*inputs_[i]);
  }

 private:
  static constexpr int kCapacity = 8;

  void add(View& output) { outputs_[output_count_++] = &output; }
  void add(ConstView& input) { inputs_[input_count_++] = &input; }

  std::array<View*, kCapacity> outputs_{};
  std::array<ConstView*, kCapacity> inputs_;
  int output_count_ = 0, input_count_ = 0;
};

/// The operands of a task that is only to be read.
template <class Task>
Operands operands_of(const Task& task) {
  return const_cast<Task&>(task);  // NOLINT(*-const-cast): `Task::operands` is not const
}

/// The stride of a stack of matrices along one axis of a batch, of `rank`, that it broadcasts to.
template <class Byte>
Index batch_stride(const BasicView<Byte>& stack, int rank, int axis) {
  const int own = axis - rank + stack.rank() - 2;
  return own < 0 || stack.shape()[own] == 1 ? 0 : stack.strides()[own];
}

/// Brings a task into the form that tasks.h promises. False means that there is nothing to compute.
bool plan_batch(const Operands& operands);

/// What `plan_batch` does to the axes, for any number of stacks that broadcast to a batch.
void merge_batch_axes(const Shape& batch, std::span<View> stacks);

/// cᵀ = bᵀ aᵀ.
inline MatmulTask transposed(const MatmulTask& task) {
  return {task.b.transposed(), task.a.transposed(), task.add.transposed(), task.c.transposed(),
          task.alpha};
}

template <class Byte>
BasicView<Byte> real_parts(const BasicView<Byte>& z) {
  Strides strides;
  for (const Index stride : z.strides())
    strides.push_back((is_complex(z.dtype()) ? 2 : 1) * stride);
  return {z.data(), real_type(z.dtype()), z.shape(), strides, z.device()};
}

/// Of complex matrices as they are stored.
template <class Byte>
BasicView<Byte> imaginary_parts(const BasicView<Byte>& z) {
  const BasicView<Byte> re = real_parts(z);
  return re.restrided(re.shape(), re.strides(), 1);
}

/// For what is only read, but kept among outputs; or for an output that was kept among inputs.
inline View writable(const ConstView& x) {
  return {const_cast<void*>(x.data()), x.dtype(), x.shape(), x.strides(), x.device()};  // NOLINT
}

/// Widens `shape` as NumPy broadcasts it against `other`. False means that they do not fit.
bool broadcast_into(Shape& shape, const Shape& other);
bool broadcasts_to(const Shape& from, const Shape& to);

/// The stack with each batch axis of stride zero cut to length 1: every matrix that it holds, once.
ConstView distinct_matrices(const ConstView& stack);

/// A box of batch indices.
class Slab {
 public:
  explicit Slab(const Shape& batch) : batch_(batch), start_(batch), shape_(batch) {
    for (int axis = 0; axis < batch.size(); ++axis) start_[axis] = 0;
  }

  [[nodiscard]] const Dims& start() const { return start_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }

  /// The part of a stack of matrices that lies in the box. Axes of length 1, in the stack or in
  /// the batch that was cut up, stay whole. An absent stack stays absent.
  template <class Byte>
  [[nodiscard]] BasicView<Byte> of(BasicView<Byte> stack) const {
    for (int axis = -std::min(batch_.size(), stack.rank() - 2); axis < 0; ++axis) {
      if (batch_[axis] != 1 && stack.shape()[axis - 2] != 1) {
        stack = stack.sliced(axis - 2, start_[axis], shape_[axis]);
      }
    }
    return stack;
  }

  /// The same of each operand of a task.
  template <class Task, class = decltype(Task::kName)>
  [[nodiscard]] Task of(Task task) const {
    for_each_operand(task, [this](auto& operand) { operand = this->of(operand); });
    return task;
  }

  /// Covers a batch that is not empty, in row-major order, with boxes no larger than `box`.
  static void cover(const Shape& batch, const Shape& box, FunctionRef<void(const Slab&)> visit);

 private:
  Shape batch_;
  Dims start_;
  Shape shape_;
};

/// Covers any batch, in row-major order, with boxes of at most `max(limit, 1)` indices.
void for_each_slab(const Shape& batch, Index limit, FunctionRef<void(const Slab&)> visit);

}  // namespace lanewise
