// The steps of the blocked algorithms that are not products. Most have a block per matrix, in
// global memory.
#include "backends/cuda/device/steps.cuh"
#include "backends/cuda/kernels/each.cuh"
#include "backends/cuda/kernels/kernels.h"
#include "backends/cuda/tiers/block.cuh"

namespace lanewise::gpu {
namespace {

/// An operand with its shape, of which each block takes its own matrix.
struct Stack {
  Operand operand;
  int rows = 0, cols = 0;

  Stack(const ViewOnGrid& part)  // NOLINT(*-explicit-*)
      : operand(part.grid(part.view)),
        rows(part.view ? narrow(part.view.rows()) : 0),
        cols(part.view ? narrow(part.view.cols()) : 0) {}

  [[nodiscard]] __device__ bool present() const { return operand.data != nullptr; }
  template <class T>
  [[nodiscard]] __device__ Matrix<T, Index> matrix() const {
    return in_place<T>(operand, blockIdx.x, rows, cols);
  }
  template <class T>
  [[nodiscard]] __device__ T get(int i = 0, int j = 0) const {
    return read<T>(operand, offset_of(operand, blockIdx.x, i, j));
  }
  template <class T>
  __device__ void set(int i, int j, T value) const {
    write(operand, offset_of(operand, blockIdx.x, i, j), value);
  }
};

template <class T>
struct FactorPanel {
  Stack lu, pivots;
  bool pivot;
  int first_row;

  __device__ void operator()() const {
    BlockTeam team;
    const BlockTier<T, Index> tier(team, lu.matrix<T>(), pivots.matrix<int>());
    tier.factor_lu(pivot);
    tier.keep_pivots(first_row);
  }
};

/// `getrf` turns a NaN below the pivot into 0, so its factors need not show one that it was given
/// or that an overflow made. It promises nothing about a zero or subnormal pivot, nor `potrf` about
/// any of these.
template <class T>
struct MarkDoubtful {
  Operand a, factors, pivots, doubts;
  int rows;

  __device__ void operator()(Index position, Index i, Index j) const {
    const bool is_lu = pivots.data != nullptr;
    if (!is_lu && j > i) return;
    using Limits = std::numeric_limits<Real<T>>;
    const Real<T> limit = Limits::max() / 4 / static_cast<Real<T>>(rows);  // so no sum overflows
    const Real<T> size = sum_of_parts(Stored<T>{factors, position}(i, j));
    const T given = Stored<T>{a, position}(i, j);
    bool is_sound = size < limit &&
                    (!is_lu && i == j ? std::abs(real_part(given)) : sum_of_parts(given)) < limit;
    if (i == j) {
      const int k = static_cast<int>(i);
      is_sound = is_sound && (is_lu ? size : size * size) >= 2 * Limits::min() &&
                 (!is_lu || is_valid_pivot(Stored<int>{pivots, position}(i), k, rows));
    }
    if (!is_sound) atomicOr(static_cast<int*>(doubts.data) + offset_of(doubts, position), 1);
  }
};

template <class T>
struct Judge {
  Stack a, pivots, result;
  Report status;
  Flaw flaw;
  bool flaw_fails;

  __device__ void operator()() const {
    BlockTeam team;
    const int info = find_info(
        team, std::min(a.rows, a.cols), flaw, [&](int k) { return a.get<T>(k, k); },
        [&](int k) { return pivots.present() && !is_valid_pivot(pivots.get<int>(k), k, a.rows); });
    const bool failed = info != 0 && flaw_fails;
    if (team.rank() == 0) report(status, blockIdx.x, info, failed);
    if (!failed) return;
    share_entries(team, result.rows, result.cols,
                  [&](int i, int j) { result.set(i, j, not_a_number<T>()); });
  }
};

template <class T>
struct Equilibrate {
  Stack a, shifts;

  __device__ void operator()() const {
    BlockTeam team;
    equilibrate(team, a.matrix<T>(), shifts.matrix<int>());
  }
};

template <class T>
struct FinishDeterminant {
  Stack factors, pivots, shifts, value, log_abs;
  Report status;

  __device__ void operator()() const {
    BlockTeam team;
    const auto a = factors.matrix<T>();
    int shift = 0;
    share(team, 0, shifts.rows,
          [&](int k) { shift += shifts.get<int>(k, kRowShift) + shifts.get<int>(k, kColShift); });
    Scaled<T> product = product_of_pivots(team, a, pivots.matrix<int>());
    product.exponent += sum(team, shift);
    const int info = find_info(
        team, a.rows, pivots.present() ? Flaw::none : Flaw::nan, [&](int k) { return a(k, k); },
        [](int) { return false; });
    if (team.rank() != 0) return;
    write_determinant(product, info != 0, value.operand, log_abs.operand, blockIdx.x);
    report(status, blockIdx.x, info, info != 0);
  }
};

template <class T>
struct Normalise {
  Stack a, norm;

  __device__ void operator()() const {
    BlockTeam team;
    const Real<T> value = normalise(team, a.matrix<T>());
    if (team.rank() == 0) norm.set(0, 0, value);
  }
};

template <class T>
struct FinishRcond {
  Stack norm, lu, inverse, rcond;

  __device__ void operator()() const {
    BlockTeam team;
    bool singular = false;
    share(team, 0, lu.rows, [&](int k) { singular |= is_zero(lu.get<T>(k, k)); });
    singular = any(team, singular);
    const Real<T> inverse_norm = norm1(team, inverse.matrix<T>());
    if (team.rank() == 0) {
      rcond.set(0, 0, reciprocal_condition(norm.get<Real<T>>(), inverse_norm, singular));
    }
  }
};

/// Launches `Kernel<T>` on each matrix of `like`.
template <template <class> class Kernel, class... Arguments>
void per_matrix(const Queue& queue, const ConstView& like, const Arguments&... arguments) {
  const LaunchShape shape{{}, threads_for(std::max(like.rows(), like.cols()))};
  with_scalar(like.dtype(), [&]<class T>(T) {
    launch<Kernel<T>>(queue, like.batch_shape(), shape, arguments...);
  });
}

}  // namespace

void factor_panel(const Queue& queue, const View& a, const View& pivots, bool pivot,
                  int first_row) {
  per_matrix<FactorPanel>(queue, a, a, pivots, pivot, first_row);
}

void mark_doubtful(const Queue& queue, const ConstView& a, const Factors& factors,
                   const View& doubts) {
  for_each_entry_of<MarkDoubtful>(queue, factors.matrix, a, factors.matrix, factors.pivots, doubts,
                                  narrow(a.rows()));
}

void judge(const Queue& queue, const SolveTask& task, bool zero_pivot_fails) {
  Flaw flaw = task.form == Form::positive_definite ? Flaw::nan : Flaw::zero;
  if (task.unit_diagonal) flaw = Flaw::none;
  per_matrix<Judge>(queue, task.x, task.a, task.pivots, task.x, task.status, flaw,
                    zero_pivot_fails);
}

Temporary equilibrate(const Queue& queue, const View& a) {
  Temporary shifts =
      queue.temporary(DType::int32, a.batch_shape().followed_by({a.rows(), kIntegers}));
  per_matrix<Equilibrate>(queue, a, a, shifts);
  return shifts;
}

void finish_determinant(const Queue& queue, const Factors& factors, const ConstView& shifts,
                        const DetTask& task) {
  per_matrix<FinishDeterminant>(queue, factors.matrix, factors.matrix, factors.pivots, shifts,
                                task.value, task.log_abs, task.status);
}

Temporary normalise(const Queue& queue, const View& a) {
  Temporary norm = queue.temporary(real_type(a.dtype()), a.batch_shape().followed_by({1, 1}));
  per_matrix<Normalise>(queue, a, a, norm);
  return norm;
}

void finish_rcond(const Queue& queue, const ConstView& norm, const ConstView& lu,
                  const ConstView& inverse, const View& rcond) {
  per_matrix<FinishRcond>(queue, lu, norm, lu, inverse, rcond);
}

}  // namespace lanewise::gpu
