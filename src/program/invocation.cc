#include "program/invocation.h"

#include "core/message.h"
#include "ir/primitives.h"
#include "lanewise/error.h"
#include "program/execute.h"

namespace lanewise {
namespace {

Shape joined(Shape batch, const Shape& item) {
  for (const Index length : item) batch.push_back(length);
  return batch;
}

/// An array of a port's items as a stack of matrices. Absent if the strides do not allow that.
template <class Byte>
BasicView<Byte> as_stack(const Port& port, const BasicView<Byte>& array) {
  const int rank = port.shape.size();
  if (rank == 0) return array.with_axis(-1).with_axis(-1);
  if (rank == 1) return array.with_axis(port.is_column ? -1 : -2);
  Index rows = 1;
  Index stride = array.row_stride();
  for (int axis = -2; axis >= -rank && array.size() > 0; --axis) {
    if (array.shape()[axis] == 1) continue;
    if (rows == 1) stride = array.strides()[axis];
    if (array.strides()[axis] != rows * stride) return {};
    rows *= array.shape()[axis];
  }
  return array.restrided(
      array.shape().without_last(rank).followed_by({Extents(port.shape).rows(), array.cols()}),
      array.strides().without_last(rank).followed_by({stride, array.col_stride()}));
}

std::string cause_of(const Function& function, std::int32_t info) {
  const std::int32_t number = (info + 1) / function.info_stride;
  if (number < 1 || number > std::ssize(function.hazards))
    return message("failed with info ", info);
  const Function::Hazard& hazard = function.hazards[number - 1];
  return message(hazard.cause(info - number * function.info_stride), ", in step ", number,
                 hazard.step.empty() ? "" : ", ", hazard.step, hazard.place.empty() ? "" : " at ",
                 hazard.place);
}

}  // namespace

Invocation::Invocation(const Program& program, std::span<const ConstView> operands)
    : program_(program), operands_(operands) {
  if (std::ssize(operands) != program.operand_count()) {
    throw ValueError(message(program.name(), ": it takes ", program.operand_count(),
                             " arguments, got ", operands.size()));
  }
  if (program.is_plain_call()) {
    signature_.emplace<Signature>(*program.operation(), operands, program.flags());
    check_flags(program.operation()->name, program.flags(), operands[0].dtype());
    return;
  }
  if (const Function* function = program.function()) {
    ports_ = function->ports.arguments;
    ports_.insert(ports_.end(), function->ports.results.begin(), function->ports.results.end());
  } else {
    find_ports_of_call();
  }
  for (int i = 0; i < std::ssize(operands); ++i) check_operand(i);
}

bool Invocation::is_blank(int operand) const {
  return program_.operand(operand).role == Program::Role::blank;
}

Shape Invocation::shape_of(int operand) const {
  return operands_[operand].shape().without_last(is_blank(operand) ? 1 : 0);
}

/// Saved results that are empty were not worth saving.
bool Invocation::is_given(int operand) const {
  const int result = program_.operand(operand).port - program_.argument_count();
  const bool is_saved =
      signature() != nullptr && result >= 0 && program_.operation()->results[result].saved;
  return operands_[operand] && !(is_saved && operands_[operand].size() == 0);
}

std::string Invocation::name_of(int operand) const {
  const Function* function = program_.function();
  if (function != nullptr && operand < std::ssize(function->argument_names)) {
    return function->argument_names[operand];
  }
  return message("operand ", operand);
}

void Invocation::find_ports_of_call() {
  const Operation& operation = *program_.operation();
  Each<Shape> shapes;
  Shapes given{};
  for (int i = 0; i < operation.inputs.size(); ++i) {
    if (operands_[i] || !operation.inputs[i].optional) given[i] = &(shapes[i] = shape_of(i));
  }
  const Signature& call = signature_.emplace<Signature>(operation, given, program_.flags());
  const DType dtype = operands_[0].dtype();
  if (!is_floating(dtype))
    throw TypeError(message(program_.name(), ": ", dtype, " has no derivative"));
  check_flags(operation.name, call.flags(), dtype);
  const auto add = [&](const Operand& operand, const Shape& whole) {
    const auto [rows, cols] = call.letters(operand);
    const int rank = std::min(whole.size(), int{rows != '.'} + int{cols != '.'});
    ports_.push_back(
        {operand.dtype(dtype, call.flags()), Shape(std::span(whole).last(rank)), cols == '.'});
  };
  ports_.reserve(operation.inputs.size() + operation.results.size());
  for (int i = 0; i < operation.inputs.size(); ++i) add(operation.inputs[i], shapes[i]);
  for (const Operand& result : operation.results) add(result, call.shape(result));
}

void Invocation::check_operand(int operand) {
  const auto [index, role] = program_.operand(operand);
  const ConstView& x = operands_[operand];
  if (!is_given(operand)) {
    if (role != Program::Role::primal || signature() != nullptr) return;
    throw ValueError(
        message(program_.name(), ": ", name_of(operand), " is needed, but was left out"));
  }
  const Port& port = ports_[index];
  const Shape shape = shape_of(operand);
  const Shape batch = shape.without_last(port.shape.size());
  const bool has_no_source = index < program_.argument_count() && !operands_[index];
  if (has_no_source || shape != joined(batch, port.shape) || (is_blank(operand) && x.size() != 0)) {
    throw ValueError(message(program_.name(), ": ", name_of(operand), " must have items of shape ",
                             port.shape, ", got shape ", x.shape()));
  }
  if (compute_type(x.dtype()) != compute_type(port.dtype)) {
    throw TypeError(message(program_.name(), ": ", name_of(operand), " must be ", port.dtype,
                            ", got ", x.dtype()));
  }
  const bool is_result = operand >= program_.operand_count() - program_.result_count();
  if (!is_floating(port.dtype) &&
      (role == Program::Role::seed || (is_result && !program_.levels().empty()))) {
    throw TypeError(message(program_.name(), ": ", port.dtype, " has no gradient"));
  }
  const Shape before = batch_;
  if (broadcast_into(batch_, batch)) return;
  throw ValueError(message(program_.name(), ": the batch axes must broadcast, but ",
                           name_of(operand), " has shape ", shape,
                           " and the arguments before it make a batch of ", before));
}

int Invocation::item_rank(int operand) const {
  if (!program_.is_plain_call()) {
    return ports_[program_.operand(operand).port].shape.size() + int{is_blank(operand)};
  }
  const auto [rows, cols] = signature()->letters(program_.operation()->inputs[operand]);
  return std::min(operands_[operand].rank(), int{rows != '.'} + int{cols != '.'});
}

SmallVector<ArrayType, 4> Invocation::results(bool return_info) const {
  SmallVector<ArrayType, 4> types;
  if (program_.is_plain_call()) {
    for (const Operand& result : program_.operation()->results) {
      if (result.saved && !program_.flags().save) break;
      types.push_back(
          {signature()->shape(result), result.dtype(operands_[0].dtype(), program_.flags())});
    }
  } else if (program_.levels().empty()) {
    for (const Port& port : program_.function()->ports.results) {
      types.push_back({joined(batch_, port.shape), port.dtype});
    }
  } else {
    for (int i = program_.operand_count() - program_.result_count(); i < std::ssize(operands_);
         ++i) {
      if (is_given(i)) types.push_back({shape_of(i), operands_[i].dtype()});
    }
  }
  if (return_info) {
    types.push_back({program_.is_plain_call() ? signature()->batch() : batch_, DType::int32});
  }
  return types;
}

std::vector<ConstView> Invocation::stacks(const Call* call, std::vector<Array>& copies) const {
  std::vector<ConstView> all(operands_.size());
  for (int i = 0; i < std::ssize(operands_); ++i) {
    if (!is_given(i)) continue;
    const Port& port = ports_[program_.operand(i).port];
    const ConstView& x = operands_[i];
    if (is_blank(i) || call == nullptr) {
      const Shape shape = shape_of(i);
      all[i] = as_stack(port, ConstView(nullptr, x.dtype(), shape, contiguous_strides(shape)));
      continue;
    }
    all[i] = as_stack(port, x);
    if (!all[i]) {
      const Array& dense = copies.emplace_back(call->temporary(x.dtype(), x.shape()));
      assign(*call, x, dense);
      all[i] = as_stack<const std::byte>(port, dense);
    }
    if (i < program_.argument_count()) all[i] = distinct_matrices(all[i]);
  }
  return all;
}

std::shared_ptr<const Executable> Invocation::derivative(std::span<const ConstView> stacks) const {
  bool kept = true;
  if (const Operation* operation = program_.operation()) {
    bool has_result = false;
    int saved = 0;
    int worth_saving = 0;
    for (int i = 0; i < operation->results.size(); ++i) {
      const int port = operation->inputs.size() + i;
      has_result = has_result || (operation->results[i].is_floating() && stacks[port]);
      if (!operation->results[i].saved || element_count(ports_[port].shape) == 0) continue;
      saved += stacks[port] ? 1 : 0;
      ++worth_saving;
    }
    if (saved != 0 && saved != worth_saving) {
      throw ValueError(message(program_.name(), ": it takes all the saved results, or none"));
    }
    kept = has_result && !is_half(operands_[0].dtype());  // whose results are rounded
  }
  auto executable = program_.executable_for(stacks, signature(), kept);
  for (int i = 0; i < program_.argument_count(); ++i) {
    if (!is_blank(i) || !executable->graph().reads(i)) continue;
    throw ValueError(message(program_.name(), ": ", name_of(i), " is needed, but is a blank"));
  }
  return executable;
}

void Invocation::check_derivative() const {
  std::vector<Array> none;
  if (!program_.levels().empty()) std::ignore = derivative(stacks(nullptr, none));
}

bool Invocation::run_backward_kernel(const Call& call, std::span<const ConstView> stacks,
                                     std::span<const View> gradients) const {
  const std::vector<Program::Level>& levels = program_.levels();
  if (signature() == nullptr || levels.size() > 1 || levels[0].mode != Mode::vjp) return false;
  const Operation& operation = *program_.operation();
  if (!operation.has_derivative()) return false;
  const auto for_each_item = [&](const ConstView& x) {
    return x ? x.broadcast_to(batch_.followed_by({x.rows(), x.cols()})) : x;
  };
  Pullback given;
  for (int i = 0; i < levels[0].operands; ++i) {
    if (!is_blank(i) && !operation.inputs[i].broadcasts) given.inputs[i] = stacks[i];
    given.gradients[i] = gradients[i];
  }
  for (int i = 0; i < levels[0].results; ++i) {
    const Operand& result = operation.results[i];
    const ConstView& x = stacks[levels[0].operands + i];
    if (!result.is_floating() || !is_half(call.dtype()))
      given.results[i] = result.saved ? x : for_each_item(x);
    given.cotangents[i] = for_each_item(stacks[levels[0].operands + levels[0].results + i]);
  }
  return pull_back_directly(call, *signature(), batch_, given);
}

void Invocation::run(std::span<const View> outputs, const View& info, const Context& context,
                     bool fresh) const {
  if (program_.is_plain_call()) {
    Each<View> all;
    std::ranges::copy(outputs.first(std::min<std::size_t>(outputs.size(), kEach)), all.begin());
    return execute(*signature(), operands_, all, info, context, fresh);
  }
  const std::string name = program_.name();
  const auto types = results(false);
  if (std::ssize(outputs) != types.size()) {
    throw ValueError(message(name, ": it has ", types.size(), " results, got ", outputs.size()));
  }
  if (outputs.empty()) return;
  const bool is_derivative = !program_.levels().empty();
  const ConstView& first = operands_[0];
  Call call(name.c_str(), context, "the first operand",
            is_blank(0) ? ConstView(nullptr, first.dtype(), {}, {}, outputs[0].device()) : first);
  for (int i = 0; i < std::ssize(operands_); ++i) {
    const ConstView& x = operands_[i];
    if (is_given(i) && !is_blank(i)) call.input(name_of(i).c_str(), x, x.dtype(), x.shape());
  }
  std::vector<Array> copies;
  const std::vector<ConstView> inputs = stacks(&call, copies);

  std::vector<View> targets(program_.result_count());
  std::vector<std::pair<Array, View>> staged;
  for (int i = 0, next = 0; i < program_.result_count(); ++i) {
    const int blank = program_.operand_count() - program_.result_count() + i;
    if (is_derivative && !is_given(blank)) continue;
    const Port& port =
        ports_[is_derivative ? program_.operand(blank).port : program_.argument_count() + i];
    View out = outputs[next];
    if (const auto& [shape, dtype] = types[next]; !fresh) {
      const bool fits = out && compute_type(out.dtype()) == compute_type(dtype);
      out = call.output(message("result ", next).c_str(), out, fits ? out.dtype() : dtype, shape);
    }
    targets[i] = as_stack(port, out);
    if (!targets[i]) {
      targets[i] = as_stack<std::byte>(
          port, staged.emplace_back(call.temporary(out.dtype(), out.shape()), out).first);
    }
    ++next;
  }

  const auto tasks = [&](const Status& status) {
    if (!is_derivative) {
      program_.function()->executable.run(call, batch_, inputs, targets, status);
    } else if (!run_backward_kernel(call, inputs, targets)) {
      derivative(inputs)->run(call, batch_, inputs, targets, status);
    }
    for (const auto& [dense, out] : staged) assign(call, dense, out);
  };
  if (!info && (is_derivative || !program_.function()->executable.graph().info)) {
    tasks({});  // so a GPU need not be waited for
    return call.finish();
  }
  if (is_derivative) throw ValueError(message(name, ": a derivative has no info"));
  call.finish_checked(
      batch_, info,
      [&](std::int32_t found, const std::vector<Index>&) {
        return cause_of(*program_.function(), found);
      },
      tasks, "item");
}

}  // namespace lanewise
