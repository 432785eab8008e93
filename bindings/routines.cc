// Traces a fused function, and runs it on any framework's arrays.
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "core/message.h"
#include "core/openmp.h"
#include "dlpack.h"
#include "fuse/recording.h"
#include "module.h"

namespace lanewise::bindings {
namespace {

struct Held {
  std::shared_ptr<const Routine> routine;
};

/// Compiled programs do not say when they are dropped, so these stay for the process's life.
Memo<std::string, const Routine>& published() {
  static auto* const all = new Memo<std::string, const Routine>;  // NOLINT(*-owning-memory)
  return *all;
}

Held trace(
    const std::string& name,
    const std::vector<std::tuple<std::string, std::vector<Index>, std::string_view>>& arguments,
    nb::handle function) {
  std::vector<std::string> names;
  std::vector<Port> ports;
  for (const auto& [argument, shape, dtype] : arguments) {
    names.push_back(argument);
    ports.push_back({compute_type(dtype_named(dtype)), Shape(shape)});
  }
  Recording recording(name, names, ports);
  return {
      recording.finish(nb::cast<std::vector<Item>>(function(std::vector(recording.arguments()))))};
}

/// Without `to_dlpack`, the arrays are NumPy's.
nb::tuple run(const Held& held, const std::vector<nb::handle>& operands, bool return_info,
              bool silent, nb::handle to_dlpack, nb::handle empty, std::uintptr_t stream,
              const std::vector<bool>& conjugated, bool openmp, int threads) {
  const Routine& routine = *held.routine;
  const Framework framework{to_dlpack, empty};
  std::vector<Tensor> borrowed;
  const auto seen = [&](nb::handle array) {
    return to_dlpack.is_none() ? writable(plain_numpy_view(array))
                               : view_of(borrowed.emplace_back(framework.borrow(array)));
  };
  std::vector<ConstView> inputs;
  for (const nb::handle operand : operands) {
    const ConstView x = seen(operand);
    inputs.push_back(inputs.size() < conjugated.size() && conjugated[inputs.size()] ? x.conjugated()
                                                                                    : x);
  }
  const Shape batch = routine.batch_of(inputs);

  nb::list results;
  const auto fresh = [&](const Shape& shape, DType dtype) {
    const nb::object array = empty(as_tuple(shape), to_string(dtype));
    results.append(array);
    const View result = seen(array);
    if (!to_dlpack.is_none()) prefer_huge_pages(result);
    return result;
  };
  std::vector<View> outputs;
  outputs.reserve(routine.results.size());
  for (int i = 0; i < std::ssize(routine.results); ++i) {
    outputs.push_back(fresh(routine.result_shape(i, inputs), routine.result_dtype(i, inputs)));
  }
  const View info = return_info ? fresh(batch, DType::int32) : View();

  Context context = framework.context(inputs[0].device(), stream, silent);
  context.threads = threads;
  const BorrowOpenMp borrowed_threads(openmp);
  without_gil(std::move(context),
              [&](const Context& polled) { routine.run(inputs, outputs, info, polled); });
  return nb::tuple(results);
}

nb::list results_of(const Held& held) {
  nb::list all;
  for (const Port& x : held.routine->results)
    all.append(nb::make_tuple(as_tuple(x.shape), to_string(x.dtype), x.like));
  return all;
}

}  // namespace

const Routine& published_routine(std::string_view key) {
  return *published().get(std::string(key), []() -> std::shared_ptr<const Routine> {
    throw ValueError(
        "lanewise: a compiled program can run a fused function only in the process that traced it");
  });
}

void bind_routines(nb::module_& module) {
  using nb::arg;
  using Mask = Routine::Mask;
  nb::class_<Held>(module, "Routine")
      .def_prop_ro("results", results_of)
      .def("tangents",
           [](const Held& x, const Mask& moving) { return Held{x.routine->tangents(moving)}; })
      .def("gradients",
           [](const Held& x, const Mask& moving, const Mask& seeded) {
             return Held{x.routine->gradients(moving, seeded)};
           })
      .def("explain",
           [](const Held& x, bool on_cpu) {
             return x.routine->explain(on_cpu ? &default_backend() : nullptr);
           })
      .def("publish",
           [](const Held& x, const std::string& key) {
             published().get(key, [&] { return x.routine; });
           })
      .def("run", run, arg("operands"), arg("return_info"), arg("silent"), arg("to_dlpack").none(),
           arg("empty"), arg("stream") = 0, arg("conjugated") = std::vector<bool>(),
           arg("openmp") = false, arg("threads") = 0);
  module.def("trace", trace);
}

}  // namespace lanewise::bindings
