#include "backends/cpu/lanes/tile.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

/// Up to this order it is quicker to load a whole matrix than to pick out a triangle.
template <class T>
constexpr int kWholeTriangle = 2 * kBlockEntries<T> + 2;

/// The first entry of each lane's matrix.
template <class T>
class LaneAddresses {
 public:
  HWY_INLINE LaneAddresses(const Strided<T>& run, Group group)
      : first_(run.from(group.first).data) {
    LANEWISE_UNROLL
    for (int lane = 0; lane < kLanes<T>; ++lane) {
      offsets_[lane] = std::min(lane, group.count - 1) * run.batch_stride;
    }
  }

  /// A function from a lane to the entry `offset` further on.
  HWY_INLINE auto operator+(Index offset) const {
    return [this, base = first_ + offset](int lane)
               LANEWISE_LAMBDA { return base + offsets_[lane]; };
  }

 private:
  T* first_;
  Index offsets_[kLanes<T>];
};

/// Calls line(offset, length, packs, step) on runs of consecutive entries that cover the matrix,
/// or the triangle asked for. False if there are none as long as a block.
template <class T, class Element, class Line>
HWY_INLINE bool for_each_line(const Strided<Element>& run, Tile<T> tile,
                              std::optional<Triangle> only, Line line) {
  constexpr int kLeast = kBlockEntries<T>;
  const bool by_rows = run.col_stride == 1 && run.cols >= kLeast;
  const bool whole = run.is_flat() && tile.stride == run.cols && run.rows * run.cols >= kLeast &&
                     !(only && run.rows > kWholeTriangle<T>);
  if (!whole && !by_rows && !(run.row_stride == 1 && run.rows >= kLeast)) return false;

  const Index lines = whole ? 1 : by_rows ? run.rows : run.cols;
  const auto length = static_cast<int>(whole ? run.rows * run.cols : by_rows ? run.cols : run.rows);
  const Index stride = by_rows ? run.row_stride : run.col_stride;
  const Index across = by_rows ? tile.stride : 1;
  const Index along = whole || by_rows ? 1 : tile.stride;
  const bool heads = !whole && only && (*only == Triangle::lower) == by_rows;
  const bool tails = !whole && only && !heads;
  for (int i = 0; i < lines; ++i) {
    const int begin = tails ? std::min(i, length - kLeast) : 0;
    const int end = heads ? std::max(i + 1, kLeast) : length;
    line(i * stride + begin, end - begin, tile.data + i * across + begin * along, along);
  }
  return true;
}

template <int kUnrolledCols = 0, class T, class Element, class Visit>
HWY_INLINE void for_each_entry(const Strided<Element>& run, Tile<T> tile, Visit visit) {
  const Strided<Element> local = run;  // stores of vectors may alias anything behind a reference
  const auto each = [&](auto cols) LANEWISE_LAMBDA {
    for (Index i = 0; i < local.rows; ++i) {
      repeat(cols, [&](int j) LANEWISE_LAMBDA {
        visit(i * local.row_stride + j * local.col_stride, tile(i, j));
      });
    }
  };
  if (!with_fixed<1, kUnrolledCols>(local.cols, each)) each(static_cast<int>(local.cols));
}

/// Whether the run holds dense matrices too small for a block, and the tile is full and unpadded.
template <class T, class Element>
HWY_INLINE bool is_tiny_and_dense(const Strided<Element>& run, Group group, Tile<T> tile) {
  return run.batch_stride < kBlockEntries<T> && group.count == kLanes<T> && run.is_dense() &&
         tile.stride == run.cols;
}

/// Whether a full tile and its matrices are each one line, which is the usual case.
template <class T, class Element>
HWY_INLINE bool is_one_line(const Strided<Element>& run, Group group, Tile<T> tile) {
  return kLanes<T> > 1 && group.count == kLanes<T> && run.row_stride == run.cols &&
         (run.col_stride == 1 || run.cols == 1) && tile.stride == run.cols &&
         run.rows * run.cols >= kBlockEntries<T> && run.batch_stride != 0;
}

/// Whether each entry of a full tile's matrices lies side by side, as in a fused function.
template <class T, class Element>
HWY_INLINE bool is_in_lanes(const Strided<Element>& run, Group group) {
  return run.batch_stride == 1 && group.count == kLanes<T>;
}

template <class T>
HWY_NOINLINE void load_as_stored(const Strided<const T>& from, Group group, Tile<T> tile,
                                 std::optional<Triangle> only) {
  const LaneAddresses<const T> addresses(from, group);
  const T* first = from.from(group.first).data;
  if (from.batch_stride == 0 || group.count == 1) {
    return for_each_entry(from, tile, [&](Index offset, Pack<T>& pack) LANEWISE_LAMBDA {
      pack = splat(first[offset]);
    });
  }
  if constexpr (kLanes<T> > 1) {
    if (is_tiny_and_dense(from, group, tile)) {
      with_fixed<2, kBlockEntries<T> - 1>(from.batch_stride, [&](auto size) LANEWISE_LAMBDA {
        load_dense<size>(first, tile.data);
      });
      return;
    }
    const auto line = [&](Index offset, int length, Pack<T>* packs, Index step)
                          LANEWISE_LAMBDA { load_line(addresses + offset, length, packs, step); };
    if (for_each_line(from, tile, only, line)) return;
    for_each_entry(from, tile, [&](Index offset, Pack<T>& pack) LANEWISE_LAMBDA {
      LANEWISE_UNROLL
      for (int lane = 0; lane < kLanes<T>; ++lane)
        set_lane(pack, lane, *(addresses + offset)(lane));
    });
  }
}

template <class T>
HWY_NOINLINE void store_anyhow(Tile<T> tile, const Strided<T>& to, Group group) {
  const LaneAddresses<T> addresses(to, group);
  T* first = to.from(group.first).data;
  if (group.count == 1) {
    return for_each_entry(to, tile, [&](Index offset, Pack<T>& pack) LANEWISE_LAMBDA {
      first[offset] = get_lane(pack, 0);
    });
  }
  if constexpr (kLanes<T> > 1) {
    if (is_tiny_and_dense(to, group, tile)) {
      with_fixed<2, kBlockEntries<T> - 1>(
          to.batch_stride, [&](auto size) LANEWISE_LAMBDA { store_dense<size>(tile.data, first); });
      return;
    }
    const auto line = [&](Index offset, int length, Pack<T>* packs, Index step)
                          LANEWISE_LAMBDA { store_line(packs, step, length, addresses + offset); };
    if (for_each_line(to, tile, {}, line)) return;
    for_each_entry(to, tile, [&](Index offset, Pack<T>& pack) LANEWISE_LAMBDA {
      LANEWISE_UNROLL
      for (int lane = 0; lane < kLanes<T>; ++lane)
        *(addresses + offset)(lane) = get_lane(pack, lane);
    });
  }
}

}  // namespace

template <class T>
void load_tile(const Strided<const T>& from, Group group, Tile<T> tile,
               std::optional<Triangle> only) {
  if (is_in_lanes<T>(from, group)) {
    const T* const first = from.data + group.first;
    for_each_entry<4>(from, tile, [first](Index offset, Pack<T>& pack) LANEWISE_LAMBDA {
      load_dense<1>(first + offset, &pack);
    });
  } else if (is_one_line(from, group, tile) && (!only || from.rows <= kWholeTriangle<T>)) {
    if constexpr (kLanes<T> > 1) {
      const auto address = [first = from.from(group.first).data, step = from.batch_stride](int lane)
                               LANEWISE_LAMBDA { return first + lane * step; };
      load_line(address, static_cast<int>(from.rows * from.cols), tile.data, 1);
    }
  } else {
    load_as_stored(from, group, tile, only);
  }
  if (kIsComplex<T> && from.conjugated) {
    for_each_entry(from, tile, [](Index, Pack<T>& pack) LANEWISE_LAMBDA { pack = conj(pack); });
  }
}

template <class T>
void store_tile(Tile<T> tile, const Strided<T>& to, Group group) {
  if (is_in_lanes<T>(to, group)) {
    T* const first = to.data + group.first;
    return for_each_entry<4>(to, tile, [first](Index offset, Pack<T>& pack) LANEWISE_LAMBDA {
      store_dense<1>(&pack, first + offset);
    });
  }
  if (!is_one_line(to, group, tile)) return store_anyhow(tile, to, group);
  if constexpr (kLanes<T> > 1) {
    const auto address = [first = to.from(group.first).data, step = to.batch_stride](int lane)
                             LANEWISE_LAMBDA { return first + lane * step; };
    store_line(tile.data, 1, static_cast<int>(to.rows * to.cols), address);
  }
}

LANEWISE_INSTANTIATE_FUNCTION(load_tile);
LANEWISE_INSTANTIATE_FUNCTION(store_tile);

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
