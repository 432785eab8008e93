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
    case NPY_BOOL: return DType::boolean;
    case NPY_INT: return DType::int32;
    case NPY_LONG: return sizeof(long) == 4 ? DType::int32 : DType::int64;
    case NPY_LONGLONG: return DType::int64;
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

/// An operand supplies the descriptor of bfloat16, which NumPy itself lacks.
nb::object new_array(const Program& program, const ArrayType& spec, const nb::tuple& operands) {
  constexpr std::array<int, kDTypeCount> kNumbers{NPY_FLOAT32,    NPY_FLOAT64, NPY_COMPLEX64,
                                                  NPY_COMPLEX128, NPY_FLOAT16, NPY_NOTYPE,
                                                  NPY_INT32,      NPY_INT64,   NPY_BOOL};
  Index bytes = 0;
  if (__builtin_mul_overflow(element_count(spec.shape), size_of(spec.dtype), &bytes)) {
    throw OutOfMemory(message(program.name(), ": cannot allocate a result of shape ", spec.shape));
  }
  PyArray_Descr* descriptor = nullptr;
  if (spec.dtype != DType::bfloat16)
    descriptor = PyArray_DescrFromType(kNumbers[static_cast<int>(spec.dtype)]);
  for (std::size_t i = 0; i < operands.size() && descriptor == nullptr; ++i) {
    const nb::handle x = operands[i];
    if (x.is_none() || dtype_from(PyArray_DESCR(as_array(x))) != spec.dtype) continue;
    descriptor = PyArray_DESCR(as_array(x));
    Py_INCREF(descriptor);
  }
  if (descriptor == nullptr)
    throw TypeError(message(program.name(), ": NumPy has no ", spec.dtype));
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

/// None if `out` cannot be written as it is.
nb::object run_on(const Program& program, std::span<const ConstView> inputs,
                  const nb::tuple& operands, nb::handle out, const Context& context,
                  RunOptions options) {
  options.fresh = out.is_none();
  const auto allocate = [&](int result, const ArrayType& type) -> Allocated {
    const nb::object array =
        result == 0 && !out.is_none() ? nb::borrow(out) : new_array(program, type, operands);
    const View view = view_of(array);
    return {array, view && PyArray_ISWRITEABLE(as_array(array)) ? view : View()};
  };
  return run_program(program, inputs, allocate, context, options);
}

nb::object run_numpy(const Held& held, const nb::tuple& operands, nb::handle out, bool return_info,
                     int threads) {
  Arrays inputs;
  for (const nb::handle operand : operands) {
    inputs.push_back(view_of(operand));
    if (!inputs[inputs.size() - 1] && !operand.is_none()) return nb::none();
  }
  return run_on(*held.program, inputs, operands, out, {.threads = threads}, {return_info});
}

}  // namespace

nb::object run_plain_numpy(std::string_view name, const nb::tuple& operands, const nb::dict& flags,
                           nb::handle out, bool return_info) {
  const OperandList& declared = find_operation(name).inputs;
  if (std::cmp_not_equal(operands.size(), declared.size()) || is_numpy_subclass(out))
    return nb::none();
  Each<ConstView> inputs;
  for (int i = 0; i < declared.size(); ++i) {
    const nb::handle operand = PyTuple_GET_ITEM(operands.ptr(), i);
    if (operand.is_none() && declared[i].optional) continue;
    if (!PyArray_CheckExact(operand.ptr())) return nb::none();
    inputs[i] = view_of(operand);
    if (!inputs[i] || inputs[i].dtype() != declared[i].dtype(inputs[0].dtype())) return nb::none();
  }
  const Program program = call_named(name, flags);
  const bool promotes = !is_floating(inputs[0].dtype()) ||
                        (program.operation()->is_product && !is_complex(inputs[0].dtype()) &&
                         (program.flags().alpha.imag() != 0 || has_complex_type(flags)));
  if (promotes) return nb::none();
  return run_on(program, std::span(inputs).first(declared.size()), operands, out, {},
                {.return_info = return_info, .unwraps = true});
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
  module.def("run_numpy", run_numpy, nb::arg("program"), nb::arg("operands"), nb::arg("out").none(),
             nb::arg("return_info"), nb::arg("threads") = 0);
}

}  // namespace lanewise::bindings
