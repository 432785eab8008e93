#include "kernel/kernel.h"

#include <bit>

#include "core/registry.h"

namespace lanewise {
namespace {

using gpu::Order;
using gpu::Spacing;

/// Of a kernel with sums. They fill an H100, and their number sets the order of the sums.
constexpr Index kMostSummingWarps = 4096;

Index count_of(const ConstView& stack) { return element_count(stack.batch_shape()); }

Order order_of(const ConstView& x) {
  const auto is_by_rows = [](const ConstView& y) {
    return (y.cols() == 1 || y.col_stride() == 1) && (y.rows() == 1 || y.row_stride() == y.cols());
  };
  return is_by_rows(x)                ? Order::by_rows
         : is_by_rows(x.transposed()) ? Order::by_columns
                                      : Order::strided;
}

Spacing spacing_of(const ConstView& x) {
  bool is_dense = order_of(x) != Order::strided;
  bool is_same = true;
  Index step = x.rows() * x.cols();
  for (int axis = x.rank() - 3; axis >= 0; step *= x.shape()[axis--]) {
    if (x.shape()[axis] == 1) continue;
    is_dense = is_dense && x.strides()[axis] == step;
    is_same = is_same && x.strides()[axis] == 0;
  }
  return is_dense ? Spacing::dense : is_same && count_of(x) > 1 ? Spacing::same : Spacing::strided;
}

}  // namespace

constinit const Operation kernel_call{.name = "kernel"};

std::optional<gpu::Limits> kernel_limits(const Call& call) {
  gpu::Limits limits;
  const bool has_kernels =
      call.device().kind != DeviceKind::cpu &&
      backend_for(call.device(), call.context()).run_any(gpu::LimitsTask{&limits}, call.context());
  return has_kernels ? std::optional(limits) : std::nullopt;
}

std::shared_ptr<const gpu::Source> Kernel::source_for(const gpu::KernelForm& form) const {
  return sources_.get(form, [&] {
    const auto lowered = lowered_.get(0, [&] {
      const std::vector layouts(arguments.size() + outputs.size(), OperandLayout::strided);
      const std::shared_ptr<const Graph> unowned(std::shared_ptr<void>(), this);
      return std::make_shared<const Lowered>(lower(unowned, {.layouts = layouts, .guards = true}));
    });
    return gpu::emit(*lowered, form);
  });
}

std::shared_ptr<const gpu::Source> Kernel::dense_source() const {
  gpu::KernelForm form;
  for (const Value& x : arguments | outputs) form.operands.push_back({x.dtype()});
  return source_for(form);
}

bool Kernel::run(const Call& call, const Shape& items, std::span<const ConstView> inputs,
                 std::span<const View> results, const Status& status) const {
  std::vector<View> stacks;
  stacks.reserve(inputs.size() + results.size() + 1);
  std::vector<bool> conjugated;
  for (const ConstView& x : inputs)
    stacks.push_back(writable(x)), conjugated.push_back(x.is_conjugated());
  stacks.insert(stacks.end(), results.begin(), results.end());
  if (status.info) stacks.push_back(status.info);
  merge_batch_axes(items, stacks);
  const Shape merged = stacks.back().batch_shape();

  for (int i = 0; i < outputs.size(); ++i) {
    if (count_of(results[i]) == element_count(items)) continue;
    if (count_of(results[i]) > 1 || info || merged.size() > kMostBatchAxes ||
        real_type(outputs[i].dtype()) != real)
      return false;
  }
  if (merged.size() <= kMostBatchAxes) return launch(call, stacks, conjugated, status.flags), true;
  Shape box = merged;
  for (int axis = 0; axis < merged.size() - kMostBatchAxes; ++axis) box[axis] = 1;
  Slab::cover(merged, box, [&](const Slab& slab) {
    std::vector<View> parts = stacks;
    for (View& x : parts) x = slab.of(x);
    merge_batch_axes(slab.shape(), parts);
    launch(call, parts, conjugated, status.flags);
  });
  return true;
}

/// The stacks have one batch shape.
void Kernel::launch(const Call& call, std::span<const View> stacks,
                    const std::vector<bool>& conjugated, std::int32_t* flags) const {
  const gpu::Limits limits = kernel_limits(call).value_or(gpu::Limits());
  const Shape items = stacks[0].batch_shape();
  const Index count = element_count(items);
  const Index in_block = gpu::kGeneratedBlock / limits.warp;
  Index warps = (count + limits.warp - 1) / limits.warp;

  gpu::KernelForm form{.warp = limits.warp, .goes_round = warps > limits.blocks * in_block};
  form.operands.reserve(stacks.size());
  for (const View& x : stacks) {
    const std::size_t i = form.operands.size();
    form.operands.push_back(
        {x.dtype(), order_of(x), spacing_of(x), i < conjugated.size() && conjugated[i]});
    if (form.operands[i].spacing == Spacing::strided) form.rank = items.size();
  }
  const auto source = source_for(form);

  const Index workspace_bytes = source->workspace_words * limits.warp * size_of(real);
  const Index bytes_each = workspace_bytes + source->sums * Index{sizeof(double)};
  warps = std::min({warps, limits.blocks * in_block, source->sums > 0 ? kMostSummingWarps : warps,
                    bytes_each > 0 ? std::max<Index>(limits.slab_bytes / bytes_each, 1) : warps});
  const auto temporary = [&](DType dtype, Index each) {
    return each > 0 ? call.temporary(dtype, {warps, each}) : Array();
  };
  const Array workspace = temporary(real, source->workspace_words * limits.warp);
  const Array partial_sums = temporary(DType::float64, source->sums);

  // These are the `Parameters` of codegen/stacks.cuh.
  const auto address = [](const void* pointer) {
    return static_cast<Index>(std::bit_cast<std::uintptr_t>(pointer));
  };
  std::vector<Index> parameters{count, warps, address(flags), address(workspace.data()),
                                address(partial_sums.data())};
  parameters.insert(parameters.end(), items.begin(), items.begin() + form.rank);
  for (const View& x : stacks) {
    parameters.insert(parameters.end(), {address(x.data()), x.row_stride(), x.col_stride()});
    parameters.insert(parameters.end(), x.strides().begin(), x.strides().begin() + form.rank);
  }
  const auto start = [&](std::string_view kernel, Index its_warps) {
    const gpu::LaunchTask task{call.device(), source.get(), kernel,
                               (its_warps + in_block - 1) / in_block, parameters};
    std::ignore = backend_for(call.device(), call.context()).run_any(task, call.context());
  };
  start(gpu::kItemsKernel, warps);
  if (source->sums > 0) start(gpu::kSumsKernel, source->sums);
}

}  // namespace lanewise
