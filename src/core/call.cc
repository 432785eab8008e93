#include "core/call.h"

#include <algorithm>
#include <cmath>

#include "core/message.h"
#include "core/overlap.h"
#include "core/registry.h"
#include "core/stack.h"
#include "lanewise/error.h"

namespace lanewise {
namespace {

void check_well_formed(const char* function, const char* name, const ConstView& view) {
  if (view.strides().size() != view.rank()) {
    throw ValueError(message(function, ": ", name, " has shape ", view.shape(), " but strides ",
                             view.strides()));
  }
  if (view.size() == 0) return;
  if (view.data() == nullptr) throw ValueError(message(function, ": ", name, " is a null pointer"));
  const auto alignment = static_cast<std::uintptr_t>(size_of(real_type(view.dtype())));
  if ((reinterpret_cast<std::uintptr_t>(view.data()) & (alignment - 1)) != 0) {
    throw ValueError(message(function, ": ", name, " is not aligned to ", alignment, " bytes"));
  }
}

/// One value per matrix, as the stack of 1 x 1 matrices that tasks take.
View scalars_as_matrices(const View& scalars) { return scalars.with_axis(-1).with_axis(-1); }

/// The row-major position `flat` as an index into `shape`.
std::vector<Index> unravel(Index flat, const Shape& shape) {
  std::vector<Index> index(static_cast<std::size_t>(shape.size()));
  for (int axis = shape.size() - 1; axis >= 0; flat /= shape[axis--])
    index[axis] = flat % shape[axis];
  return index;
}

LinAlgError describe(const char* function, const char* subject, Call::Cause cause,
                     const Shape& batch, std::vector<std::int32_t> info) {
  const auto failed = [](std::int32_t position) { return position != 0; };
  const auto first = std::find_if(info.begin(), info.end(), failed);
  LinAlgError::Report report;
  report.batch_shape.assign(batch.begin(), batch.end());
  report.failures = std::count_if(first, info.end(), failed);
  if (first != info.end()) {  // not so only if another thread changed the input meanwhile
    report.index = unravel(first - info.begin(), batch);
    report.position = *first;
  }

  std::string text = message(function, ": the ", subject);
  if (!batch.empty()) text += message(" at batch index ", Dims(report.index));
  text += message(" ", cause(report.position, report.index), " (", report.failures, " of ",
                  info.size(), " failed)");
  report.info = std::move(info);
  return {text, std::move(report)};
}

}  // namespace

Call::Call(const char* function, const Context& context, const char* name, const ConstView& like)
    : function_(function),
      first_(name),
      context_(context),
      dtype_(like.dtype()),
      device_(like.device()),
      backend_(backend_for(device_, context)) {
  if (context.threads < 0) {
    throw ValueError(message(function, ": threads must not be negative, got ", context.threads));
  }
}

void Call::operand(const char* name, const ConstView& view, bool is_integer) {
  if (!view) return;
  check_well_formed(function_, name, view);
  if (view.device() != device_) {
    throw ValueError(message(function_, ": ", first_, " is on ", device_, " but ", name, " is on ",
                             view.device()));
  }
  if (is_integer && view.dtype() != DType::int32) {
    throw TypeError(message(function_, ": ", name, " must be int32, got ", view.dtype()));
  }
  if (!is_integer && view.dtype() != dtype_) {
    throw TypeError(
        message(function_, ": ", first_, " is ", dtype_, " but ", name, " is ", view.dtype()));
  }
  remember(view);
}

void Call::run_planned(const AnyTask& task) const {
  if (backend_.run_any(task, context_)) return;
  throw BackendError(
      message(function_, ": back end \"", backend_.name(), "\" has no ", task.name(), " kernel"));
}

void Call::remember(const ConstView& input) {
  if (input_count_ == inputs_.size()) return more_inputs_.push_back(&input);
  inputs_[input_count_++] = &input;
}

void Call::check(const char* name, const ConstView& view, DType dtype, const Shape& shape) const {
  if (!view || view.shape() != shape) {
    throw ValueError(message(function_, ": ", name, " must have shape ", shape, ", got ",
                             view ? to_string(view.shape()) : "none"));
  }
  if (view.dtype() != dtype) {
    throw TypeError(message(function_, ": ", name, " must be ", dtype, ", got ", view.dtype()));
  }
  if (view.device() != device_) {
    throw ValueError(
        message(function_, ": ", name, " must be on ", device_, ", got ", view.device()));
  }
  check_well_formed(function_, name, view);
}

void Call::input(const char* name, const ConstView& view, DType dtype, const Shape& shape) {
  check(name, view, dtype, shape);
  remember(view);
}

View Call::output(const char* name, const View& out, DType dtype, const Shape& shape,
                  const ConstView* in_place) {
  const ConstView written = out;
  check(name, written, dtype, shape);
  if (overlaps_itself(written)) {
    throw ValueError(message(function_, ": ", name, " has elements that share memory: shape ",
                             shape, ", strides ", out.strides()));
  }
  const auto clashes = [&](const ConstView* input) {
    return input != nullptr && may_overlap(*input, written) &&
           !(input == in_place && same_elements(*input, written));
  };
  if (std::ranges::none_of(inputs_, clashes) && std::ranges::none_of(more_inputs_, clashes))
    return out;
  staged_.push_back({temporary(dtype, shape), out});
  return staged_.back().temporary;
}

Array Call::temporary(DType dtype, const Shape& shape) const {
  const auto allocate = [this](std::size_t bytes, Device device) {
    return context_.allocate ? context_.allocate(bytes, device)
                             : backend_.allocate_temporary(bytes, device, context_);
  };
  return {dtype, shape, device_, {.allocate = allocate}};
}

Index Call::slab_limit(Index bytes_each) const {
  // A slab should stay in a CPU's caches, and fill a GPU.
  const Index budget = device_.kind == DeviceKind::cpu ? Index{4} << 20 : Index{128} << 20;
  return std::max<Index>(1, budget / std::max<Index>(bytes_each, 1));
}

Array Call::downloaded(const Array& dense) const {
  Array host(dense.dtype(), dense.shape());
  backend_.download(dense.data(), host.data(),
                    static_cast<std::size_t>(host.size() * size_of(host.dtype())), device_,
                    context_);
  return host;
}

std::optional<std::array<Index, 2>> Call::find_nan(ConstView stack, const std::vector<Index>& index,
                                                   Index order) const {
  for (int axis = -3, last = static_cast<int>(index.size()) + 2; axis >= -stack.rank(); --axis) {
    if (stack.shape()[axis] > 1 && last + axis >= 0)
      stack = stack.sliced(axis, index[last + axis], 1);
  }
  stack = stack.restrided({order, order}, {stack.row_stride(), stack.col_stride()});
  const Array dense = temporary(dtype_, stack.shape());
  run(CopyTask{stack, dense});
  const Array host = downloaded(dense);
  std::optional<std::array<Index, 2>> found;
  with_compute_type(dtype_, [&]<class T>(T) {
    for (Index i = 0; i < order && !found; ++i) {
      for (Index j = 0; j <= i && !found; ++j) {
        const T entry = read_element<T>(host, i * order + j);
        if (std::isnan(std::real(entry)) || (j < i && std::isnan(std::imag(entry)))) found = {i, j};
      }
    }
  });
  return found;
}

void Call::finish() {
  for (const auto& [temporary, out] : staged_) {
    run(CopyTask{.from = at_least_matrix<std::byte>(temporary), .to = at_least_matrix(out)});
  }
  staged_.clear();
}

std::int32_t Call::run_flagged(const View& info, FunctionRef<void(const Status&)> tasks) const {
  std::int32_t flags = 0;
  if (device_.kind == DeviceKind::cpu) {
    tasks({info, &flags});
    return flags;
  }
  const Array word = temporary(DType::int32, {1, 1});
  run(CopyTask{.to = word});
  tasks({info, word.data_as<std::int32_t>()});
  backend_.download(word.data(), &flags, sizeof flags, device_, context_);
  return flags;
}

void Call::finish_checked(const Shape& batch, const View& info, Cause cause,
                          FunctionRef<void(const Status&)> tasks, const char* subject) {
  const View positions =
      info ? scalars_as_matrices(output("info", info, DType::int32, batch)) : info;
  const bool unchecked = context_.silent || (info && device_.kind != DeviceKind::cpu);
  if (unchecked) tasks({positions});
  const std::int32_t flags = unchecked ? 0 : run_flagged(positions, tasks);
  if ((flags & Status::kBadPivots) != 0) {
    throw ValueError(message(function_,
                             ": pivots must be LAPACK's 1-based row swaps, with i + 1 <= pivots[i] "
                             "<= the number of rows; add 1 to SciPy's and JAX's 0-based ones"));
  }
  if (flags == 0 || info) return finish();
  const Array all = temporary(DType::int32, batch);
  tasks({scalars_as_matrices(all)});
  finish();
  std::vector<std::int32_t> host(static_cast<std::size_t>(all.size()));
  backend_.download(all.data(), host.data(), host.size() * sizeof(std::int32_t), device_, context_);
  throw describe(function_, subject, cause, batch, std::move(host));
}

}  // namespace lanewise
