// The kernels of a fused function's tile, but for those on single entries: see core/tiles.h.
#include "backends/cpu/lanes/tile.h"
#include "backends/cpu/ops/map/map.h"
#include "backends/table.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

/// The sums of a block, for a pair of vectors, fill the registers but for those of one step.
constexpr int kBlockRows = kRegisters == 16 ? 3 : 4;
constexpr int kBlockCols = kRegisters == 16 ? 2 : 3;

/// Returns the end of the block's part of the table.
template <class R, int kRows, int kCols>
HWY_INLINE const Index* multiply_block(const Index* a, const Index* bt, const Index* c,
                                       const TileStep& step, Index base, Index bytes) {
  const Index* const a_end = a + Index{kRows} * step.depth;
  const auto alpha = static_cast<R>(step.alpha);
  const bool adds = step.adds;
  for (const Index end = base + bytes; base < end; base += 2 * kVectorBytes<R>) {
    Vec<R> sums[kRows * kCols][2];
    const auto each_term = [&](const Index* column, const Index* row, auto take) LANEWISE_LAMBDA {
      repeat(Fixed<2>(), [&](int half) LANEWISE_LAMBDA {
        const Index start = base + half * kVectorBytes<R>;
        Vec<R> right[kCols];
        repeat(Fixed<kCols>(),
               [&](int j) LANEWISE_LAMBDA { right[j] = vector_at<R>(start + row[j]); });
        repeat(Fixed<kRows>(), [&](int i) LANEWISE_LAMBDA {
          const Vec<R> left = vector_at<R>(start + column[i]);
          repeat(Fixed<kCols>(),
                 [&](int j) LANEWISE_LAMBDA { take(sums[i * kCols + j][half], left, right[j]); });
        });
      });
    };
    const auto store = [&](auto finish) LANEWISE_LAMBDA {
      repeat(Fixed<kRows * kCols>(), [&](int e) LANEWISE_LAMBDA {
        const Index to = base + c[e];
        const Vec<R> first = finish(sums[e][0], e, 0);
        const Vec<R> second = finish(sums[e][1], e, kVectorBytes<R>);
        set_vector_at<R>(to, first);
        set_vector_at<R>(to + kVectorBytes<R>, second);
      });
    };
    each_term(a, bt, [](Vec<R>& sum, Vec<R> x, Vec<R> y) LANEWISE_LAMBDA { sum = hn::Mul(x, y); });
    for (const Index *column = a + kRows, *row = bt + kCols; column != a_end;
         column += kRows, row += kCols) {
      each_term(column, row, [](Vec<R>& sum, Vec<R> x, Vec<R> y) LANEWISE_LAMBDA {
        sum = hn::MulAdd(x, y, sum);
      });
    }
    if (adds) {
      store([&](Vec<R> sum, int e, Index at) LANEWISE_LAMBDA {
        return hn::MulAdd(sum, reals<R>(alpha), vector_at<R>(base + c[kRows * kCols + e] + at));
      });
    } else {
      store([&](Vec<R> sum, int, Index) LANEWISE_LAMBDA { return hn::Mul(sum, reals<R>(alpha)); });
    }
  }
  return c + (adds ? 2 : 1) * kRows * kCols;
}

template <class R, int kRows>
HWY_NOINLINE const Index* multiply_panel(const Index* a, const Index* bt, const Index* c,
                                         const TileStep& given, Index base, Index bytes) {
  const TileStep step = given;  // stores of vectors may alias anything behind a reference
  for_blocks<kBlockCols>(0, step.cols, [&](int /*j*/, auto width) LANEWISE_LAMBDA {
    c = multiply_block<R, kRows, width>(a, bt, c, step, base, bytes);
    bt += Index{width} * step.depth;
  });
  return c;
}

template <class R>
void multiply_entries(const TileStep& step, Index base, Index bytes) {
  const Index* const bt = step.entries + Index{step.rows} * step.depth;
  const Index* c = bt + Index{step.cols} * step.depth;
  for_blocks<kBlockRows>(0, step.rows, [&](int i, auto height) LANEWISE_LAMBDA {
    c = multiply_panel<R, height>(step.entries + Index{i} * step.depth, bt, c, step, base, bytes);
  });
}

template <class R>
void separate_entries(const TileStep& step, Index base, Index bytes) {
  const Index count = step.rows;
  for (const Index* entry = step.entries; entry != step.entries + count; ++entry) {
    for (Index at = 0; at < bytes; at += kVectorBytes<R>) {
      Vec<R> re, im;
      hn::LoadInterleaved2(Tag<R>(), reals_at<R>(base + entry[2 * count] + 2 * at), re, im);
      set_vector_at<R>(base + entry[0] + at, re);
      set_vector_at<R>(base + entry[count] + at, im);
    }
  }
}

template <class R>
void interleave_entries(const TileStep& step, Index base, Index bytes) {
  const Index count = step.rows;
  for (const Index* entry = step.entries; entry != step.entries + count; ++entry) {
    for (Index at = 0; at < bytes; at += kVectorBytes<R>) {
      hn::StoreInterleaved2(vector_at<R>(base + entry[count] + at),
                            vector_at<R>(base + entry[2 * count] + at), Tag<R>(),
                            reals_at<R>(base + entry[0] + 2 * at));
    }
  }
}

template <class R>
Strided<R> typed(const ItemRun& run) {
  return {static_cast<R*>(run.data), run.rows, run.cols, run.row_stride, run.col_stride,
          run.batch_stride};
}

template <class R>
void load_items(const ItemRun& run, std::byte* entries, Index bytes) {
  const Strided<const R> from = typed<R>(run);
  const Index groups = bytes / kVectorBytes<R>;
  const auto size = static_cast<int>(from.rows * from.cols);
  auto* const packs = reinterpret_cast<Pack<R>*>(entries);
  if constexpr (kLanes<R> > 1) {
    const bool is_full = run.count == groups * kLanes<R>;
    if (is_full && from.is_flat() && size >= kBlockEntries<R>) {
      for (Index g = 0; g < groups; ++g) {
        const auto address = [first = from.from(g * kLanes<R>).data, step = from.batch_stride](
                                 int lane) LANEWISE_LAMBDA { return first + lane * step; };
        load_line(address, size, packs + g, groups);
      }
      return;
    }
    const auto load_tiny = [&](auto few) LANEWISE_LAMBDA {
      for (Index g = 0; g < groups; ++g) {
        Pack<R> own[few];
        load_dense<few>(from.from(g * kLanes<R>).data, own);
        repeat(few, [&](int e) LANEWISE_LAMBDA { packs[e * groups + g] = own[e]; });
      }
    };
    if (is_full && from.is_dense() && with_fixed<1, kBlockEntries<R> - 1>(size, load_tiny)) return;
  }
  const Scratch<Pack<R>> own(size);
  for (Index g = 0; g < groups; ++g) {
    const Index first = std::min(g * kLanes<R>, run.count - 1);
    const Group group{first, static_cast<int>(std::min<Index>(kLanes<R>, run.count - first))};
    load_tile<R>(from, group, {own.data(), from.cols}, {});
    for (int e = 0; e < size; ++e) packs[e * groups + g] = own[e];
  }
}

template <class R>
void store_items(const ItemRun& run, std::byte* entries, Index bytes) {
  const Strided<R> to = typed<R>(run);
  const Index groups = bytes / kVectorBytes<R>;
  const auto size = static_cast<int>(to.rows * to.cols);
  const auto* const packs = reinterpret_cast<const Pack<R>*>(entries);
  if constexpr (kLanes<R> > 1) {
    const bool is_full = run.count == groups * kLanes<R>;
    if (is_full && to.is_flat() && size >= kBlockEntries<R>) {
      for (Index g = 0; g < groups; ++g) {
        const auto address = [first = to.from(g * kLanes<R>).data, step = to.batch_stride](int lane)
                                 LANEWISE_LAMBDA { return first + lane * step; };
        store_line(packs + g, groups, size, address);
      }
      return;
    }
    const auto store_tiny = [&](auto few) LANEWISE_LAMBDA {
      for (Index g = 0; g < groups; ++g) {
        Pack<R> own[few];
        repeat(few, [&](int e) LANEWISE_LAMBDA { own[e] = packs[e * groups + g]; });
        store_dense<few>(own, to.from(g * kLanes<R>).data);
      }
    };
    if (is_full && to.is_dense() && with_fixed<1, kBlockEntries<R> - 1>(size, store_tiny)) return;
  }
  const Scratch<Pack<R>> own(size);
  for (const Group group : Groups<R>{run.count}) {
    for (int e = 0; e < size; ++e) own[e] = packs[e * groups + group.first / kLanes<R>];
    store_tile<R>({own.data(), to.cols}, to, group);
  }
}

template <class R>
TileKernels kernels_of() {
  return {kVectorBytes<R>, map_kernels<R>(),    multiply_entries<R>,   kBlockRows,
          kBlockCols,      separate_entries<R>, interleave_entries<R>, load_items<R>,
          store_items<R>};
}

}  // namespace

void add_tiles(KernelTable& table) { table.add_tiles(kernels_of<float>(), kernels_of<double>()); }

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
