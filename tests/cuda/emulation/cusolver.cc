#include <cusolverDn.h>

#include <algorithm>
#include <cstring>

#include "backends/reference/orthogonal.h"
#include "emulation/libraries.h"
#include "lanewise/orthogonal_tasks.h"

struct cusolverDnContext {
  const void* context;
  cudaStream_t stream = nullptr;
  /// The routines that have yet to run, and their stream. They use memory inside the handle.
  int pending = 0;
  cudaStream_t busy_on = nullptr;
};

namespace lanewise::emulation {
namespace {

/// About what the real routines ask for, in elements.
Index workspace_length(Index m, Index n) { return m * n + n; }

cusolverStatus_t workspace_for(Index m, Index n, int* length) {
  const ApiCall call("cusolverDn_bufferSize");
  *length = static_cast<int>(workspace_length(m, n));
  return call.fails() ? CUSOLVER_STATUS_INTERNAL_ERROR : CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t workspace_for(Index m, Index n, cudaDataType type, size_t* on_device,
                               size_t* on_host) {
  int length = 0;
  const cusolverStatus_t status = workspace_for(m, n, &length);
  *on_device = length * size_of(dtype_from(type));
  *on_host = 0;
  return status;
}

/// Checks what every routine takes, and queues its work on the matrices `a`.
cusolverStatus_t start(const char* name, cusolverDnHandle_t handle, const View& a, void* workspace,
                       int* info, const std::function<void()>& work) {
  const ApiCall call(name);
  if (call.fails()) return CUSOLVER_STATUS_INTERNAL_ERROR;
  if (a.col_stride() < a.rows()) return CUSOLVER_STATUS_INVALID_VALUE;
  require(handle->context == current_context(), "a cuSOLVER handle was used in another context");
  require(handle->pending == 0 || handle->busy_on == handle->stream,
          "a cuSOLVER handle serves two streams at once");
  require(!capture_forbids_allocation(), "cuSOLVER was called while a graph is being captured");
  const Index count = a.shape()[0];
  const std::size_t bytes = workspace_length(a.rows(), a.cols() * count) * size_of(a.dtype());
  require(is_device_memory(workspace, bytes) && is_device_memory(info, count * sizeof(int)),
          "cuSOLVER's workspace or status is not in the device's memory");
  ++handle->pending;
  handle->busy_on = handle->stream;
  const cudaError_t status = enqueue(handle->stream, [=] {
    --handle->pending;
    const auto* const first = static_cast<const char*>(workspace);
    require(std::string_view(name) != "cusolverDnSyev" || a.dtype() != DType::complex64 ||
                std::all_of(first, first + bytes, [](char byte) { return byte == 0; }),
            "release 11.7.1.2 of syevBatched needs a workspace of zeros");
    std::memset(workspace, 0xFF, bytes);
    std::fill_n(info, count, 0);
    work();
  });
  return status == cudaSuccess ? CUSOLVER_STATUS_SUCCESS : CUSOLVER_STATUS_EXECUTION_FAILED;
}

View one_matrix(const void* data, DType dtype, Index rows, Index cols, Index leading) {
  return column_major(data, dtype, 1, 0, rows, cols, leading);
}

void run_on_host(const AnyTask& task) {
  require(find_backend("reference").run_any(task, {}), "the reference back end declined a task");
}

/// Runs a decomposition on a copy of its input, which LAPACK's destroys.
template <class Task>
void decompose(Task task, const View& a) {
  const Array given(a.dtype(), a.shape());
  std::int32_t failures = 0;
  run_on_host(CopyTask{.from = a, .to = given});
  run_on_host(CopyTask{.to = a});
  task.a = given;
  task.status.flags = &failures;
  run_on_host(task);
  require(failures == 0, "cuSOLVER was given NaN or infinity");
}

/// Whether the square of an entry underflows. On an H100, `syevBatched` was wrong for such a
/// matrix with an `info` of 0, and nothing shows that the other routines are safer.
bool is_graded(const View& matrix) {
  bool found = false;
  with_compute_type(matrix.dtype(), [&]<class T>(T) {
    reference::Dense<T>(matrix, 0).for_each([&](Index, Index, T entry) {
      found |= entry != T{} && std::norm(entry) < std::numeric_limits<RealOf<T>>::min();
    });
  });
  return found;
}

/// Makes one part of a decomposition of this order wrong, if the controls choose it.
void spoil(Flaw flaw, const View& part, Index order) {
  if (flaw != controls().flaw) return;
  with_compute_type(part.dtype(), [&]<class T>(T) {
    const double rounding = std::numeric_limits<RealOf<T>>::epsilon() / 2;
    const auto factor = static_cast<RealOf<T>>(1 + controls().flaw_size * order * rounding);
    reference::Dense<T> entries(part, 0);
    entries.for_each([&](Index, Index, T& entry) { entry *= factor; });
    entries.store(part, 0);
  });
}

View last_column(const View& matrix) { return matrix.sliced(-1, matrix.cols() - 1, 1); }

/// No sign is promised.
void negate(const View& vectors) {
  if (!vectors) return;
  run_on_host(CombineTask{.first = vectors, .first_weights = {-1, -1, -1}, .to = vectors});
}

template <class T>
void factor_as_feared(const View& a, int* pivots, int* info) {
  const Index steps = std::min(a.rows(), a.cols());
  const Array given(a.dtype(), a.shape());
  run_on_host(CopyTask{.from = a, .to = given});
  for (Index j = 0; j < steps; ++j) {  // as on an H100, a NaN below the pivot is lost
    for (Index i = j + 1; i < a.rows(); ++i) {
      if (std::isnan(std::abs(a.at<T>({0, i, j})))) given.at<T>({0, i, j}) = 0;
    }
  }
  run_on_host(LuTask{given, a, view(pivots, {1, steps, 1}), true, {view(info, {1, 1, 1})}});
  for (Index k = 0; k < steps; ++k) {
    const auto size = std::abs(a.at<T>({0, k, k}));
    if (std::isnan(size) && a.rows() % 2 == 0) pivots[k] = 0x7FFFFFFF;  // no row won the search
    if (size >= std::numeric_limits<decltype(size)>::min() || std::isnan(size)) continue;
    // As if it had multiplied by the reciprocal.
    for (Index j = k; j < a.cols(); ++j) {
      for (Index i = k + 1; i < a.rows(); ++i) a.at<T>({0, i, j}) = T(NAN);
    }
    return;
  }
}

template <class T>
cusolverStatus_t getrf(cusolverDnHandle_t handle, int m, int n, void* a, int leading,
                       void* workspace, int* pivots, int* info) {
  const View matrix = one_matrix(a, dtype_of<T>, m, n, leading);
  require(is_device_memory(pivots, std::min(m, n) * sizeof(int)),
          "getrf's pivots are not in the device's memory");
  return start("cusolverDnGetrf", handle, matrix, workspace, info,
               [=] { factor_as_feared<T>(matrix, pivots, info); });
}

/// Nothing is promised about NaN or the other triangle, and a failure leaves the matrix finite.
template <class T>
void factor_definite(const View& a, int* info) {
  reference::Dense<T> l(a, 0);
  l.for_each([](Index, Index, T& entry) { entry = std::isnan(std::abs(entry)) ? T{} : entry; });
  *info = textbook::factor_cholesky(l);
  if (*info != 0) return;
  l.for_each([](Index i, Index j, T& entry) { entry = j > i ? T(NAN) : entry; });
  l.store(a, 0);
}

/// LAPACK's tau is that of the adjoint of the reference's reflector.
template <class T>
void factor_qr(const View& a, const View& taus) {
  using Wide = reference::Wide<T>;
  reference::Dense<Wide> r(reference::Dense<T>(a, 0));
  for (const reference::Reflector<Wide>& h : reference::triangularise(r)) {
    taus.at<T>({0, h.top, 0}) = static_cast<T>(conjugate(h.tau));
    for (Index i = h.top + 1; i < a.rows(); ++i) r(i, h.top) = h.u[i];
  }
  reference::Dense<T>(r).store(a, 0);
}

template <class T>
cusolverStatus_t orgqr(cusolverDnHandle_t handle, int m, int n, int k, void* a, int leading,
                       const void* tau, void* workspace, int length, int* info) {
  if (n > m || k > n || length < workspace_length(m, n)) return CUSOLVER_STATUS_INVALID_VALUE;
  const View q = one_matrix(a, dtype_of<T>, m, n, leading);
  const View taus = one_matrix(tau, dtype_of<T>, k, 1, k);
  return start("cusolverDnOrgqr", handle, q, workspace, info, [=] {
    using Wide = reference::Wide<T>;
    std::vector<reference::Reflector<Wide>> all;
    for (Index j = 0; j < k; ++j) {
      reference::Reflector<Wide>& h = all.emplace_back(std::vector<Wide>(m), j);
      h.tau = conjugate(taus.at<T>({0, j, 0}));
      for (Index i = j; i < m; ++i) h.u[i] = i == j ? T{1} : q.at<T>({0, i, j});
    }
    const bool goes_wrong = is_graded(q.sliced(-1, 0, k));
    reference::Dense<T>(reference::product_of(all, m, n)).store(q, 0);
    if (goes_wrong) spoil(Flaw::last_left_vector, last_column(q), m);
  });
}

}  // namespace
}  // namespace lanewise::emulation

// NOLINTBEGIN(google-build-using-namespace, readability-inconsistent-declaration-parameter-name)
using namespace lanewise;
using namespace lanewise::emulation;

cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t* handle) {
  const ApiCall call("cusolverDnCreate");
  if (call.fails() || capture_forbids_allocation()) return CUSOLVER_STATUS_NOT_INITIALIZED;
  *handle = new cusolverDnContext{current_context()};
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t handle, cudaStream_t stream) {
  const ApiCall call("cusolverDnSetStream");
  handle->stream = stream;
  return call.fails() ? CUSOLVER_STATUS_NOT_INITIALIZED : CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnXsyevBatched_bufferSize(cusolverDnHandle_t, cusolverDnParams_t,
                                                   cusolverEigMode_t, cublasFillMode_t, int64_t n,
                                                   cudaDataType type, const void*, int64_t,
                                                   cudaDataType, const void*, cudaDataType,
                                                   size_t* on_device, size_t* on_host,
                                                   int64_t count) {
  return workspace_for(n, n * count, type, on_device, on_host);
}

cusolverStatus_t cusolverDnXsyevBatched(cusolverDnHandle_t handle, cusolverDnParams_t,
                                        cusolverEigMode_t mode, cublasFillMode_t triangle,
                                        int64_t n, cudaDataType type, void* a, int64_t leading,
                                        cudaDataType w_type, void* w, cudaDataType compute,
                                        void* workspace, size_t, void*, size_t, int* info,
                                        int64_t count) {
  if (triangle != CUBLAS_FILL_MODE_LOWER || compute != type ||
      dtype_from(w_type) != real_type(dtype_from(type))) {
    return CUSOLVER_STATUS_INVALID_VALUE;
  }
  const View matrices = column_major(a, dtype_from(type), count, n * leading, n, n, leading);
  const View values = column_major(w, dtype_from(w_type), count, n, n, 1, n);
  return start("cusolverDnSyev", handle, matrices, workspace, info, [=] {
    for (Index p = 0; p < count; ++p) {
      const View matrix = matrices.sliced(0, p, 1);
      const View own = values.sliced(0, p, 1);
      const bool goes_wrong = is_graded(matrix);
      decompose(EighTask{.w = own, .v = matrix}, matrix);
      negate(matrix);
      if (goes_wrong) {
        spoil(Flaw::largest_value, own.sliced(-2, n - 1, 1), n);
        spoil(Flaw::last_left_vector, last_column(matrix), n);
      }
      if (mode == CUSOLVER_EIG_MODE_NOVECTOR) run_on_host(CopyTask{.to = matrix});
    }
  });
}

cusolverStatus_t cusolverDnXpotrf_bufferSize(cusolverDnHandle_t, cusolverDnParams_t,
                                             cublasFillMode_t, int64_t n, cudaDataType type,
                                             const void*, int64_t, cudaDataType, size_t* on_device,
                                             size_t* on_host) {
  return workspace_for(n, n, type, on_device, on_host);
}

cusolverStatus_t cusolverDnXpotrf(cusolverDnHandle_t handle, cusolverDnParams_t,
                                  cublasFillMode_t triangle, int64_t n, cudaDataType type, void* a,
                                  int64_t leading, cudaDataType compute, void* workspace, size_t,
                                  void*, size_t, int* info) {
  if (triangle != CUBLAS_FILL_MODE_LOWER || compute != type) return CUSOLVER_STATUS_INVALID_VALUE;
  const View matrix = one_matrix(a, dtype_from(type), n, n, leading);
  return start("cusolverDnPotrf", handle, matrix, workspace, info, [=] {
    with_compute_type(matrix.dtype(), [&]<class T>(T) { factor_definite<T>(matrix, info); });
  });
}

cusolverStatus_t cusolverDnXgeqrf_bufferSize(cusolverDnHandle_t, cusolverDnParams_t, int64_t m,
                                             int64_t n, cudaDataType type, const void*, int64_t,
                                             cudaDataType, const void*, cudaDataType,
                                             size_t* on_device, size_t* on_host) {
  return workspace_for(m, n, type, on_device, on_host);
}

cusolverStatus_t cusolverDnXgeqrf(cusolverDnHandle_t handle, cusolverDnParams_t, int64_t m,
                                  int64_t n, cudaDataType type, void* a, int64_t leading,
                                  cudaDataType tau_type, void* tau, cudaDataType compute,
                                  void* workspace, size_t, void*, size_t, int* info) {
  if (tau_type != type || compute != type) return CUSOLVER_STATUS_INVALID_VALUE;
  const View matrix = one_matrix(a, dtype_from(type), m, n, leading);
  const View taus = one_matrix(tau, dtype_from(type), std::min(m, n), 1, m);
  return start("cusolverDnGeqrf", handle, matrix, workspace, info, [=] {
    const bool goes_wrong = is_graded(matrix);
    with_compute_type(matrix.dtype(), [&]<class T>(T) { factor_qr<T>(matrix, taus); });
    if (goes_wrong) spoil(Flaw::largest_value, matrix.sliced(-2, 0, 1), std::max(m, n));
  });
}

cusolverStatus_t cusolverDnXgesvd_bufferSize(cusolverDnHandle_t, cusolverDnParams_t, signed char,
                                             signed char, int64_t m, int64_t n, cudaDataType type,
                                             const void*, int64_t, cudaDataType, const void*,
                                             cudaDataType, const void*, int64_t, cudaDataType,
                                             const void*, int64_t, cudaDataType, size_t* on_device,
                                             size_t* on_host) {
  return workspace_for(m, n, type, on_device, on_host);
}

cusolverStatus_t cusolverDnXgesvd(cusolverDnHandle_t handle, cusolverDnParams_t, signed char left,
                                  signed char right, int64_t m, int64_t n, cudaDataType type,
                                  void* a, int64_t lda, cudaDataType s_type, void* s,
                                  cudaDataType u_type, void* u, int64_t ldu, cudaDataType vh_type,
                                  void* vh, int64_t ldvh, cudaDataType compute, void* workspace,
                                  size_t, void*, size_t, int* info) {
  if (m < n || ldu < m || ldvh < n || u_type != type || vh_type != type || compute != type ||
      dtype_from(s_type) != real_type(dtype_from(type))) {
    return CUSOLVER_STATUS_INVALID_VALUE;
  }
  const View matrix = one_matrix(a, dtype_from(type), m, n, lda);
  SvdTask task{.s = one_matrix(s, dtype_from(s_type), n, 1, n)};
  if (left != 'N') task.u = one_matrix(u, matrix.dtype(), m, left == 'A' ? m : n, ldu);
  if (right != 'N') task.vh = one_matrix(vh, matrix.dtype(), n, n, ldvh);
  return start("cusolverDnGesvd", handle, matrix, workspace, info, [=] {
    const bool goes_wrong = is_graded(matrix);
    decompose(task, matrix);
    negate(task.u);
    negate(task.vh);
    if (!goes_wrong) return;
    spoil(Flaw::largest_value, task.s.sliced(-2, 0, 1), m);
    if (task.u) spoil(Flaw::last_left_vector, last_column(task.u), m);
    if (task.vh) spoil(Flaw::last_right_vector, last_column(task.vh.transposed()), m);
  });
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define LANEWISE_ROUTINES(letter, form_q, Vendor, Own)                                             \
  cusolverStatus_t cusolverDn##letter##getrf_bufferSize(cusolverDnHandle_t, int m, int n, Vendor*, \
                                                        int, int* length) {                        \
    return workspace_for(m, n, length);                                                            \
  }                                                                                                \
  cusolverStatus_t cusolverDn##letter##getrf(cusolverDnHandle_t handle, int m, int n, Vendor* a,   \
                                             int lda, Vendor* workspace, int* pivots, int* info) { \
    return getrf<Own>(handle, m, n, a, lda, workspace, pivots, info);                              \
  }                                                                                                \
  cusolverStatus_t cusolverDn##letter##form_q##_bufferSize(                                        \
      cusolverDnHandle_t, int m, int n, int, const Vendor*, int, const Vendor*, int* length) {     \
    return workspace_for(m, n, length);                                                            \
  }                                                                                                \
  cusolverStatus_t cusolverDn##letter##form_q(cusolverDnHandle_t handle, int m, int n, int k,      \
                                              Vendor* a, int lda, const Vendor* tau,               \
                                              Vendor* workspace, int length, int* info) {          \
    return orgqr<Own>(handle, m, n, k, a, lda, tau, workspace, length, info);                      \
  }
// NOLINTEND(bugprone-macro-parentheses)

LANEWISE_ROUTINES(S, orgqr, float, float)
LANEWISE_ROUTINES(D, orgqr, double, double)
LANEWISE_ROUTINES(C, ungqr, cuComplex, std::complex<float>)
LANEWISE_ROUTINES(Z, ungqr, cuDoubleComplex, std::complex<double>)
// NOLINTEND(google-build-using-namespace, readability-inconsistent-declaration-parameter-name)
