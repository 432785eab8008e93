// Shows Python what needs no data: what each operation declares, and how it reads a call's shapes.
#include <nanobind/stl/complex.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "ir/flag_names.h"
#include "module.h"
#include "python_call.h"

namespace lanewise::bindings {
namespace {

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
  nb::dict values;
  for_each_flag(operation, flags, [&](const char* name, const auto& flag) {
    if (declares_flag(operation, name)) values[name] = spelled(flag);
  });
  return values;
}

nb::tuple spelled(const OperandList& operands) {
  // Under the default flags.
  constexpr std::array kTypes{"same", "real", "int32", "complex", "same"};
  constexpr std::array kStructures{"general", "hermitian", "lower"};
  nb::list all;
  for (const Operand& x : operands) {
    const Structure structure = x.structure != nullptr ? x.structure({}) : Structure::general;
    all.append(nb::make_tuple(x.name, x.core, kTypes.at(static_cast<int>(x.type)), x.optional,
                              x.broadcasts, x.saved, kStructures.at(static_cast<int>(structure)),
                              x.vector_lacks != 0));
  }
  return nb::tuple(all);
}

nb::dict declarations() {
  nb::dict all;
  for (const Operation* x : operations()) {
    all[x->name] = nb::make_tuple(spelled(x->inputs), spelled(x->results), spelled(*x, {}),
                                  x->is_product, x->has_derivative());
  }
  return all;
}

nb::tuple lift(std::string_view name, const Descriptions& operands, const nb::dict& flags) {
  const Program call = call_named(name, flags);
  const Operation& operation = *call.operation();
  const std::vector<ConstView> inputs = stand_ins(operands);
  std::ignore = Invocation(call, inputs);  // which checks them
  const Signature signature(operation, inputs, call.flags());
  const auto letters = [&](const OperandList& list) {
    nb::list all;
    for (const Operand& x : list) all.append(std::string(signature.letters(x).data(), 2));
    return all;
  };
  return nb::make_tuple(spelled(operation, signature.flags()), letters(operation.inputs),
                        letters(operation.results));
}

/// The shape of each input of a VJP, some of which are known only by the cotangents.
std::vector<std::vector<Index>> input_shapes(std::string_view name, const nb::dict& flags,
                                             const Descriptions& inputs,
                                             const Descriptions& cotangents) {
  const auto shapes_of = [](const std::vector<ConstView>& views) {
    Shapes shapes{};
    for (std::size_t i = 0; i < views.size(); ++i) {
      if (views[i]) shapes.at(i) = &views[i].shape();
    }
    return shapes;
  };
  const Program call = call_named(name, flags);
  const Signature signature(*call.operation(), shapes_of(stand_ins(inputs)), call.flags(), nullptr,
                            {}, shapes_of(stand_ins(cotangents)));
  std::vector<std::vector<Index>> shapes;
  for (const Operand& input : call.operation()->inputs) {
    const Shape shape = signature.shape(input);
    shapes.emplace_back(shape.begin(), shape.end());
  }
  return shapes;
}

}  // namespace

nb::dict flags_of(const Program& program) {
  if (program.operation() == nullptr) return {};
  nb::dict values = spelled(*program.operation(), program.flags());
  if (program.flags().save) values["save"] = true;
  return values;
}

std::vector<ConstView> stand_ins(const Descriptions& operands) {
  std::vector<ConstView> views;
  for (const auto& x : operands) {
    views.push_back(x ? ConstView(nullptr, dtype_named(x->second), Shape(x->first), Shape(x->first))
                      : ConstView());
  }
  return views;
}

void bind_declarations(nb::module_& module) {
  module.def("declarations", declarations);
  module.def("lift", lift);
  module.def("input_shapes", input_shapes);
}

}  // namespace lanewise::bindings
