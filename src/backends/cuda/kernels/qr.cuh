// a = q r by Householder's reflections, with each column scaled on its own so that a small one
// keeps its digits. Its stages are before `geqrf`, before `orgqr` and after that.
#pragma once

#include "backends/cuda/device/probe.cuh"
#include "backends/cuda/device/reflectors.cuh"
#include "backends/cuda/kernels/decompose.cuh"

namespace lanewise::gpu {

template <class T>
struct QrCore {
  int m, n, k, q_cols;
  Region<T> matrix;  ///< a, then r above the diagonal, then q
  Region<T> taus;
  Region<Real<T>> diagonal;
  Region<int> exponents;
  Probe<T> probe;

  /// cuSOLVER is always asked for q, since the check needs it.
  QrCore(const ConstView& a, Index columns_of_q, Workspace& workspace)
      : m(narrow(a.rows())),
        n(narrow(a.cols())),
        k(std::min(m, n)),
        q_cols(std::max(narrow(columns_of_q), workspace.for_vendor() ? k : 0)),
        matrix(workspace.add<T>(m, std::max(n, q_cols))),
        taus(workspace.add<T>(k)),
        diagonal(workspace.add<Real<T>>(k)),
        exponents(workspace.add<int>(n)),
        probe(a, workspace) {}

  /// Calls `take_r()` while r is there to be read. True once q is.
  template <class Team, class TakeR>
  __device__ bool factor(Site<Team>& site, const Operand& from, TakeR take_r) const {
    const Matrix<T> a = site[matrix].block(0, 0, m, n);
    const Matrix<T> q = site[matrix].block(0, 0, m, q_cols);
    if (site.stage().includes(0)) {
      site.load(from, matrix, n);
      scale_columns_to_one(site, a, site[exponents]);
    }
    if (site.stage().is_whole()) {
#pragma unroll 1
      for (int j = 0; j < k; ++j) clear_column(site.team, a, j, site[taus](j), site[diagonal](j));
    } else if (site.stage().includes(0)) {
      probe.record(site, a);
    } else if (site.stage().includes(1)) {
      share(site.team, 0, k, [&](int j) { site[diagonal](j) = real_part(a(j, j)); });
      site.team.sync();
      probe.record_factor(site, n, [&](int i, int j) { return i <= j ? r(site, i, j) : T{}; });
    } else {
      return site.keep_if(probe.accepts(site, q));
    }
    if (site.stage().includes(1)) take_r();
    if (site.stage().is_whole() && q_cols > 0) accumulate(site.team, q, site[taus], k);
    return site.stage().is_whole();
  }

  /// Of the scaled matrix, for j >= i.
  template <class AnySlot>
  [[nodiscard]] __device__ T r(const AnySlot& slot, int i, int j) const {
    return i == j ? from_parts<T>(slot[diagonal](i)) : slot[matrix](i, j);
  }

  template <class Job>
  [[nodiscard]] auto runner(const Batch<Job>& batch, DType dtype) const {
    const auto columns = [this, &batch, dtype](int count) {
      return batch.memory.view(matrix, dtype).sliced(-1, 0, count);
    };
    return batch.around(
        [=, this, &batch] {
          qr_with_cusolver(batch.queue, columns(n), batch.memory.view(taus, dtype), batch.verdicts);
        },
        [=, this, &batch] {
          form_q_with_cusolver(batch.queue, columns(q_cols), batch.memory.view(taus, dtype),
                               batch.verdicts);
        });
  }
};

}  // namespace lanewise::gpu
