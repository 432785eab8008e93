// The primitives of fused functions, for the tracer in Python.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "fuse/control.h"
#include "fuse/recording.h"
#include "module.h"
#include "python_call.h"

namespace lanewise::bindings {
namespace {

using Items = std::vector<Item>;
using Lengths = std::vector<Index>;
using F = EntryFunction;

Held trace(const std::string& name, std::string_view real,
           const std::vector<std::tuple<std::string, Lengths, std::string_view>>& ports,
           nb::handle function) {
  Recording recording(name, dtype_named(real));
  const Interception interception;
  nb::list arguments;
  for (const auto& [argument, shape, dtype] : ports) {
    arguments.append(recording.argument(argument, {dtype_named(dtype), Shape(shape)}));
  }
  Items results;
  std::vector<DType> dtypes;
  for (const auto& [x, dtype] :
       nb::cast<std::vector<std::pair<Item, std::string>>>(function(arguments))) {
    results.push_back(x);
    dtypes.push_back(dtype_named(dtype));
  }
  return {std::make_shared<const Program>(recording.finish(results, dtypes))};
}

Items call(std::string_view name, const std::vector<std::optional<Item>>& operands,
           const nb::dict& flags, std::string_view precision, const std::string& place,
           bool return_info) {
  const Program program = call_named(name, flags);
  Each<Item> given;
  for (std::size_t i = 0; i < operands.size(); ++i) given.at(i) = operands[i].value_or(Item());
  Flags all = program.flags();
  all.precision = dtype_named(precision);
  return Recording::current().call(*program.operation(), given, all, place, return_info);
}

items::ItemFunction from_python(nb::handle function) {
  return [function](const Items& operands) { return nb::cast<Item>(function(Items(operands))); };
}

items::ItemsFunction several_from_python(nb::handle function) {
  return [function](const Items& operands) { return nb::cast<Items>(function(Items(operands))); };
}

void bind_control(nb::module_& functions) {
  functions.def(
      "scan", [](nb::handle step, const Items& carry, const Items& xs, Index length, bool reverse) {
        const auto traced = [step](const Items& own, const Items& x) {
          auto [next, ys] = nb::cast<std::pair<Items, Items>>(step(Items(own), Items(x)));
          return items::Scanned{std::move(next), std::move(ys)};
        };
        const auto [last, ys] = items::scan(traced, carry, xs, {length, reverse});
        return std::pair(last, ys);
      });
  functions.def("while_loop", [](nb::handle condition, nb::handle body, const Items& carry,
                                 Index max_steps, bool fails, const std::string& place) {
    return while_loop_at(place, from_python(condition), several_from_python(body), carry, max_steps,
                         fails);
  });
  functions.def("side_of_cond", [](const Item& is_taken, nb::handle side) {
    return side_of_cond(is_taken, [&] { return nb::cast<Items>(side()); });
  });
  functions.def("jacobians", [](nb::handle function, const Items& arguments) {
    return jacobians(several_from_python(function), arguments);
  });
  functions.def("implicit_root", [](nb::handle function, const Item& x) {
    return items::implicit_root(from_python(function), x);
  });
  functions.def("jvp", [](nb::handle function, const Items& primals, const Items& tangents) {
    return items::jvp(several_from_python(function), primals, tangents);
  });
}

void bind_entrywise(nb::module_& functions) {
  using Unary = std::pair<const char*, Item (*)(const Item&)>;
  using Binary = std::pair<const char*, Item (*)(const Item&, const Item&)>;
#define LANEWISE_UNARY(name) Unary(#name, items::name),
#define LANEWISE_BINARY(name) Binary(#name, items::name),
  for (const auto& [name, function] :
       {LANEWISE_FOR_EACH_UNARY_ITEM_FUNCTION(LANEWISE_UNARY) Unary("negative", items::operator-),
        Unary("stop_gradient", items::stop_gradient)}) {
    functions.def(name, function);
  }
  for (const auto& [name, function] :
       {LANEWISE_FOR_EACH_REAL_BINARY_ITEM_FUNCTION(LANEWISE_BINARY)
            Binary("add", items::operator+),
        Binary("subtract", items::operator-), Binary("multiply", items::operator*),
        Binary("divide", items::operator/), Binary("power", items::power),
        Binary("complex", items::complex), Binary("take", items::take)}) {
    functions.def(name, function);
  }
  for (const auto& [name, function] :
       {Binary("less", items::operator<), Binary("less_equal", items::operator<=),
        Binary("equal", items::operator==)}) {
    functions.def(name, [compare = function](const Item& x, const Item& y) {
      return compare(x, y).astype(DType::boolean);
    });
  }
  for (const F function :
       {F::bitwise_and, F::bitwise_or, F::bitwise_xor, F::left_shift, F::right_shift}) {
    functions.def(std::string(to_string(function)).c_str(),
                  [function](const Item& x, const Item& y) { return mapped(function, {x, y}); });
  }
  functions.def("gammaln", [](const Item& x) { return mapped(F::gammaln, {x}); });
  functions.def("conjugate", &Item::conjugated);
  functions.def("constant_power", [](const Item& x, double y) { return power(x, y); });
  functions.def("where", items::where);
  functions.def("astype",
                [](const Item& x, std::string_view dtype) { return x.astype(dtype_named(dtype)); });
}

void bind_rearrangements(nb::module_& functions) {
  for (const auto& [name, function] : {std::pair("sum", &items::sum),
                                       {"prod", items::prod},
                                       {"max", items::max},
                                       {"min", items::min},
                                       {"norm", items::norm}}) {
    functions.def(name, function, nb::arg(), nb::arg().none());
  }
  functions.def("window",
                [](const Item& x, Index start, const Lengths& shape, const Lengths& strides) {
                  return window(x, start, Shape(shape), Strides(strides));
                });
  functions.def("update", [](const Item& x, const Item& y, Index start, const Lengths& strides) {
    return update(x, y, start, Strides(strides));
  });
  functions.def("scatter_add", [](const Item& x, const Item& indices, const Lengths& shape) {
    return scatter_add(x, indices, Shape(shape));
  });
  functions.def("reshape",
                [](const Item& x, const Lengths& shape) { return x.reshaped(Shape(shape)); });
  functions.def("broadcast_to",
                [](const Item& x, const Lengths& shape) { return x.broadcast_to(Shape(shape)); });
  functions.def("concatenate", items::concatenate);
}

}  // namespace

void bind_items(nb::module_& module) {
  nb::class_<Item>(module, "Item")
      .def_prop_ro("shape", [](const Item& x) { return as_tuple(x.shape()); })
      .def_prop_ro("dtype", [](const Item& x) { return to_string(x.dtype()); })
      .def("__eq__", &Item::is, nb::is_operator())
      .def("__hash__", [](const Item& x) { return x.rank(); });
  module.def("trace", trace);
  nb::module_ functions = module.def_submodule("items");
  bind_entrywise(functions);
  bind_rearrangements(functions);
  bind_control(functions);
  functions.def("call", call);
  functions.def("constant", [](nb::handle values) {
    return Recording::current().constant(plain_numpy_view(values), false);
  });
  functions.def("argument",
                [](const std::string& name, const Lengths& shape, std::string_view dtype) {
                  return Recording::current().argument(name, {dtype_named(dtype), Shape(shape)});
                });
  functions.def("require", [](const Item& x, const Item& ok, const std::string& cause,
                              const std::string& place) {
    return Recording::current().require(x, ok, cause, place);
  });
  functions.def("failing", [](const Items& values, const Item& info,
                              const std::vector<std::string>& causes, const std::string& place) {
    const auto cause = [causes](std::int32_t own) {
      return own >= 1 && own <= std::ssize(causes) ? causes[own - 1] : "failed";
    };
    return Recording::current().failing(values, value_of(info, DType::int32), std::ssize(causes),
                                        {cause, {}, place});
  });
  functions.def("with_info", [](nb::handle function) {
    return Recording::current().with_info([&] { return nb::cast<Items>(function()); });
  });
  functions.def("custom_rule", [](nb::handle value, nb::handle surrogate, const Items& operands) {
    return custom_rule(from_python(value), from_python(surrogate), operands);
  });
}

}  // namespace lanewise::bindings
