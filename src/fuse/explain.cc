// A routine in words.
#include "core/message.h"
#include "fuse/routine.h"

namespace lanewise {
namespace {

std::string name_of(const Step& step) {
  if (step.operation == &steps::map) return std::string(to_string(step.flags.entry_function));
  if (step.operation == &steps::product) return "matmul";
  if (step.operation == &steps::window) return "part";
  if (step.operation != &steps::combine) return step.operation->name;
  const Weights minus{-1, -1, -1};
  if (!step.inputs[1]) return step.flags.weights[0] == minus ? "negative" : "mask";
  return step.flags.weights[1] == minus ? "subtract" : "add";
}

class Names {
 public:
  explicit Names(const Routine& routine) : names_(routine.program.nodes.size()) {
    int count = 0;
    for (std::size_t id = 0; id < names_.size(); ++id) {
      const Node& node = routine.program.nodes[id];
      if (node.slot >= 0) names_[id] = routine.argument_names[node.slot];
      if (node.step >= 0) names_[id] = message("%", ++count);
    }
  }

  [[nodiscard]] std::string of(std::span<const Value> values) const {
    std::string text;
    for (const Value& x : values) {
      if (!x) continue;
      text += message(text.empty() ? "" : ", ", names_[x.id], x.is_conjugated ? ".conj()" : "",
                      x.is_transposed ? ".T" : "");
    }
    return text;
  }

 private:
  std::vector<std::string> names_;
};

}  // namespace

std::string Routine::explain(const Backend* backend) const {
  std::string text = name + "(";
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    text +=
        message(i > 0 ? ", " : "", argument_names[i], ": ", arguments[i].dtype, arguments[i].shape);
  }
  text += ")\n";
  const Names names(*this);
  auto hazard = hazards.begin();
  for (int i = 0; i < std::ssize(program.steps); ++i) {
    const Step& step = program.steps[i];
    text += message("  ", names.of(step.results), " = ", name_of(step), "(", names.of(step.inputs),
                    ")");
    const char* separator = ": ";
    for (const Value& x : step.results) {
      if (x) text += message(std::exchange(separator, ", "), x.rows(), " x ", x.cols());
    }
    if (hazard != hazards.end() && hazard->step == i)
      text += message("; can fail, as step ", ++hazard - hazards.begin());
    text += '\n';
  }
  return message(text, "  return ", names.of(program.outputs), "\nIt runs ", path(backend), ".");
}

}  // namespace lanewise
