// The exponential: one algorithm, on matrices in lanes or one at a time.
#include "backends/cpu/blocked/factor.h"
#include "backends/cpu/lanes/algorithms.h"
#include "backends/cpu/ops/expm/taylor.h"
#include "backends/cpu/simd/schedule.h"
#include "lanewise/expm_tasks.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

/// Above this order, five tiles crowd the caches.
template <class T>
constexpr Index kLargestInLanes = kLanes<T> == 1  ? 0
                                  : kIsComplex<T> ? 20
                                                  : 28;

template <class T, class Size>
class InLanes {
 public:
  static constexpr int kCount = kLanes<T>;

  HWY_INLINE explicit InLanes(Size n) : n_(n), slots_{{n, n}, {n, n}, {n, n}, {n, n}, {n, n}} {}

  HWY_INLINE auto& matrix() { return slots_[0]; }
  [[nodiscard]] HWY_INLINE Size order() const { return n_; }
  [[nodiscard]] HWY_INLINE Size width() const { return n_; }
  HWY_INLINE Tile<T> operator[](int slot) {
    return slot < kExponentialSlots ? slots_[slot].tile() : Tile<T>{rows_, n_};
  }
  [[nodiscard]] HWY_INLINE Pack<T> get(int slot, int i, int j) { return (*this)[slot](i, j); }
  HWY_INLINE void set(int slot, int i, int j, Pack<T> value) { (*this)[slot](i, j) = value; }

  /// c -= a b, or c = -a b.
  HWY_INLINE void subtract(int c, int a, int b, bool overwrite) {
    subtract_product(slots_[c].tile(), slots_[a].tile(), slots_[b].tile(), n_, n_, n_, overwrite);
  }

 private:
  Size n_;
  LaneMatrix<T, Size, Size> slots_[kExponentialSlots];
  Pack<T> rows_[2 * kBound<Size>];
};

/// The same for one matrix.
template <class T>
class Alone {
 public:
  static constexpr int kCount = 1;

  Alone(int n, const Team& team)
      : n_(n), team_(team), slots_{{n, n}, {n, n}, {n, n}, {n, n}, {n, n}, {2, n}} {}

  [[nodiscard]] const Workspace<T>& matrix() const { return slots_[0]; }
  [[nodiscard]] HWY_INLINE int order() const { return n_; }
  [[nodiscard]] HWY_INLINE int width() const { return static_cast<int>(vectors_for<T>(n_)); }
  HWY_INLINE Rows<T> operator[](int slot) const { return slots_[slot].rows(); }
  [[nodiscard]] HWY_INLINE Pack<T> get(int slot, int i, int j) const {
    return slots_[slot].scalars().load(i, j);
  }
  HWY_INLINE void set(int slot, int i, int j, Pack<T> value) const {
    (*this)[slot].set(i, j, get_lane(value, 0));
  }

  HWY_INLINE void subtract(int c, int a, int b, bool overwrite) const {
    if (overwrite) (*this)[c].clear(n_, width());
    subtract_product((*this)[c], slots_[a].scalars(), (*this)[b], n_, width(), n_, team_);
  }

 private:
  int n_;
  const Team& team_;
  Workspace<T> slots_[kExponentialSlots + 1];
};

template <class T, class Size>
HWY_NOINLINE void compute_tiles(const ExpmTask& task, const Chunk& chunk, Size n) {
  const auto a = chunk.of<T>(task.a);
  const auto x = chunk.of<T>(task.exponential);
  InLanes<T, Size> matrices(n);
  const Exponential<T, InLanes<T, Size>> exponential(matrices);
  for (const Group group : Groups<T>{chunk.count}) {
    matrices.matrix().load(a, group);
    exponential.compute();
    matrices.matrix().store(x, group);
  }
}

void in_lanes(const ExpmTask& task, const Chunk& chunk) {
  with_type_and_real_order(task.a.dtype(), task.a.rows(),
                           [&]<class T>(T, auto n) { compute_tiles<T>(task, chunk, n); });
}

template <class T>
HWY_NOINLINE void blocked(const ExpmTask& task, const Chunk& chunk) {
  Alone<T> matrices(static_cast<int>(task.a.rows()), chunk.team);
  const Exponential<T, Alone<T>> exponential(matrices);
  for (Index matrix = 0; matrix < chunk.count; ++matrix) {
    load_whole(chunk.of<T>(task.a).from(matrix), matrices.matrix());
    exponential.compute();
    matrices.matrix().store(chunk.of<T>(task.exponential).from(matrix));
  }
}

void run(const ExpmTask& task, const Context& context) {
  constexpr double kProducts = 7;
  with_compute_type(task.a.dtype(), [&]<class T>(T) {
    const double product = product_work(task.a, task.a);
    const Cost cost{.dtype = task.a.dtype(),
                    .multiply_adds = kProducts * product,
                    .elements = kProducts * area(task.a),
                    .in_lanes = task.a.rows() <= kLargestInLanes<T>,
                    .divisible = product > cutoffs::kTeamWork};
    run_chunks(cost.in_lanes ? in_lanes : blocked<T>, task, cost, context);
  });
}

}  // namespace

void add_expm(KernelTable& table) { table.add(run); }

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
