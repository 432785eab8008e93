// Freivalds's check of a decomposition, in O(n²): both sides of a = q b and of qᴴ q = I are applied
// to a few fixed vectors x. An error of rank one can miss a single vector, so there are several.
#pragma once

#include "backends/cuda/device/products.cuh"
#include "backends/cuda/device/site.cuh"

namespace lanewise::gpu {

template <class T>
class Probe {
  using R = Real<T>;

 public:
  static constexpr int kVectors = kPatch;

  /// It takes no room unless the workspace is cuSOLVER's.
  Probe(const ConstView& a, Workspace& workspace)
      : x_(add(workspace, std::max(a.rows(), a.cols()))),
        image_(add(workspace, a.rows())),
        coordinates_(add(workspace, std::min(a.rows(), a.cols()))),
        scratch_(add(workspace, a.rows())),
        norm_(workspace.add<R>(workspace.for_vendor() ? 1 : 0)),
        // LAPACK's own errors come to about half of this at most.
        tolerance_(std::numeric_limits<R>::epsilon() *
                   static_cast<R>(coordinates_.rows + 8 * std::sqrt(x_.rows))) {}

  /// Notes a x and the norm of a, before cuSOLVER overwrites it.
  template <class Team>
  __device__ void record(Site<Team>& site, Matrix<T> a) const {
    const Matrix<T> x = site[x_];
    each_entry(site.team, x.rows, kVectors,
               [&](int i, int j) { x(i, j) = from_parts<T>(scattered(i * kVectors + j)); });
    Largest<R> norm;
    share(site.team, 0, a.rows, [&](int i) {
      R total = 0;
      for (int j = 0; j < a.cols; ++j) total += sum_of_parts(a(i, j));
      norm.see(total);
    });
    norm = largest_of(site.team, norm);
    if (site.team.rank() == 0) site[norm_](0) = norm.value();
    site.team.sync();
    multiply(site.team, a, x, [&](int i, int j, T sum) { site[image_](i, j) = sum; });
    site.team.sync();
  }

  /// Notes b x, for the b with these entries and this many columns.
  template <class Team, class EntryAt>
  __device__ void record_factor(Site<Team>& site, int cols, EntryAt entry_at) const {
    const Matrix<T> x = site[x_];
    each_entry(site.team, coordinates_.rows, kVectors, [&](int i, int j) {
      T total{};
      for (int k = 0; k < cols; ++k) total = plus_product(total, entry_at(i, k), x(k, j));
      site[coordinates_](i, j) = total;
    });
    site.team.sync();
  }

  /// Whether q is orthonormal, and its first columns times b are a.
  template <class Team>
  __device__ bool accepts(Site<Team>& site, Matrix<T> q) const {
    return is_orthonormal(site, q) &&
           is_near(site.team, q.block(0, 0, q.rows, coordinates_.rows), site[coordinates_],
                   site[image_], tolerance_ * site[norm_](0));
  }

  template <class Team>
  __device__ bool is_orthonormal(Site<Team>& site, Matrix<T> q) const {
    const Matrix<T> y = site[scratch_];
    multiply(site.team, q, site[x_], [&](int i, int j, T sum) { y(i, j) = sum; });
    site.team.sync();
    const bool holds = is_near(site.team, q.transposed(true), y, site[x_], tolerance_);
    site.team.sync();
    return holds;
  }

 private:
  static Region<T> add(Workspace& workspace, Index rows) {
    return workspace.add<T>(rows, workspace.for_vendor() ? kVectors : 0);
  }

  /// A number of modulus 1/2 to 1, with no pattern that a matrix is likely to share.
  __device__ static R scattered(int number) {
    constexpr std::uint32_t kGolden = 0x9E3779B9;
    std::uint32_t bits = (static_cast<std::uint32_t>(number) + 1) * kGolden;
    for (int round = 0; round < 2; ++round) bits = (bits ^ bits >> 15U) * kGolden;
    const R fraction = static_cast<R>(bits >> 8U) * R(0x1p-24);
    return fraction < R(0.5) ? fraction - 1 : fraction;
  }

  /// Whether each entry of a b is within `tolerance` of c's, which NaN is not.
  template <class Team>
  __device__ static bool is_near(Team& team, Matrix<T> a, Matrix<T> b, Matrix<T> c, R tolerance) {
    bool is_far = false;
    multiply(team, a, b,
             [&](int i, int j, T sum) { is_far |= !(modulus(sum - c(i, j)) <= tolerance); });
    return !any(team, is_far);
  }

  Region<T> x_, image_, coordinates_, scratch_;
  Region<R> norm_;
  R tolerance_;
};

}  // namespace lanewise::gpu
