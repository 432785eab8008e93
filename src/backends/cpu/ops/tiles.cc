// The kernels of a fused function's tile: see core/tiles.h.
#include "backends/cpu/lanes/tile.h"
#include "backends/cpu/ops/tiles/interpreter.h"
#include "backends/table.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

template <class R>
Strided<R> typed(const ItemRun& run) {
  return {static_cast<R*>(run.data), run.rows, run.cols, run.row_stride, run.col_stride,
          run.batch_stride};
}

template <class R>
void load_items(const ItemRun& run, const Entries& entries) {
  const Strided<const R> from = typed<R>(run);
  const Index groups = entries.bytes / kVectorBytes<R>;
  const Index step = entries.stride / kVectorBytes<R>;
  const auto size = static_cast<int>(from.rows * from.cols);
  auto* const packs = reinterpret_cast<Pack<R>*>(entries.first);
  if constexpr (kLanes<R> > 1) {
    const bool is_full = run.count == groups * kLanes<R>;
    if (is_full && from.is_flat() && size >= kBlockEntries<R>) {
      for (Index g = 0; g < groups; ++g) {
        const auto address = [first = from.from(g * kLanes<R>).data, apart = from.batch_stride](
                                 int lane) LANEWISE_LAMBDA { return first + lane * apart; };
        load_line(address, size, packs + g, step);
      }
      return;
    }
    const auto load_tiny = [&](auto few) LANEWISE_LAMBDA {
      for (Index g = 0; g < groups; ++g) {
        Pack<R> own[few];
        load_dense<few>(from.from(g * kLanes<R>).data, own);
        repeat(few, [&](int e) LANEWISE_LAMBDA { packs[e * step + g] = own[e]; });
      }
    };
    if (is_full && from.is_dense() && with_fixed<1, kBlockEntries<R> - 1>(size, load_tiny)) return;
  }
  const Scratch<Pack<R>> own(size);
  for (Index g = 0; g < groups; ++g) {
    const Index first = std::min(g * kLanes<R>, run.count - 1);
    const Group group{first, static_cast<int>(std::min<Index>(kLanes<R>, run.count - first))};
    load_tile<R>(from, group, {own.data(), from.cols}, {});
    for (int e = 0; e < size; ++e) packs[e * step + g] = own[e];
  }
}

template <class R>
void store_items(const ItemRun& run, const Entries& entries) {
  const Strided<R> to = typed<R>(run);
  const Index groups = entries.bytes / kVectorBytes<R>;
  const Index step = entries.stride / kVectorBytes<R>;
  const auto size = static_cast<int>(to.rows * to.cols);
  const auto* const packs = reinterpret_cast<const Pack<R>*>(entries.first);
  if constexpr (kLanes<R> > 1) {
    const bool is_full = run.count == groups * kLanes<R>;
    if (is_full && to.is_flat() && size >= kBlockEntries<R>) {
      for (Index g = 0; g < groups; ++g) {
        const auto address = [first = to.from(g * kLanes<R>).data, apart = to.batch_stride](
                                 int lane) LANEWISE_LAMBDA { return first + lane * apart; };
        store_line(packs + g, step, size, address);
      }
      return;
    }
    const auto store_tiny = [&](auto few) LANEWISE_LAMBDA {
      for (Index g = 0; g < groups; ++g) {
        Pack<R> own[few];
        repeat(few, [&](int e) LANEWISE_LAMBDA { own[e] = packs[e * step + g]; });
        store_dense<few>(own, to.from(g * kLanes<R>).data);
      }
    };
    if (is_full && to.is_dense() && with_fixed<1, kBlockEntries<R> - 1>(size, store_tiny)) return;
  }
  const Scratch<Pack<R>> own(size);
  for (const Group group : Groups<R>{run.count}) {
    for (int e = 0; e < size; ++e) own[e] = packs[e * step + group.first / kLanes<R>];
    store_tile<R>({own.data(), to.cols}, to, group);
  }
}

template <class R>
void add_entries(const Entries& totals, const Entries& terms, Index count) {
  const Index groups = terms.bytes / kVectorBytes<R>;
  for (Index e = 0; e < count; ++e) {
    auto* const sums = reinterpret_cast<Pack<R>*>(totals[e]);
    const auto* const more = reinterpret_cast<const Pack<R>*>(terms[e]);
    for (Index g = 0; g < groups; ++g) sums[g] = add(sums[g], more[g]);
  }
}

template <class R>
void copy_entries(const Entries& to, const Entries& from, Index count) {
  const hn::ScalableTag<R> d;
  const Index words = to.bytes / Index{sizeof(R)};
  for (Index e = 0; e < count; ++e) {
    const R* const source = reinterpret_cast<const R*>(from[e]);
    R* const target = reinterpret_cast<R*>(to[e]);
    for (Index k = 0; k < words; k += kLanes<R>) hn::Store(hn::Load(d, source + k), d, target + k);
  }
}

template <class R>
Index pack_bits(const std::byte* entry, Index count, std::uint64_t* bits) {
  const hn::ScalableTag<R> d;
  constexpr Index kLanes = kVectorBytes<R> / Index{sizeof(R)};
  const R* const words = reinterpret_cast<const R*>(entry);
  Index found = 0;
  for (Index first = 0; first < count; first += 64) {
    const Index own = std::min<Index>(count - first, 64);
    std::uint64_t all = 0;
    for (Index k = 0; k < own; k += kLanes) {
      std::uint64_t some = 0;
      hn::StoreMaskBits(d, hn::Gt(hn::Load(d, words + first + k), hn::Zero(d)),
                        reinterpret_cast<std::uint8_t*>(&some));
      all |= some << k;
    }
    found += std::popcount(*bits++ = all & ~std::uint64_t{0} >> (64 - own));
  }
  return found;
}

template <class R>
TileKernels kernels_of() {
  return {.vector_bytes = kVectorBytes<R>,
          .has_fma = HWY_NATIVE_FMA != 0,
          .estimates_roots = HWY_TARGET == HWY_AVX3,
          .interpret = interpret<R>,
          .load = load_items<R>,
          .store = store_items<R>,
          .add = add_entries<R>,
          .copy = copy_entries<R>,
          .pack_bits = pack_bits<R>};
}

}  // namespace

void add_tiles(KernelTable& table) { table.add_tiles(kernels_of<float>(), kernels_of<double>()); }

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
