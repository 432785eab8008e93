#include "program/execute.h"

#include "core/message.h"
#include "lanewise/error.h"
#include "program/replay.h"

namespace lanewise {

std::string not_positive_definite(std::int32_t info) {
  return message("is not positive definite: leading minor ", info, " is not");
}

void execute(const Signature& signature, std::span<const ConstView> inputs,
             std::span<const View> results, const View& info, const Context& context, bool fresh) {
  const Operation& operation = signature.operation();
  Call call(operation.name, context, operation.inputs[0].name, inputs[0]);
  check_inputs(call, signature, inputs);
  Job job(signature.flags());
  const ConstView* in_place = nullptr;
  for (int i = 0; i < operation.inputs.size(); ++i) {
    job.inputs[i] = inputs[i];
    signature.make_stack(operation.inputs[i], job.inputs[i]);
    if (operation.inputs[i].broadcasts) in_place = &inputs[i];
  }
  for (int i = 0; i < operation.results.size(); ++i) {
    const Operand& result = operation.results[i];
    if (result.saved ? !job.flags.save : result.optional && !results[i]) continue;
    const bool is_idle = result.saved && element_count(signature.shape(result)) == 0;
    if (is_idle && operation.results[i - 1].saved) continue;
    job.results[i] = results[i];
    if (!fresh || result.saved) {
      const char* name = i == 0 && operation.results.floating() <= 1 ? "out" : result.name;
      job.results[i] = call.output(name, results[i], result.dtype(call.dtype(), job.flags),
                                   signature.shape(result), in_place);
    }
    if (is_idle) job.results[i] = {};
    signature.make_stack(result, job.results[i]);
  }

  const auto tasks = [&](const Status& status) {
    job.status = status;
    if (status.info && job.inputs[0].size() == 0) call.run(CopyTask{.to = status.info});
    run_job(call, operation, job);
  };
  const Call::Failure failure =
      operation.failure != nullptr && results[0] ? operation.failure(job.flags) : nullptr;
  if (failure != nullptr || info) {
    const auto cause = [&](std::int32_t position, const std::vector<Index>& index) {
      if (failure != not_positive_definite) return failure(position);
      const bool upper = job.flags.triangle == Triangle::upper;
      const auto nan =
          call.find_nan(upper ? job.inputs[0].transposed() : job.inputs[0], index, position);
      if (!nan) return failure(position);
      const auto [row, col] = *nan;
      return message("is not positive definite: entry ", upper ? Shape{col, row} : Shape{row, col},
                     " is NaN");
    };
    call.finish_checked(signature.batch(), info, cause, tasks);
  } else {  // so a GPU need not be waited for
    tasks({});
    call.finish();
  }
}

void check_inputs(Call& call, const Signature& signature, std::span<const ConstView> inputs) {
  if (!is_floating(call.dtype())) {
    throw TypeError(message(call.function(), ": ", call.first(),
                            " must be real or complex floating point, got ", call.dtype()));
  }
  const OperandList& declared = signature.operation().inputs;
  for (int i = 0; i < declared.size(); ++i) {
    const ConstView& x = inputs[i];
    if (x && declared[i].type == Type::real) {
      call.input(declared[i].name, x, real_type(call.dtype()), x.shape());
    } else {
      call.operand(declared[i].name, x, declared[i].type == Type::int32);
    }
  }
  check_flags(call.function(), signature.flags(), call.dtype());
}

Each<Shape> infer(const Operation& operation, const Shapes& inputs, const Settings& settings) {
  const Signature signature(operation, inputs, settings.flags);
  Each<Shape> shapes;
  for (int i = 0; i < operation.results.size(); ++i) {
    shapes[i] = signature.shape(operation.results[i]);
  }
  return shapes;
}

Each<Array> evaluate(const Operation& operation, const Each<ConstView>& inputs,
                     const Settings& settings, const Context& context, Each<View> given) {
  const Signature signature(operation, inputs, settings.flags);
  Each<Array> results;
  for (int i = 0; i < operation.results.size() && !operation.results[i].saved; ++i) {
    const Operand& result = operation.results[i];
    results[i] = {result.dtype(inputs[0].dtype(), settings.flags), signature.shape(result),
                  inputs[0].device(), context};
    given[i] = results[i];
  }
  execute(signature, inputs, given, settings.info, context, true);
  return results;
}

}  // namespace lanewise
