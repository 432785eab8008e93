#include <cublas_v2.h>

#include <algorithm>
#include <cstring>

#include "backends/reference/reference.h"
#include "emulation/libraries.h"

struct cublasContext {
  const void* context;
  cudaStream_t stream = nullptr;
  cublasMath_t math = CUBLAS_DEFAULT_MATH;
  void* workspace = nullptr;
  std::size_t workspace_bytes = 0;
};

namespace lanewise::emulation {
namespace {

/// Faults if a column of `written` shares memory with another, or with a column of `read`.
void require_apart(const View& written, std::initializer_list<View> read) {
  using Span = std::pair<const char*, const char*>;
  const auto columns = [](const View& stack) {
    std::vector<Span> spans;
    for (Index p = 0; p < stack.shape()[0]; ++p) {
      for (Index j = 0; j < stack.cols(); ++j) {
        const char* first =
            static_cast<const char*>(stack.data()) +
            (p * stack.strides()[0] + j * stack.col_stride()) * size_of(stack.dtype());
        spans.emplace_back(first, first + stack.rows() * size_of(stack.dtype()));
      }
    }
    return spans;
  };
  std::vector<Span> outputs = columns(written);
  std::ranges::sort(outputs);
  const auto overlap = [](const Span& a, const Span& b) { return a.second > b.first; };
  require(std::ranges::adjacent_find(outputs, overlap) == outputs.end(),
          "the results of a batched product overlap");
  for (const View& stack : read) {
    for (const auto& [first, end] : columns(stack)) {
      const auto next = std::ranges::upper_bound(outputs, first, {}, &Span::second);
      require(next == outputs.end() || next->first >= end, "a product overlaps one of its factors");
    }
  }
}

std::complex<double> host_scalar(const void* scalar, DType dtype) {
  require(!is_device_memory(scalar, 1), "a scalar is on the device, but the pointer mode is host");
  switch (dtype) {
    case DType::float64: return *static_cast<const double*>(scalar);
    case DType::complex64: return *static_cast<const std::complex<float>*>(scalar);
    case DType::complex128: return *static_cast<const std::complex<double>*>(scalar);
    default: return *static_cast<const float*>(scalar);
  }
}

ConstView applied(cublasOperation_t operation, const ConstView& a) {
  if (operation == CUBLAS_OP_N) return a;
  return operation == CUBLAS_OP_T ? a.transposed() : a.adjoint();
}

/// As on an H100: each entry is one running sum, in an order that depends on the batch, and a
/// complex c is multiplied by a complex beta of 1, so that NaN in one part reaches the other.
template <class T>
void multiply(const MatmulTask& task, Index position, bool is_alone) {
  using reference::Dense;
  const Dense<T> a(task.a, position);
  const Dense<T> b(task.b, position);
  Dense<T> c = task.add ? Dense<T>(task.add, position) : Dense<T>(a.rows(), b.cols());
  c.for_each([&](Index i, Index j, T& value) {
    T sum = 0;
    for (Index step = 0; step < a.cols(); ++step) {
      const Index k = is_alone ? step : a.cols() - 1 - step;
      sum += a(i, k) * b(k, j);
    }
    if constexpr (kIsComplex<T>) {
      value = {value.real() - 0 * value.imag(), value.imag() + 0 * value.real()};
      value += T(task.alpha) * sum;
    } else {
      value += static_cast<T>(task.alpha.real()) * sum;
    }
  });
  c.store(task.c, position);
}

struct Stack {
  cudaDataType type;
  Index leading;
  cublasOperation_t operation = CUBLAS_OP_N;

  /// The matrices whose operation has this shape.
  [[nodiscard]] View stored(const void* data, Index count, Index stride, Index rows,
                            Index cols) const {
    if (operation != CUBLAS_OP_N) std::swap(rows, cols);
    return column_major(data, dtype_from(type), count, stride, rows, cols, leading);
  }
};

/// What both batched products take alike.
struct Gemm {
  cublasHandle_t handle;
  Index m, n, k, count;
  Stack a, b, c;
  std::complex<double> alpha, beta;
  cublasComputeType_t compute;

  [[nodiscard]] cublasStatus_t check() const {
    if (std::min({m, n, k, count}) < 1 || a.leading < (a.operation == CUBLAS_OP_N ? m : k) ||
        b.leading < (b.operation == CUBLAS_OP_N ? k : n) || c.leading < m) {
      return CUBLAS_STATUS_INVALID_VALUE;
    }
    // Any other compute type would be refused too, or would round the factors to TF32 or to halves.
    const DType wide = compute_type(dtype_from(a.type));
    const bool is_double = real_type(wide) == DType::float64;
    const bool is_pedantic =
        compute == (is_double ? CUBLAS_COMPUTE_64F_PEDANTIC : CUBLAS_COMPUTE_32F_PEDANTIC);
    if (a.type != b.type || (c.type != a.type && dtype_from(c.type) != wide) || count > 65535 ||
        (!is_pedantic && compute != (is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F))) {
      return CUBLAS_STATUS_NOT_SUPPORTED;
    }
    require(is_pedantic || !is_complex(wide), "cuBLAS may multiply complex numbers in three steps");
    require(alpha != 0.0, "cuBLAS reads no factor if alpha is zero");
    require(beta == 0.0 || beta == 1.0, "the double of gemm takes only 0 and 1 for beta");
    require(handle->math == CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION,
            "the math mode lets cuBLAS lower the precision");
    require(handle->context == current_context(), "a cuBLAS handle was used in another context");
    require(handle->workspace != nullptr && handle->workspace_bytes >= std::size_t{32} << 20U &&
                is_device_memory(handle->workspace, handle->workspace_bytes),
            "cuBLAS has less workspace than Hopper needs");
    return CUBLAS_STATUS_SUCCESS;
  }

  [[nodiscard]] MatmulTask task(const View& left, const View& right, const View& result) const {
    require_apart(result, {left, right});
    return {applied(a.operation, left), applied(b.operation, right), beta == 0.0 ? View{} : result,
            result, alpha};
  }

  void run(const MatmulTask& task) const {
    with_compute_type(task.c.dtype(), [&]<class T>(T) {
      for (Index p = 0; p < task.c.shape()[0]; ++p) multiply<T>(task, p, count == 1);
    });
  }

  [[nodiscard]] cublasStatus_t start(const std::function<void()>& work) const {
    const cudaError_t status = enqueue(handle->stream, [work, workspace = handle->workspace] {
      std::memset(workspace, 0xFF, 256);
      work();
    });
    return status == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
  }
};

/// It multiplies by the reciprocals of the diagonal, as nothing promises that the real one does
/// not.
template <class T>
cublasStatus_t trsm(cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t triangle,
                    cublasOperation_t operation, cublasDiagType_t diagonal, Index m, Index n,
                    const void* alpha, const void* a, Index lda, void* b, Index ldb) {
  const ApiCall call("cublasTrsm");
  if (call.fails()) return CUBLAS_STATUS_EXECUTION_FAILED;
  if (lda < m || ldb < m) return CUBLAS_STATUS_INVALID_VALUE;
  require(handle->context == current_context(), "a cuBLAS handle was used in another context");
  require(side == CUBLAS_SIDE_LEFT && host_scalar(alpha, dtype_of<T>) == 1.0,
          "trsm has no double for these arguments");
  const View stored = column_major(a, dtype_of<T>, 1, 0, m, m, lda);
  const View x = column_major(b, dtype_of<T>, 1, 0, m, n, ldb);
  require_apart(x, {stored});
  const bool is_lower = (triangle == CUBLAS_FILL_MODE_LOWER) == (operation == CUBLAS_OP_N);
  const cudaError_t status = enqueue(handle->stream, [=] {
    const reference::Dense<T> t(applied(operation, stored), 0);
    reference::Dense<T> y(x, 0);
    for (Index step = 0; step < m; ++step) {
      const Index k = is_lower ? step : m - 1 - step;
      for (Index j = 0; j < n; ++j) {
        if (diagonal == CUBLAS_DIAG_NON_UNIT) y(k, j) *= T{1} / t(k, k);
        for (Index i = is_lower ? k + 1 : 0; i < (is_lower ? m : k); ++i)
          y(i, j) -= t(i, k) * y(k, j);
      }
    }
    y.store(x, 0);
  });
  return status == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}

}  // namespace
}  // namespace lanewise::emulation

// NOLINTBEGIN(google-build-using-namespace, readability-inconsistent-declaration-parameter-name)
using namespace lanewise;
using namespace lanewise::emulation;

const char* cublasGetStatusString(cublasStatus_t /*status*/) { return "emulated error"; }

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  const ApiCall call("cublasCreate");
  if (call.fails() || capture_forbids_allocation()) return CUBLAS_STATUS_NOT_INITIALIZED;
  *handle = new cublasContext{current_context()};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  const ApiCall call("cublasSetMathMode");
  handle->math = mode;
  return call.fails() ? CUBLAS_STATUS_INVALID_VALUE : CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  const ApiCall call("cublasSetStream");
  handle->stream = stream;
  handle->workspace = nullptr;
  return call.fails() ? CUBLAS_STATUS_INVALID_VALUE : CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, std::size_t bytes) {
  const ApiCall call("cublasSetWorkspace");
  if (call.fails() || reinterpret_cast<std::uintptr_t>(workspace) % 256 != 0) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  handle->workspace = workspace;
  handle->workspace_bytes = bytes;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmStridedBatchedEx_64(
    cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int64_t m, int64_t n,
    int64_t k, const void* alpha, const void* a, cudaDataType a_type, int64_t lda,
    long long a_stride, const void* b, cudaDataType b_type, int64_t ldb, long long b_stride,
    const void* beta, void* c, cudaDataType c_type, int64_t ldc, long long c_stride, int64_t count,
    cublasComputeType_t compute, cublasGemmAlgo_t /*algorithm*/) {
  const ApiCall call("cublasGemm");
  if (call.fails()) return CUBLAS_STATUS_EXECUTION_FAILED;
  const DType wide = compute_type(dtype_from(a_type));
  const Gemm gemm{handle,
                  m,
                  n,
                  k,
                  count,
                  {a_type, lda, op_a},
                  {b_type, ldb, op_b},
                  {c_type, ldc},
                  host_scalar(alpha, wide),
                  host_scalar(beta, wide),
                  compute};
  if (const cublasStatus_t status = gemm.check(); status != CUBLAS_STATUS_SUCCESS) return status;
  const MatmulTask task =
      gemm.task(gemm.a.stored(a, count, a_stride, m, k), gemm.b.stored(b, count, b_stride, k, n),
                gemm.c.stored(c, count, c_stride, m, n));
  return gemm.start([=] { gemm.run(task); });
}

cublasStatus_t cublasGemmBatchedEx_64(cublasHandle_t handle, cublasOperation_t op_a,
                                      cublasOperation_t op_b, int64_t m, int64_t n, int64_t k,
                                      const void* alpha, const void* const* a, cudaDataType a_type,
                                      int64_t lda, const void* const* b, cudaDataType b_type,
                                      int64_t ldb, const void* beta, void* const* c,
                                      cudaDataType c_type, int64_t ldc, int64_t count,
                                      cublasComputeType_t compute, cublasGemmAlgo_t /*algorithm*/) {
  const ApiCall call("cublasGemm");
  if (call.fails()) return CUBLAS_STATUS_EXECUTION_FAILED;
  const DType wide = compute_type(dtype_from(a_type));
  const Gemm gemm{handle,
                  m,
                  n,
                  k,
                  count,
                  {a_type, lda, op_a},
                  {b_type, ldb, op_b},
                  {c_type, ldc},
                  host_scalar(alpha, wide),
                  host_scalar(beta, wide),
                  compute};
  if (const cublasStatus_t status = gemm.check(); status != CUBLAS_STATUS_SUCCESS) return status;
  return gemm.start([=] {
    for (Index p = 0; p < count; ++p) {
      for (const void* matrix : {a[p], b[p], static_cast<const void*>(c[p])}) {
        require(!is_half(dtype_from(a_type)) || reinterpret_cast<std::uintptr_t>(matrix) % 16 == 0,
                "a table holds a half-precision matrix that is not aligned to 16 bytes");
      }
      gemm.run(gemm.task(gemm.a.stored(a[p], 1, 0, m, k), gemm.b.stored(b[p], 1, 0, k, n),
                         gemm.c.stored(c[p], 1, 0, m, n)));
    }
  });
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define LANEWISE_TRSM(letter, Vendor, Own)                                                      \
  cublasStatus_t cublas##letter##trsm_64(                                                       \
      cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t triangle,                  \
      cublasOperation_t operation, cublasDiagType_t diagonal, int64_t m, int64_t n,             \
      const Vendor* alpha, const Vendor* a, int64_t lda, Vendor* b, int64_t ldb) {              \
    return trsm<Own>(handle, side, triangle, operation, diagonal, m, n, alpha, a, lda, b, ldb); \
  }
// NOLINTEND(bugprone-macro-parentheses)

LANEWISE_TRSM(S, float, float)
LANEWISE_TRSM(D, double, double)
LANEWISE_TRSM(C, cuComplex, std::complex<float>)
LANEWISE_TRSM(Z, cuDoubleComplex, std::complex<double>)
// NOLINTEND(google-build-using-namespace, readability-inconsistent-declaration-parameter-name)
