// What small/schur needs on a CPU, for a tile or for one large matrix: a team, its arrays,
// and the way out of them.
#pragma once

#include "backends/cpu/chunk.h"
#include "core/memory.h"
#include "small/schur/solver.h"

LANEWISE_BEGIN_SMALL

/// One thread, which takes several rows at once so that their chains of products overlap.
struct SoleThread {
  static constexpr int kBlock = 4;

  bool polls;

  template <class Visit>
  LANEWISE_INLINE static void share(int first, int end, Visit visit) {
    for (int i = first; i < end; ++i) visit(i);
  }
  template <class Visit>
  LANEWISE_INLINE static void share_blocks(int first, int end, Visit visit) {
    for (; first + kBlock <= end; first += kBlock) visit(first, Fixed<kBlock>());
    for (; first < end; ++first) visit(first, Fixed<1>());
  }
  static constexpr void sync() {}
  static constexpr bool leads() { return true; }
  LANEWISE_INLINE static bool any(Mask<float> mask) { return any_lane<float>(mask); }
  template <std::same_as<Mask<double>> Lanes>
  LANEWISE_INLINE static bool any(Lanes mask) {
    return any_lane<double>(mask);
  }
  LANEWISE_INLINE void poll() const {
    if (polls) lanewise::poll();
  }
};

template <class T>
class SchurStorage {
  using Space = SchurSpace<T>;
  using Complex = ComplexOf<T>;

 public:
  LANEWISE_INLINE SchurStorage(Index n, SchurGoal goal, bool has_vectors)
      : stride_(n | 1),  // an even one would map a column to fewer cache sets
        own_((has_vectors ? 2 : 1) * n * stride_ + Space::kLogged * n),
        complex_((has_vectors && !kIsComplex<T> && goal != SchurGoal::factors ? 2 * stride_ : 0) *
                     n +
                 n),
        notes_(Space::kNoted * n) {
    const Tile<T> h{own_.data() + Space::kLogged * n, stride_};
    const Tile<T> z = has_vectors ? h.from(n, 0) : Tile<T>{};
    space_ = {static_cast<int>(n), h, z, {}, {}, complex_.data(), own_.data(), notes_.data()};
    if constexpr (kIsComplex<T>) {
      space_.t = h;
      space_.v = z;
    } else if (has_vectors && goal != SchurGoal::factors) {
      space_.t = {complex_.data() + n, stride_};
      space_.v = space_.t.from(n, 0);
    }
  }

  [[nodiscard]] LANEWISE_INLINE const Space& space() const { return space_; }

 private:
  Index stride_;
  Scratch<Pack<T>> own_;
  Scratch<Pack<Complex>> complex_;
  Scratch<Pack<RealOf<T>>> notes_;
  Space space_;
};

template <class T>
LANEWISE_INLINE RealOf<T> in_lane(const Vec<T>& vector, int lane) {
  RealOf<T> part;
  std::memcpy(&part, reinterpret_cast<const RealOf<T>*>(&vector) + lane, sizeof part);
  return part;
}

/// A chunk's part of a task's results.
template <class T>
class SchurResults {
  using Real = RealOf<T>;
  using Complex = ComplexOf<T>;

 public:
  SchurResults(const GeneralTask& task, const cpu::Chunk& chunk)
      : goal_(task.goal), reporter_(task.status, chunk) {
    if (goal_ == SchurGoal::factors) {
      factors_ = {chunk.of<T>(task.values), chunk.of<T>(task.vectors)};
    } else {
      complex_ = {chunk.of<Complex>(task.values), chunk.of<Complex>(task.vectors)};
    }
  }

  /// The lanes hold `count` matrices from `first` on, and store_tile(tile, to, first) stores them.
  template <class StoreTile>
  LANEWISE_INLINE void store(const SchurSpace<T>& space, Index first, int count, Mask<T> solved,
                             StoreTile store_tile) const {
    if (goal_ == SchurGoal::factors) {
      store_tile(space.h, factors_.values, first);
      store_tile(space.z, factors_.vectors, first);
    } else if (goal_ == SchurGoal::complex_factors) {
      store_tile(space.t, complex_.values, first);
      store_tile(space.v, complex_.vectors, first);
    } else {
      store_eigenpairs(space, first, count);
    }
    reporter_.note_successes(first, count);
    if (!any_lane<T>(hn::Not(solved))) return;
    const Pack<Real> failed{hn::IfThenZeroElse(solved, reals<T>(1))};
    for (int lane = 0; lane < count; ++lane) {
      if (in_lane<T>(failed.re, lane) == 0) continue;
      goal_ == SchurGoal::factors ? fail(factors_, first + lane) : fail(complex_, first + lane);
    }
  }

 private:
  template <class Entry>
  struct Pair {
    cpu::Strided<Entry> values, vectors;
  };

  /// Each lane has its own order, so its entries go one by one.
  LANEWISE_INLINE void store_eigenpairs(const SchurSpace<T>& space, Index first, int count) const {
    const auto scatter = [&](const Pack<Complex>* row, Complex* to, Index stride,
                             Index step) LANEWISE_LAMBDA {
      for (int lane = 0; lane < count; ++lane) {
        Complex* const line = to + (first + lane) * stride;
        for (int j = 0; j < space.n; ++j) {
          const auto place = static_cast<Index>(in_lane<T>(space.notes[j].re, lane));
          line[place * step] = {in_lane<T>(row[j].re, lane), in_lane<T>(row[j].im, lane)};
        }
      }
    };
    const auto& [w, v] = complex_;
    scatter(space.w, w.data, w.batch_stride, w.row_stride);
    for (int i = 0; i < v.rows; ++i)
      scatter(&space.v(i, 0), &v(i, 0), v.batch_stride, v.col_stride);
  }

  template <class Entry>
  void fail(const Pair<Entry>& results, Index matrix) const {
    reporter_.report(matrix, 1, results.values);
    if (results.vectors) reporter_.report(matrix, 1, results.vectors);
  }

  SchurGoal goal_;
  cpu::Reporter reporter_;
  Pair<T> factors_;
  Pair<Complex> complex_;
};

LANEWISE_END_SMALL
