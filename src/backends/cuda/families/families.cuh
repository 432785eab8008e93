// What each family of kernels does to a matrix that fits on chip, in any tier.
#pragma once

#include "backends/cuda/families/family.cuh"

namespace lanewise::gpu {

/// The LU, and the solve that starts with it.
struct LuFamily : Family {
  static constexpr bool kWritesPivots = true;

  template <class T, class Tier>
  __device__ __forceinline__ static void work(const Item<T, Tier>& item) {
    const OnChipArguments& job = item.job;
    const System system{Form::general, job.system.transposed, false, job.system.zeroes_lost_pivot};
    Tier tier = item.hold();
    tier.factor_lu(job.pivot);
    const int info = job.is_step ? 0 : tier.check(system);
    if (job.has_x) {
      tier.solve(system, item.x);
    } else {
      tier.keep();
      tier.keep_pivots(job.first_row);
      // By the thread that read it.
      share(item.team, 0, system.zeroes_lost_pivot ? info : 0, [&](int k) {
        if (k + 1 == info) item.a(k, k) = T{};
      });
    }
    item.conclude(info, info != 0 && (job.has_x || !job.pivot));
  }
};

/// The Cholesky factor, and the solve that starts with it.
struct CholeskyFamily : Family {
  template <class T, class Tier>
  __device__ __forceinline__ static void work(const Item<T, Tier>& item) {
    const System system{.form = Form::positive_definite,
                        .zeroes_lost_pivot = item.job.system.zeroes_lost_pivot};
    Tier tier = item.hold();
    tier.factor_cholesky();
    const int info = item.job.is_step ? 0 : tier.check(system);
    if (item.job.has_x) {
      tier.solve(system, item.x);
    } else {
      tier.keep_lower();
    }
    item.conclude(info, info != 0);
  }
};

/// Solves with triangles: one alone, or the two of a factorisation.
struct TriangularFamily : Family {
  static constexpr bool kReadsPivots = true;

  template <class T, class Tier>
  __device__ __forceinline__ static void work(const Item<T, Tier>& item) {
    const System system = item.job.system;
    Tier tier = item.hold();
    if (system.form == Form::lu) tier.take_pivots();
    const int info = item.job.is_step ? 0 : tier.check(system);
    tier.solve(system, item.x);
    item.conclude(info, info != 0);
  }
};

/// The inverse, and the condition number that follows from it.
struct InverseFamily : Family {
  static constexpr bool kReadsB = false, kInverts = true;

  template <class T, class Tier>
  __device__ __forceinline__ static void work(const Item<T, Tier>& item) {
    const bool wants_rcond = item.job.goal == Goal::rcond;
    const Real<T> norm = wants_rcond ? normalise(item.team, item.a) : 0;
    const bool zeroes_lost_pivot = item.job.system.zeroes_lost_pivot;
    Tier tier = item.hold();
    int info = 0;
    if constexpr (kInvertsInPlace<InverseFamily, Tier>) {
      info = tier.invert(zeroes_lost_pivot);
      tier.keep();
    } else {
      tier.factor_lu(true);
      info = tier.check({.form = Form::general, .zeroes_lost_pivot = zeroes_lost_pivot});
      tier.solve({Form::general}, item.x);
    }
    if (!wants_rcond) return item.conclude(info, info != 0);
    const Real<T> rcond = reciprocal_condition(norm, norm1(item.team, item.x), info != 0);
    if (item.speaks) write(item.job.result, offset_of(item.job.result, item.position), rcond);
  }
};

/// The determinant.
struct DeterminantFamily : Family {
  static constexpr bool kWritesMatrix = false;

  template <class T, class Tier>
  __device__ __forceinline__ static void work(const Item<T, Tier>& item) {
    const OnChipArguments& job = item.job;
    const bool is_general = job.system.form == Form::general;
    // The shifts are not needed again, so the pivots take their place.
    const int shift = is_general ? equilibrate(item.team, item.a, item.integers) : 0;
    Tier tier = item.hold();
    int info = 0;
    if (is_general) {
      tier.factor_lu(true);
      tier.keep_pivots(0);
    } else {
      tier.factor_cholesky();
      info = tier.check({Form::positive_definite});
    }
    tier.keep();
    Scaled<T> product =
        product_of_pivots(item.team, item.a, is_general ? item.integers : Matrix<int>{});
    product.exponent += shift;
    if (!item.speaks) return;
    write_determinant(product, info != 0, job.result, job.log_abs, item.position);
    report(job.status, item.position, info, info != 0);
  }
};

}  // namespace lanewise::gpu
