#include "fuse/routine.h"
#include "program/transcribe.h"

namespace lanewise {
namespace {

/// With an optional operand, `run` only replays the body.
bool is_composed(const Step& step) {
  const Operation& operation = *step.operation;
  const bool has_optional = operation.inputs[1].optional && step.inputs[1];  // a pencil
  return operation.body != nullptr && (operation.run == nullptr || has_optional);
}

Values written_out(Program& program, const Step& step, const Values& inputs) {
  if (!is_composed(step)) return repeat(program, step, inputs);
  Flags flags = step.flags;
  flags.info_offset = 0;
  const Body body(*step.operation, inputs, flags);
  ByNode copies(body);
  copies.add(body.arguments, inputs);
  for (Step inner : body.steps) {
    if (inner.operation->failure != nullptr) inner.flags.info_offset += step.flags.info_offset;
    copies.add(inner.results, written_out(program, inner, copies.get(inner.inputs)));
  }
  Values results{};
  for (int i = 0; i < kEach && step.results[i]; ++i) {
    results[i] = or_zeros(program, copies.get(body.results[i]), step.results[i].node());
  }
  return results;
}

std::vector<int> count_readers(const Program& program) {
  std::vector<int> readers(program.nodes.size());
  const auto count = [&](std::span<const Value> values) {
    for (const Value& x : values) {
      if (x) ++readers[x.id];
    }
  };
  for (const Step& step : program.steps) count(step.inputs);
  count(program.outputs);
  return readers;
}

/// c ± a b as one call, if nothing else reads the product. Otherwise the step as it is.
Step with_product_folded(const Step& step, const std::vector<int>& readers) {
  if (step.operation != &steps::combine || !step.inputs[1] || step.inputs[2]) return step;
  for (const int own : {1, 0}) {
    const Value& x = step.inputs[own];
    const auto product = x.made_by(steps::product);
    const float sign = step.flags.weights[own].below;
    if (!product || readers[x.id] > 1 || x.is_transposed || x.is_conjugated ||
        step.flags.weights[own] != Weights{sign, sign, sign} || std::abs(sign) != 1 ||
        step.flags.weights[1 - own] != Weights{}) {
      continue;
    }
    return {&ops::matmul,
            {product->inputs[0], product->inputs[1], step.inputs[1 - own]},
            {.alpha = product->flags.alpha * double{sign}},
            step.results};
  }
  return step;
}

}  // namespace

std::shared_ptr<const Program> specialised(const Routine& routine, std::span<const Axes> axes) {
  const Program& from = routine.program;
  const std::vector<Axes> all(1 + routine.arguments.size() + routine.results.size(), kAllAxes);
  // A tile folds products itself, and a sum over the batch is better moved into them.
  const bool folds =
      !axes.empty() && std::ranges::all_of(axes.last(routine.results.size()),
                                           [&](Axes kept) { return kept == axes[0]; });
  const std::vector<int> readers = count_readers(from);
  if (axes.empty()) axes = all;
  const auto program = std::make_shared<Program>(axes[0]);
  ByNode copies(from);
  for (int id = 0; id < std::ssize(from.nodes); ++id) {
    Node node = from.nodes[id];
    if (node.slot < 0) continue;
    node.varies = axes[1 + node.slot];
    node.linear = false;
    copies.set(id, program->add(node));
  }
  auto hazard = routine.hazards.begin();
  for (int i = 0; i < std::ssize(from.steps); ++i) {
    Step step = folds ? with_product_folded(from.steps[i], readers) : from.steps[i];
    if (hazard != routine.hazards.end() && hazard->step == i) {
      step.flags.info_offset =
          routine.info_stride * static_cast<int>(++hazard - routine.hazards.begin());
    }
    copies.add(step.results, written_out(*program, step, copies.get(step.inputs)));
  }
  std::vector<Value> outputs;
  for (const Value& output : from.outputs) {
    const Value x = copies.get(output);
    const Axes keeps = axes[1 + routine.arguments.size() + outputs.size()];
    outputs.push_back(x ? sum(x, x.rows(), x.cols(), keeps) : x);
  }
  program->finish(outputs);
  return program;
}

}  // namespace lanewise
