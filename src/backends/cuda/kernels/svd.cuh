// a = left diag(d) rightᵀ: Golub and Kahan's reduction to a real bidiagonal matrix, then their QR
// iteration. A wide matrix is transposed first. Its stages are before `gesvd` and after it.
#pragma once

#include "backends/cuda/device/probe.cuh"
#include "backends/cuda/device/reflectors.cuh"
#include "backends/cuda/device/rotations.cuh"
#include "backends/cuda/kernels/decompose.cuh"

namespace lanewise::gpu {

inline ConstView tall(const ConstView& a) { return a.rows() < a.cols() ? a.transposed() : a; }

/// One implicit QR step on rows `first` to `last`. The shift is Wilkinson's, or zero if that will
/// drive out a tiny diagonal entry, which would swallow any other.
template <class R>
__device__ void sweep_bidiagonal(Matrix<R> d, Matrix<R> e, Two<Matrix<Rotation<R>>> logs, int first,
                                 int last) {
  constexpr R kTiny = sizeof(R) == 4 ? R(0x1p-12) : R(0x1p-26);
  const R corner = d(last);
  R least = std::abs(corner);
  for (int k = first; k < last; ++k) least = std::fmin(least, std::abs(d(k)));
  R diagonal = d(first);
  R link = e(first);
  R f = diagonal;
  if (least > kTiny * std::abs(corner)) {
    const R above = d(last - 1);
    const R half_gap = std::fma(above - corner, above + corner, e(last - 1) * e(last - 1)) / 2;
    // corner² less the shift, which keeps the digits that tell a cluster's values apart.
    const R offset = wilkinson_offset(half_gap, corner * e(last - 1));
    f = std::fma(diagonal - corner, diagonal + corner, offset) / diagonal;
  }
  R bulge = link;
#pragma unroll 1
  for (int k = first; k < last; ++k) {
    const Two<R> next{d(k + 1), e(k + 1)};
    R r = 0;
    const Rotation<R> of_columns = rotation_of(f, bulge, r);
    if (k > first) e(k - 1) = r;
    of_columns.apply(diagonal, link);
    const Rotation<R> of_rows = rotation_of(diagonal, of_columns.s * next.first, r);
    d(k) = r;
    diagonal = of_columns.c * next.first;
    of_rows.apply(link, diagonal);
    f = link;
    bulge = of_rows.s * next.second;
    link = of_rows.c * next.second;
    if (logs.first.rows == 0) continue;
    logs.first(k) = of_rows;
    logs.second(k) = of_columns;
  }
  d(last) = diagonal;
  e(last - 1) = f;
}

template <class T>
struct SvdCore {
  using R = Real<T>;

  int length, k;  ///< the longer side and the shorter
  int long_cols;  ///< the vectors on the longer side; with none, there are none on the other
  bool is_wide, by_vendor;
  Region<T> matrix, long_vectors, short_vectors, long_taus, short_taus;
  Region<R> d, e;
  Region<Rotation<R>> long_log, short_log;
  Probe<T> probe;

  /// cuSOLVER is always asked for vectors, since the check needs them.
  SvdCore(const ConstView& a, Index vectors, Workspace& workspace)
      : length(narrow(tall(a).rows())),
        k(narrow(tall(a).cols())),
        long_cols(std::max(narrow(vectors), workspace.for_vendor() ? k : 0)),
        is_wide(a.rows() < a.cols()),
        by_vendor(workspace.for_vendor()),
        matrix(workspace.add<T>(length, by_vendor ? k : std::max(k, long_cols))),
        long_vectors(by_vendor ? workspace.add<T>(length, long_cols) : matrix),
        short_vectors(workspace.add<T>(std::min(k, long_cols), std::min(k, long_cols))),
        long_taus(workspace.add<T>(k)),
        short_taus(workspace.add<T>(k)),
        d(workspace.add<R>(k)),
        e(workspace.add<R>(k)),
        long_log(workspace.add<Rotation<R>>(vectors > 0 ? k : 0)),
        short_log(workspace.add<Rotation<R>>(long_log.rows)),
        probe(tall(a), workspace) {}

  template <class AnySlot>
  [[nodiscard]] __device__ Matrix<T> side(const AnySlot& slot, bool is_long) const {
    const Matrix<T> longer = slot[long_vectors].block(0, 0, long_cols > 0 ? length : 0, long_cols);
    const Matrix<T> shorter = slot[short_vectors];
    return is_long ? longer : by_vendor ? shorter.transposed() : shorter;
  }
  template <class AnySlot>
  [[nodiscard]] __device__ Matrix<T> left(const AnySlot& slot) const {
    return side(slot, !is_wide);
  }
  template <class AnySlot>
  [[nodiscard]] __device__ Matrix<T> right(const AnySlot& slot) const {
    return side(slot, is_wide);
  }

  /// From the tall form of a. True once the values are there: in no order, and of either sign.
  template <class Team>
  __device__ bool factor(Site<Team>& site, const Operand& from) const {
    const Matrix<T> a = site[matrix].block(0, 0, length, k);
    if (site.stage().includes(0)) {
      site.load(from, matrix, k);
      scale_to_one(site, a);
    }
    if (site.stage().is_whole()) {
      diagonalise(site, a);
      return true;
    }
    if (site.stage().includes(1)) return site.keep_if(is_right(site));
    probe.record(site, a);
    return false;
  }

  template <class Job>
  [[nodiscard]] auto runner(const Batch<Job>& batch, DType dtype) const {
    return batch.around([=, this, &batch] {
      svd_with_cusolver(batch.queue, batch.memory.view(matrix, dtype),
                        batch.memory.view(d, real_type(dtype)),
                        batch.memory.view(long_vectors, dtype),
                        batch.memory.view(short_vectors, dtype), batch.verdicts);
    });
  }

 private:
  template <class Team>
  __device__ bool is_right(Site<Team>& site) const {
    const Matrix<T> vh = site[short_vectors];
    const Matrix<R> values = site[d];
    probe.record_factor(site, k, [&](int i, int j) { return vh(i, j) * values(i); });
    return probe.is_orthonormal(site, vh) && probe.accepts(site, site[long_vectors]);
  }

  template <class Team>
  __device__ void diagonalise(Site<Team>& site, Matrix<T> a) const {
    Team& team = site.team;
    const Matrix<T> u = site[matrix].block(0, 0, long_cols > 0 ? length : 0, long_cols);
    const Matrix<T> w = site[short_vectors];
    const Matrix<R> diagonal = site[d];
    const Matrix<R> links = site[e];
    if (team.rank() == 0) links(k - 1) = 0;
#pragma unroll 1
    for (int j = 0; j < k; ++j) {
      clear_column(team, a, j, site[long_taus](j), diagonal(j));
      if (j + 1 == k) break;
      clear_column(team, a.transposed().block(1, 0, k - 1, length), j, site[short_taus](j),
                   links(j));
    }
    if (long_cols > 0) {
      each_entry(team, k, k - 1, [&](int i, int j) { w(i, j + 1) = a(j, i); });
      team.sync();
      accumulate_below_first(team, w, site[short_taus]);
      accumulate(team, u, site[long_taus], k);
    }
    const Two<Matrix<Rotation<R>>> logs{site[long_log], site[short_log]};
    iterate_until_split(
        site, diagonal, links,
        [&](int first, int last) { sweep_bidiagonal(diagonal, links, logs, first, last); },
        [&](int first, int last) {
          rotate_columns(team, u, logs.first, first, last);
          rotate_columns(team, w, logs.second, first, last);
        });
  }
};

}  // namespace lanewise::gpu
