// Calls on NumPy arrays, through NumPy's C API: the cheapest way in for one tiny matrix.
#define NPY_NO_DEPRECATED_API NPY_1_23_API_VERSION
#include <nanobind/stl/string_view.h>
#include <numpy/arrayobject.h>

#include <optional>

#include "core/message.h"
#include "module.h"
#include "python_call.h"

namespace lanewise::bindings {
namespace {

PyArrayObject* as_array(nb::handle object) {
  return reinterpret_cast<PyArrayObject*>(object.ptr());
}

std::optional<DType> dtype_from(const PyArray_Descr* descriptor) {
  switch (descriptor->type_num) {
    case NPY_FLOAT32: return DType::float32;
    case NPY_FLOAT64: return DType::float64;
    case NPY_COMPLEX64: return DType::complex64;
    case NPY_COMPLEX128: return DType::complex128;
    case NPY_FLOAT16: return DType::float16;
    case NPY_INT32: return DType::int32;
    default:
      if (std::string_view(descriptor->typeobj->tp_name).ends_with("bfloat16"))
        return DType::bfloat16;
      return std::nullopt;
  }
}

/// Absent unless the object is an array that kernels can address as it is.
View view_of(nb::handle object) {
  if (!PyArray_Check(object.ptr())) return {};
  PyArrayObject* array = as_array(object);
  const std::optional<DType> dtype = dtype_from(PyArray_DESCR(array));
  if (!dtype || !PyArray_ISALIGNED(array) || !PyArray_ISNOTSWAPPED(array)) return {};
  Shape shape;
  Strides strides;
  const Index size = size_of(*dtype);
  const int shift = std::countr_zero(static_cast<std::uint64_t>(size));  // a division is slow
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
    const Index extent = PyArray_DIM(array, axis);
    const Index stride = PyArray_STRIDE(array, axis);
    if (extent > 1 && (stride & (size - 1)) != 0) return {};
    shape.push_back(extent);
    strides.push_back(stride >> shift);
  }
  return {PyArray_DATA(array), *dtype, shape, strides};
}

/// `like` supplies the descriptor of a type that NumPy itself lacks.
nb::object new_array(const Row& row, const ResultSpec& spec, PyArrayObject* like) {
  Index bytes = 0;
  if (__builtin_mul_overflow(element_count(spec.shape), size_of(spec.dtype), &bytes)) {
    throw OutOfMemory(message(row.name, ": cannot allocate a result of shape ", spec.shape));
  }
  PyArray_Descr* descriptor = PyArray_DESCR(like);
  if (dtype_from(descriptor) == spec.dtype) {
    Py_INCREF(descriptor);
  } else {
    descriptor = PyArray_DescrFromType(spec.dtype == DType::int32     ? NPY_INT32
                                       : spec.dtype == DType::float32 ? NPY_FLOAT32
                                                                      : NPY_FLOAT64);
  }
  std::array<npy_intp, NPY_MAXDIMS> extents;  // on macOS, not of the type that `Index` is
  std::ranges::copy(spec.shape, extents.begin());
  PyObject* array = PyArray_Empty(spec.shape.size(), extents.data(), descriptor, 0);
  if (array == nullptr) throw nb::python_error();
  return nb::steal(array);
}

/// Whether any flag has, even with an imaginary part of zero.
bool has_complex_type(const nb::dict& flags) {
  PyObject* x = nullptr;
  for (Py_ssize_t place = 0; PyDict_Next(flags.ptr(), &place, nullptr, &x) != 0;) {
    if (PyUnicode_CheckExact(x) || PyLong_CheckExact(x)) continue;
    if (PyComplex_Check(x) || PyArray_IsScalar(x, ComplexFloating) ||
        (PyArray_Check(x) && PyArray_ISCOMPLEX(as_array(x)))) {
      return true;
    }
  }
  return false;
}

nb::object run_numpy(std::string_view name, const nb::tuple& operands, const nb::dict& flag_values,
                     nb::handle out, bool return_info) {
  Row row(name);
  row.check_count(operands.size());
  Inputs inputs;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const nb::handle operand = operands[i];
    inputs[i] = view_of(operand);
    if (row.is_vjp) {  // nothing is promoted, and `run` checks types
      if (inputs[i] || operand.is_none()) continue;
      return nb::none();
    }
    const Operand& declared = row.operation.inputs[static_cast<int>(i)];
    if (operand.is_none() && declared.optional) continue;
    if (!inputs[i] || inputs[i].dtype() != declared.dtype(inputs[0].dtype())) return nb::none();
  }
  const CallFlags flags = read_flags(row, flag_values);
  const bool promotes = inputs[0].dtype() == DType::int32 ||
                        (row.operation.is_product && !is_complex(inputs[0].dtype()) &&
                         (flags.alpha.imag() != 0 || has_complex_type(flag_values)));
  if (promotes && !row.is_vjp) return nb::none();

  const ResultSpecs specs = row.results(inputs, flags, return_info);
  const nb::handle like = operands[row.is_vjp ? std::countr_zero(flags.needs) : 0];
  Outputs outputs;
  std::array<nb::object, kMaxOperands> results;
  for (std::size_t i = 0; i < specs.size(); ++i) {
    const bool given = i == 0 && !out.is_none();
    results[i] = given ? nb::borrow(out) : new_array(row, specs[i], as_array(like));
    outputs[i] = view_of(results[i]);
    if (!outputs[i] || !PyArray_ISWRITEABLE(as_array(results[i]))) return nb::none();
  }
  const View info = return_info ? std::exchange(outputs[specs.size() - 1], {}) : View();
  row.fresh = out.is_none();
  run_without_gil(row, inputs, outputs, info, flags);

  return specs.size() == 1 ? results[0] : as_tuple(std::span(results).first(specs.size()));
}

}  // namespace

nb::object run_plain_numpy(std::string_view name, const nb::tuple& operands, const nb::dict& flags,
                           nb::handle out, bool return_info) {
  for (const nb::handle operand : operands) {
    if (!operand.is_none() && !PyArray_CheckExact(operand.ptr())) return nb::none();
  }
  return is_numpy_subclass(out) ? nb::none() : run_numpy(name, operands, flags, out, return_info);
}

bool is_numpy_subclass(nb::handle object) {
  return !object.is_none() && !PyArray_CheckExact(object.ptr()) && PyArray_Check(object.ptr());
}

ConstView plain_numpy_view(nb::handle object) {
  const bool is_plain =
      PyArray_CheckExact(object.ptr()) && PyArray_NDIM(as_array(object)) <= Dims::kCapacity;
  return is_plain ? view_of(object) : View();
}

void bind_numpy(nb::module_& module) {
  if (_import_array() < 0) throw nb::python_error();
  module.def("run_numpy", run_numpy, nb::arg("name"), nb::arg("operands"), nb::arg("flags"),
             nb::arg("out").none(), nb::arg("return_info"));
}

}  // namespace lanewise::bindings
