#include "backends/cpu/blocked/update.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

constexpr int kHeight = kRegisters > 16 ? 8 : 6;
/// Rows of a that stay in L2 while the strips of b pass through L1.
constexpr Index kBand = Index{16} * kHeight;

template <class T>
HWY_NOINLINE void subtract_band(Rows<T> c, Scalars<T> a, Rows<T> b, Index rows, Index vectors,
                                Index depth) {
  for_blocks<kStripVectors<T>>(Index{0}, vectors, [&](Index j, auto width) LANEWISE_LAMBDA {
    for_blocks<kHeight>(Index{0}, rows, [&](Index i, auto height) LANEWISE_LAMBDA {
      subtract_block<T, height, decltype(width)::value>(c.from(i, j), a.from(i, 0), b.from(0, j),
                                                        depth);
    });
  });
}

template <class T>
HWY_NOINLINE void substitute_strips(Scalars<T> lower, Diagonal<T> diagonal, Rows<T> x, Index n,
                                    Index vectors) {
  for_blocks<kStripVectors<T>>(Index{0}, vectors, [&](Index j, auto width) LANEWISE_LAMBDA {
    // The odd rows come first, where they have nothing before them to subtract.
    const auto block = [&](Index i, auto height) LANEWISE_LAMBDA {
      substitute_block<T, height, decltype(width)::value>(lower, diagonal, x.from(0, j), i);
    };
    with_fixed<1, kHeight - 1>(n % kHeight, [&](auto height) LANEWISE_LAMBDA { block(0, height); });
    for (Index i = n % kHeight; i < n; i += kHeight) block(i, Fixed<kHeight>());
  });
}

bool worth_sharing(Index rows, Index vectors, Index depth) {
  return static_cast<double>(rows * vectors * depth * kLanes<float>) > 2 * cutoffs::kSharedWork;
}

}  // namespace

template <class T>
void subtract_product(Rows<T> c, Scalars<T> a, Rows<T> b, Index rows, Index vectors, Index depth,
                      const Team& team) {
  if (rows <= 0) return;
  constexpr Index kPanel = 32;  // vectors
  const Index step = divide_up(depth, divide_up(depth, cutoffs::kProductDepth));
  const Index bands = divide_up(rows, kBand);
  const auto tile = [&](Index item) {
    const Index i = item % bands * kBand;
    const Index j = item / bands * kPanel;
    for (Index k = 0; k < depth; k += step) {
      subtract_band(c.from(i, j), a.from(i, k), b.from(k, j), std::min(kBand, rows - i),
                    std::min(kPanel, vectors - j), std::min(step, depth - k));
    }
  };
  const Index tiles = bands * divide_up(vectors, kPanel);
  if (worth_sharing(rows, vectors, depth)) return parallel_for(team, tiles, tile);
  for (Index item = 0; item < tiles; ++item) tile(item);
}

template <class T>
void substitute(Scalars<T> lower, Diagonal<T> diagonal, Rows<T> x, Index n, Index vectors,
                const Team& team) {
  if (n > cutoffs::kRecursion) {
    const Index top = round_up(n / 2, kHeight);
    substitute(lower, diagonal, x, top, vectors, team);
    subtract_product(x.from(top, 0), lower.from(top, 0), x, n - top, vectors, top, team);
    substitute(lower.from(top, top), diagonal.from(top), x.from(top, 0), n - top, vectors, team);
  } else if (worth_sharing(n, vectors, n / 2)) {
    constexpr Index kPanel = 4;
    parallel_for(team, divide_up(vectors, kPanel), [&](Index item) {
      substitute_strips(lower, diagonal, x.from(0, item * kPanel), n,
                        std::min(kPanel, vectors - item * kPanel));
    });
  } else {
    substitute_strips(lower, diagonal, x, n, vectors);
  }
}

LANEWISE_INSTANTIATE_FUNCTION(subtract_product);
LANEWISE_INSTANTIATE_FUNCTION(substitute);

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
