#include "backends/cuda/launch.h"

#include <algorithm>

namespace lanewise::gpu {

Frame Launch::frame() const {
  const auto known = [](Index length, int tile) { return length == tile ? tile : Layout::kVaries; };
  return {threads,
          tiling.group,
          tiling.tile_rows,
          tiling.tile_cols,
          known(tiling.rows, tiling.tile_rows),
          known(tiling.cols, tiling.tile_cols)};
}

void for_each_launch(const Queue& queue, const Shape& batch, const LaunchShape& shape,
                     FunctionRef<void(const Launch&)> visit) {
  const Index group = shape.tiling.group;
  const Index boxes_each = shape.tiling.row_tiles() * shape.tiling.col_tiles();
  const Index limit = std::max<Index>(1, queue.tuning().max_blocks / boxes_each) * group;
  Grid::cover(batch, limit, [&](const Grid& grid) {
    Tiling tiling = shape.tiling;
    tiling.count = grid.extent(0);
    const dim3 blocks(static_cast<unsigned>(divide_up(tiling.count, group) * boxes_each),
                      static_cast<unsigned>(grid.extent(1)), static_cast<unsigned>(grid.extent(2)));
    visit({queue, grid, tiling, blocks, shape.threads, shape.shared.bytes()});
  });
}

int threads_for(Index work) {
  return static_cast<int>(std::clamp<Index>(round_up<Index>(work, kWarp), kWarp, kMaxBlock));
}

int at_most_batch(int group, const Shape& batch) {
  return static_cast<int>(std::min<Index>(group, *std::max_element(batch.begin(), batch.end())));
}

// Several blocks should fit a multiprocessor, so that one computes while others load. Teams take
// several of the tiniest matrices each, to spread the cost of starting a block.
LaunchShape teams_for(int lanes, int bytes_each) {
  constexpr int kFewestBytes = 16 * 1024;
  constexpr int kMostBytes = 24 * 1024;
  constexpr int kMostRounds = 8;
  int teams = (lanes == 1 ? 128 : 64) / lanes;
  while (teams * lanes > kWarp && teams * bytes_each > kMostBytes) teams /= 2;
  const int rounds =
      lanes > 1 ? 1 : std::clamp(kFewestBytes / (teams * bytes_each), 1, kMostRounds);
  return {{.group = teams * rounds}, teams * lanes};
}

}  // namespace lanewise::gpu
