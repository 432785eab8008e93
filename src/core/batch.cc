#include "core/batch.h"

namespace lanewise {
namespace {

template <class ForEach>
void merge(const Shape& batch, ForEach for_each) {
  const int rank = batch.size();

  Shape merged;
  Dims innermost;  // of the axes that went into each merged one
  for (int axis = 0; axis < rank; ++axis) {
    if (batch[axis] == 1) continue;
    bool continues = !merged.empty();
    for_each([&](const auto& operand) {
      continues = continues && batch_stride(operand, rank, static_cast<int>(innermost[-1])) ==
                                   batch[axis] * batch_stride(operand, rank, axis);
    });
    if (continues) {
      merged[-1] *= batch[axis];
      innermost[-1] = axis;
    } else {
      merged.push_back(batch[axis]);
      innermost.push_back(axis);
    }
  }
  if (merged.empty()) merged.push_back(1);

  for_each([&](auto& operand) {
    Strides strides;
    for (const Index axis : innermost) {
      strides.push_back(batch_stride(operand, rank, static_cast<int>(axis)));
    }
    if (strides.empty()) strides.push_back(0);
    operand = operand.restrided(merged.followed_by({operand.rows(), operand.cols()}),
                                strides.followed_by({operand.row_stride(), operand.col_stride()}));
  });
}

}  // namespace

bool plan_batch(const Operands& operands) {
  const View& result = operands.result();
  if (result.size() == 0) return false;
  if (result.rank() == 2) {  // a lone matrix, for which planning would cost more than its kernel
    operands.for_each([](auto& x) {
      x = x.restrided({1, x.rows(), x.cols()}, {0, x.row_stride(), x.col_stride()});
    });
    return true;
  }
  bool planned = true;
  operands.for_each([&](const auto& operand) {
    planned = planned && operand.rank() == 3 && operand.shape()[0] == result.shape()[0] &&
              (result.shape()[0] > 1 || operand.strides()[0] == 0);
  });
  if (planned) return true;

  merge(result.batch_shape(), [&](auto visit) { operands.for_each(visit); });
  return true;
}

void merge_batch_axes(const Shape& batch, std::span<View> stacks) {
  merge(batch, [&](auto visit) { std::ranges::for_each(stacks, visit); });
}

bool broadcast_into(Shape& shape, const Shape& other) {
  while (shape.size() < other.size()) shape.insert(0, 1);
  for (int axis = -other.size(); axis < 0; ++axis) {
    if (shape[axis] == 1) shape[axis] = other[axis];
    if (other[axis] != 1 && other[axis] != shape[axis]) return false;
  }
  return true;
}

bool broadcasts_to(const Shape& from, const Shape& to) {
  Shape both = to;
  return broadcast_into(both, from) && both == to;
}

ConstView distinct_matrices(const ConstView& stack) {
  Shape shape = stack.shape();
  for (int axis = 0; axis < stack.rank() - 2; ++axis) {
    if (stack.strides()[axis] == 0) shape[axis] = std::min<Index>(shape[axis], 1);
  }
  return stack.restrided(shape, stack.strides());
}

void for_each_slab(const Shape& batch, Index limit, FunctionRef<void(const Slab&)> visit) {
  if (element_count(batch) == 0) return;
  Shape box = batch;
  for (int axis = batch.size() - 1; axis >= 0; --axis) {
    box[axis] = std::clamp<Index>(limit, 1, batch[axis]);
    limit /= batch[axis];
  }
  Slab::cover(batch, box, visit);
}

void Slab::cover(const Shape& batch, const Shape& box, FunctionRef<void(const Slab&)> visit) {
  Slab slab(batch);
  for (int carry = 0; carry >= 0;) {
    for (int axis = 0; axis < batch.size(); ++axis) {
      slab.shape_[axis] = std::min(box[axis], batch[axis] - slab.start_[axis]);
    }
    visit(slab);
    for (carry = batch.size() - 1; carry >= 0; --carry) {
      slab.start_[carry] += box[carry];
      if (slab.start_[carry] < batch[carry]) break;
      slab.start_[carry] = 0;
    }
  }
}

}  // namespace lanewise
