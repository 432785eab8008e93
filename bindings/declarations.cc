// Shows Python what needs no data: declarations, shapes, and the records of derivatives.
#include <nanobind/stl/array.h>
#include <nanobind/stl/complex.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "core/message.h"
#include "module.h"
#include "program/algebra.h"
#include "program/derivative.h"
#include "python_call.h"

namespace lanewise::bindings {
namespace {

/// The shape and type of each operand that is given.
using Descriptions = std::vector<std::optional<std::pair<std::vector<Index>, std::string_view>>>;

Inputs stand_ins(const Row& row, const Descriptions& operands) {
  row.check_count(operands.size());
  Inputs inputs;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (const auto& x = operands[i])
      inputs[i] = {nullptr, dtype_named(x->second), Shape(x->first), Shape(x->first)};
  }
  return inputs;
}

nb::object spelled(bool flag) { return nb::cast(flag); }
nb::object spelled(Triangle flag) { return nb::cast(flag == Triangle::upper); }
nb::object spelled(Worded auto flag) { return nb::cast(words_of(flag).at(static_cast<int>(flag))); }
nb::object spelled(std::optional<double> flag) { return nb::cast(flag); }
nb::object spelled(double flag) { return nb::cast(flag); }
nb::object spelled(std::complex<double> x) {
  return x.imag() == 0 ? nb::cast(x.real()) : nb::cast(x);
}

/// Those that the operation declares.
nb::dict spelled(const Operation& operation, const Flags& flags) {
  const std::string declared = message(" ", operation.flags, " ");
  nb::dict values;
  for_each_flag(operation, flags, [&](const char* name, const auto& flag) {
    if (declared.find(message(" ", name, " ")) != std::string::npos) values[name] = spelled(flag);
  });
  return values;
}

nb::tuple spelled(const OperandList& operands) {
  constexpr std::array kTypes{"same", "real", "int32"};
  constexpr std::array kStructures{"general", "hermitian", "lower"};  // under the default flags
  nb::list all;
  for (const Operand& x : operands) {
    const Structure structure = x.structure != nullptr ? x.structure({}) : Structure::general;
    all.append(nb::make_tuple(x.name, x.core, kTypes.at(static_cast<int>(x.type)), x.optional,
                              x.broadcasts, x.saved, kStructures.at(static_cast<int>(structure)),
                              x.vector_lacks != 0));
  }
  return nb::tuple(all);
}

nb::list spelled(std::span<const Value> values) {
  nb::list all;
  for (const Value& x : values) {
    all.append(x ? nb::object(nb::make_tuple(x.id, x.is_transposed, x.is_conjugated)) : nb::none());
  }
  return all;
}

nb::dict declarations() {
  nb::dict all;
  for (const Operation* x : operations()) {
    all[x->name] = nb::make_tuple(spelled(x->inputs), spelled(x->results), spelled(*x, {}),
                                  x->is_product, x->has_derivative());
  }
  return all;
}

nb::list infer(std::string_view name, const Descriptions& operands, const nb::dict& flags,
               bool return_info) {
  Row row(name);
  nb::list results;
  for (const auto& x : row.results(stand_ins(row, operands), read_flags(row, flags), return_info)) {
    results.append(nb::make_tuple(as_tuple(x.shape), to_string(x.dtype)));
  }
  return results;
}

nb::tuple lift(std::string_view name, const Descriptions& operands, const nb::dict& flags) {
  const Row row(name);
  const Signature signature(row.operation, stand_ins(row, operands), read_flags(row, flags));
  const auto letters = [&](const OperandList& list) {
    nb::list all;
    for (const Operand& x : list) all.append(std::string(signature.letters(x).data(), 2));
    return all;
  };
  return nb::make_tuple(spelled(row.operation, signature.flags()), letters(row.operation.inputs),
                        letters(row.operation.results));
}

nb::tuple record(std::string_view name, const Descriptions& operands, const nb::dict& flags,
                 const std::vector<bool>& moving,
                 const std::optional<std::vector<bool>>& cotangents, bool kept) {
  const Row row(name);
  const Inputs inputs = stand_ins(row, operands);
  const Signature signature(row.operation, inputs, read_flags(row, flags));
  Site site{.signature = signature, .dtype = inputs[0].dtype(), .kept = kept};
  for (int i = 0; i < row.operation.inputs.size(); ++i) {
    site.inputs[i] = signature.as_stack(row.operation.inputs[i], inputs[i]).shape();
    if (moving.at(i)) site.moving[i] = site.inputs[i];
  }
  Program program(axes_of(signature.batch()));
  if (cotangents) {
    for (std::size_t i = 0; i < cotangents->size(); ++i) site.cotangents.at(i) = (*cotangents)[i];
    record_gradients(program, site);
  } else {
    record_tangents(program, site);
  }

  nb::list nodes;
  for (const Node& x : program.nodes) {
    nodes.append(nb::make_tuple(to_string(x.dtype), x.rows, x.cols, x.varies, x.slot));
  }
  nb::list listed;
  for (const Step& step : program.steps) {
    nb::dict values = spelled(*step.operation, step.flags);
    if (step.operation == &steps::combine) {
      const auto three = [](Weights w) { return std::array{w.below, w.diagonal, w.above}; };
      values["weights"] = std::array{three(step.flags.weights[0]), three(step.flags.weights[1])};
    }
    listed.append(
        nb::make_tuple(step.operation->name, spelled(step.inputs), values, spelled(step.results)));
  }
  return nb::make_tuple(nodes, listed, spelled(program.outputs));
}

}  // namespace

void bind_declarations(nb::module_& module) {
  using nb::arg;
  module.def("declarations", declarations);
  module.def("infer", infer);
  module.def("lift", lift);
  module.def("record", record, arg(), arg(), arg(), arg(), arg().none(), arg());
}

}  // namespace lanewise::bindings
