// The items of a fused function, for the tracer in Python.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "fuse/recording.h"
#include "module.h"
#include "python_call.h"

namespace lanewise::bindings {
namespace {

std::vector<Item> call_on_items(std::string_view name,
                                const std::vector<std::optional<Item>>& operands,
                                const nb::dict& flags, const std::string& place) {
  const Row row(name);
  row.check_count(operands.size());
  Each<Item> given;
  for (std::size_t i = 0; i < operands.size(); ++i) given.at(i) = operands[i].value_or(Item());
  return Recording::current().call(row.operation, given, read_flags(row, flags), place);
}

void bind_functions(nb::module_& functions) {
  using Unary = Item (*)(const Item&);
  using Binary = Item (*)(const Item&, const Item&);
  using Named = std::pair<const char*, Binary>;
#define LANEWISE_UNARY(name) std::pair<const char*, Unary>(#name, items::name),
#define LANEWISE_BINARY(name) Named(#name, items::name),
  for (const auto& [name, function] : {LANEWISE_FOR_EACH_UNARY_ITEM_FUNCTION(
           LANEWISE_UNARY) std::pair<const char*, Unary>("negative", items::operator-)}) {
    functions.def(name, function);
  }
  for (const auto& [name, function] :
       {LANEWISE_FOR_EACH_REAL_BINARY_ITEM_FUNCTION(LANEWISE_BINARY) Named("add", items::operator+),
        Named("subtract", items::operator-), Named("multiply", items::operator*),
        Named("divide", items::operator/), Named("power", items::power),
        Named("less", items::operator<), Named("less_equal", items::operator<=),
        Named("equal", items::operator==), Named("outer", items::outer),
        Named("cross", items::cross)}) {
    functions.def(name, function);
  }
  for (const auto& [name, function] : {std::pair("sum", &items::sum),
                                       {"prod", items::prod},
                                       {"max", items::max},
                                       {"min", items::min},
                                       {"norm", items::norm}}) {
    functions.def(name, function, nb::arg(), nb::arg().none());
  }
  for (const auto& [name, function] : {std::pair("diagonal", &items::diagonal),
                                       {"diag", items::diag},
                                       {"tril", items::tril},
                                       {"triu", items::triu}}) {
    functions.def(name, function);
  }
  functions.def("conjugate", [](const Item& x) { return x.conjugated(); });
  functions.def("transpose", [](const Item& x) { return x.transposed(); });
  functions.def("constant_power", [](const Item& x, double y) { return power(x, y); });
  functions.def("where", items::where);
  functions.def("concatenate", items::concatenate);
  functions.def("stack", items::stack);
}

}  // namespace

void bind_items(nb::module_& module) {
  using Lengths = std::vector<Index>;
  nb::class_<Item>(module, "Item")
      .def_prop_ro("shape", [](const Item& x) { return as_tuple(x.shape()); })
      .def_prop_ro("dtype", [](const Item& x) { return to_string(x.dtype()); })
      .def("at", &Item::at)
      .def("sliced", &Item::sliced)
      .def("reshaped", [](const Item& x, const Lengths& shape) { return x.reshaped(Shape(shape)); })
      .def("broadcast_to",
           [](const Item& x, const Lengths& shape) { return x.broadcast_to(Shape(shape)); });
  module.def("constant", [](nb::handle values) {
    return PyFloat_Check(values.ptr()) ? Item(nb::cast<double>(values))
                                       : Item(plain_numpy_view(values));
  });
  module.def("call_on_items", call_on_items);
  nb::module_ functions = module.def_submodule("items");
  bind_functions(functions);
}

}  // namespace lanewise::bindings
