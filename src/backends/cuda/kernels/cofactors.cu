// Cofactors that are right for singular matrices too.
//
// Complete pivoting gives b = l d u, with rows and columns permuted, where l and u are unit
// triangular with small entries and any zeros of d come last. Then adj(b) = u⁻¹ adj(d) l⁻¹, and
// adj(d) is the product of all pivots but the last, times the diagonal w = last / d.
#include "backends/cuda/device/steps.cuh"
#include "backends/cuda/kernels/kernels.h"
#include "backends/cuda/kernels/launch.cuh"

namespace lanewise::gpu {
namespace {

/// Brings the largest entry of the trailing block to (k, k). Returns whether the sign changes.
template <class Team, class T, class Offset>
__device__ bool pivot_completely(Team& team, Matrix<T, Offset> a, Matrix<int, Offset> integers,
                                 int k) {
  const int left = a.rows - k;
  Candidate<T> best;
  share_entries(team, left, left, [&](int i, int j) {
    best = best.or_better({pivot_key(a(k + i, k + j)), i * left + j});
  });
  const int position = team.best(best).position;
  const int row = k + position / left;
  const int col = k + position % left;
  if (team.rank() == 0) {
    integers.swap(k, row, kRowOrigin);
    integers.swap(k, col, kColOrigin);
  }
  share(team, 0, a.rows, [&](int j) { a.swap(k, row, j); });
  team.sync();
  share(team, 0, a.rows, [&](int i) { a.transposed().swap(k, col, i); });
  team.sync();
  return (row != k) != (col != k);
}

/// Leaves l⁻¹ below the diagonal, w on it and u⁻¹ above it. Returns the common factor, signed.
template <class Team, class T, class Offset>
__device__ Scaled<T> invert_factors(Team& team, Matrix<T, Offset> a, Matrix<int, Offset> integers) {
  const int n = a.rows;
  share(team, 0, n, [&](int k) { integers(k, kRowOrigin) = integers(k, kColOrigin) = k; });
  Scaled<T> common{from_parts<T>(1), 0};
#pragma unroll 1
  for (int k = 0; k + 1 < n; ++k) {
    const bool flips = pivot_completely(team, a, integers, k);
    const Divisor<T> divisor(a(k, k));
    common = common * Scaled<T>::of(flips ? -a(k, k) : a(k, k));
    share(team, 0, n, [&](int j) {
      if (j == k) return;
      const T weight = divisor.divide(a(k, j));
#pragma unroll 1
      for (int i = j < k ? k + 1 : 0; i < n; ++i) {
        if (i != k) a(i, j) = minus_product(a(i, j), a(i, k), weight);
      }
      if (j > k) a(k, j) = -weight;
    });
    team.sync();
    share(team, k + 1, n, [&](int i) { a(i, k) = -divisor.divide(a(i, k)); });
  }
  const T last = a(n - 1, n - 1);
  share(team, 0, n - 1, [&](int k) { a(k, k) = Divisor<T>(a(k, k)).divide(last); });
  team.sync();
  return common;
}

/// (u⁻¹ w l⁻¹)(i, j).
template <class T, class Offset>
__device__ T adjugate_entry(Matrix<T, Offset> a, int i, int j) {
  T total{};
#pragma unroll 1
  for (int k = std::max(i, j); k < a.rows; ++k) {
    T left = k + 1 < a.rows ? a(k, k) : from_parts<T>(1);
    if (k > i) left = a(i, k) * left;
    total = k > j ? plus_product(total, left, a(k, j)) : total + left;
  }
  return total;
}

template <class Team, class T, class Offset>
__device__ bool all_finite(Team& team, Matrix<T, Offset> a) {
  bool flawed = false;
  share_entries(team, a.rows, a.cols, [&](int i, int j) { flawed |= !is_finite(a(i, j)); });
  return !any(team, flawed);
}

/// Turns multiples of the equilibrated matrix's cofactors into the task's results.
template <class T, class Offset>
struct Results {
  Matrix<int, Offset> integers;
  Scaled<T> scale;  ///< the task's, times 2 to the sum of the shifts
  bool finite;

  __device__ T operator()(int i, int j, Scaled<T> common, T value) const {
    if (is_zero(scale.mantissa)) return T{};
    if (!finite) return not_a_number<T>();
    const Scaled<T> result = scale * common * Scaled<T>::of(value);
    return times_power_of_two(result.mantissa,
                              result.exponent - integers(i, kRowShift) - integers(j, kColShift));
  }
};

template <class Team, class T, class Offset, class Emit>
__device__ void emit_cofactors(Team& team, Matrix<T, Offset> a, Results<T, Offset> results,
                               Emit emit) {
  const Scaled<T> common = invert_factors(team, a, results.integers);
  share_entries(team, a.rows, a.cols, [&](int i, int j) {
    const int row = results.integers(j, kRowOrigin);
    const int col = results.integers(i, kColOrigin);
    emit(row, col, results(row, col, common, adjugate_entry(a, i, j)));
  });
}

template <class T, class Team>
struct Cofactors {
  Operand a, scale, c;
  Tiles a_tiles, c_tiles, integer_tiles;
  Tiling tiling = {};

  __device__ void operator()() const {
    const Box box = Box::of(tiling);
    const int n = box.rows;
    load<T>(a, box, a_tiles);
    finish_copies();
    Team team;
#pragma unroll 1
    for (int slot = team.index(); slot < box.count; slot += team.teams()) {
      const Matrix<T> matrix = tile<T>(a_tiles, slot, n, n);
      const Matrix<int> integers = tile<int>(integer_tiles, slot, n, kIntegers);
      const int shift = equilibrate(team, matrix, integers);
      const T given = read<T>(scale, offset_of(scale, box.first + slot));
      emit_cofactors(
          team, matrix,
          Results<T, int>{integers, Scaled<T>::of(given, shift), all_finite(team, matrix)},
          [&](int i, int j, T value) { entry<T>(c_tiles, {slot, i, j}) = value; });
    }
    sync_block();
    store<T>(c_tiles, c, box);
  }
};

template <class T, class Team>
bool try_team(const Queue& queue, const CofactorTask& task) {
  const int n = narrow(task.a.rows());
  Tiles a_tiles, c_tiles, integer_tiles;
  const auto lay_out = [&](int group) {
    SharedLayout layout;
    a_tiles = layout.add(group, n, n, sizeof(T));
    c_tiles = layout.add(group, n, n, sizeof(T));
    integer_tiles = layout.add(group, n, kIntegers, sizeof(int));
    return layout;
  };
  const Shape batch = task.c.batch_shape();
  LaunchShape shape{{}, threads_for(n)};
  if constexpr (!std::same_as<Team, BlockTeam>) {
    shape = teams_for(1, lay_out(1).tile_bytes());
  }
  shape.tiling = {n, n, n, n, shape.tiling.group};
  shape.shared = lay_out(shape.tiling.group);
  if (shape.shared.bytes() > queue.shared_limit()) return false;
  launch<Cofactors<T, Team>>(queue, batch, shape, task.a, task.scale, task.c, a_tiles, c_tiles,
                             integer_tiles);
  return true;
}

/// det(a) a⁻ᵀ where the inverse is finite, and the far slower way above where it is not.
template <class T>
struct FinishCofactors {
  Operand scaled, shifts, lu, pivots, inverse, scale, c;
  int n;

  __device__ void operator()() const {
    BlockTeam team;
    const Index position = blockIdx.x;
    const auto a = in_place<T>(scaled, position, n, n);
    const auto x = in_place<T>(inverse, position, n, n);
    const auto integers = in_place<int>(shifts, position, n, kIntegers);
    int shift = 0;
    share(team, 0, n, [&](int k) { shift += integers(k, kRowShift) + integers(k, kColShift); });
    const T given = read<T>(scale, offset_of(scale, position));
    const Results<T, Index> results{integers, Scaled<T>::of(given, sum(team, shift)),
                                    all_finite(team, a)};
    const Scaled<T> determinant = product_of_pivots(team, in_place<T>(lu, position, n, n),
                                                    in_place<int>(pivots, position, n, 1));
    const bool invertible = all_finite(team, x) && !is_zero(determinant.mantissa);
    const auto emit = [&](int i, int j, T value) { write(c, offset_of(c, position, i, j), value); };
    if (invertible || !results.finite || is_zero(given)) {
      share_entries(team, n, n,
                    [&](int i, int j) { emit(i, j, results(i, j, determinant, x(j, i))); });
    } else {
      emit_cofactors(team, a, results, emit);
    }
  }
};

}  // namespace

bool try_cofactors(const Queue& queue, const CofactorTask& task) {
  const Index n = task.a.rows();
  return with_scalar(task.c.dtype(), [&]<class T>(T) {
    return (n <= queue.tuning().thread_tier && try_team<T, OneThread>(queue, task)) ||
           (n <= queue.tuning().block_tier && try_team<T, BlockTeam>(queue, task));
  });
}

void finish_cofactors(const Queue& queue, const View& scaled, const View& shifts, const Factors& lu,
                      const ConstView& inverse, const CofactorTask& task) {
  narrow(scaled.rows() * scaled.cols());  // a pivot's position is one integer
  with_scalar(scaled.dtype(), [&]<class T>(T) {
    launch<FinishCofactors<T>>(queue, scaled.batch_shape(), {}, scaled, shifts, lu.matrix,
                               lu.pivots, inverse, task.scale, task.c, narrow(scaled.rows()));
  });
}

}  // namespace lanewise::gpu
