// Checks a fused function's guards, which python/lanewise/_trace/guards.py builds. This runs at
// every call, where a loop in Python would cost more than a small item's arithmetic.
#include <algorithm>
#include <array>
#include <vector>

#include "module.h"

namespace lanewise::bindings {
namespace {

namespace nb = nanobind;

nb::object apply(nb::handle function, nb::handle argument) {
  PyObject* const result = PyObject_CallOneArg(function.ptr(), argument.ptr());
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

bool guards_hold(const nb::list& steps, nb::handle roots) {
  std::vector<nb::object> values{nb::borrow(roots)};
  values.reserve(steps.size() + 1);
  std::vector<PyObject*> distinct;
  for (const nb::handle each : steps) {
    const auto step = nb::borrow<nb::tuple>(each);
    const auto [source, read, kept, mark, expected, alias] =
        std::array<nb::handle, 6>{step[0], step[1], step[2], step[3], step[4], step[5]};
    nb::object value = apply(read, values.at(nb::cast<std::size_t>(source)));
    if (!value.is(kept) && !apply(mark, value).equal(expected)) return false;
    if (!alias.is_none()) {
      const auto first = nb::cast<std::size_t>(alias);
      if (first == values.size()) {
        distinct.push_back(value.ptr());
      } else if (!value.is(values.at(first))) {
        return false;
      }
    }
    values.push_back(std::move(value));
  }
  std::ranges::sort(distinct);
  return std::ranges::adjacent_find(distinct) == distinct.end();
}

}  // namespace

void bind_guards(nb::module_& module) { module.def("guards_hold", guards_hold); }

}  // namespace lanewise::bindings
