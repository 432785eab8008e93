#include "tile/builder.h"

namespace lanewise {
namespace {

/// Hands out the lowest gap that fits, which keeps a tile compact.
class Room {
 public:
  Index take(Index size) {
    constexpr int kMostTried = 64;  // which keeps planning linear
    int tried = 0;
    for (auto gap = gaps_.begin(); gap != gaps_.end() && tried < kMostTried; ++gap, ++tried) {
      const auto [start, length] = *gap;
      if (length < size) continue;
      gaps_.erase(gap);
      if (length > size) gaps_.emplace(start + size, length - size);
      return start;
    }
    top_ += size;
    most_ = std::max(most_, top_);
    return top_ - size;
  }

  void give_back(Index start, Index size) {
    if (const auto next = gaps_.extract(start + size)) size += next.mapped();
    if (const auto after = gaps_.lower_bound(start); after != gaps_.begin()) {
      const auto before = std::prev(after);
      if (before->first + before->second == start) {
        start = before->first;
        size += gaps_.extract(before).mapped();
      }
    }
    if (start + size == top_) {
      top_ = start;
    } else {
      gaps_.emplace(start, size);
    }
  }

  [[nodiscard]] Index most() const { return most_; }

 private:
  std::map<Index, Index> gaps_;
  Index top_ = 0, most_ = 0;
};

}  // namespace

Index Instruction::cost() const {
  constexpr Index kOfACall = 8;
  if (kind == Kind::product) return Index{rows} * cols * (depth + 1) / 2 + 1;
  return Index{rows} * cols * (kind == Kind::call ? kOfACall : kind == Kind::map ? 1 : 2);
}

Plane Builder::block(Index rows, Index cols) {
  if (std::ssize(block_of_) + rows * cols > std::numeric_limits<Entry>::max())
    throw std::bad_alloc();
  const auto first = static_cast<Entry>(block_of_.size());
  block_of_.resize(first + rows * cols, static_cast<int>(blocks_.size()));
  blocks_.push_back({first, rows * cols});
  return Plane::of(rows, cols,
                   [&](int i, int j) { return first + static_cast<Entry>(i * cols + j); });
}

Plane Builder::constant(Index rows, Index cols, FunctionRef<double(int)> value) {
  Plane plane = block(rows, cols);
  blocks_.back().is_kept = true;
  for (int e = 0; e < plane.size(); ++e) {
    plan_.constants.emplace_back(plane[e], value(e));
    known_.emplace(plane[e], value(e));
  }
  return plane;
}

Plane Builder::accumulator(Index rows, Index cols) {
  Plane plane = constant(rows, cols, [](int) { return 0.0; });
  for (const Entry entry : plane.entries) known_.erase(entry);
  return plane;
}

std::optional<std::vector<double>> Builder::values_of(const Plane& x) const {
  std::vector<double> values;
  for (int e = 0; e < x.size(); ++e) {
    const auto found = known_.find(x[e]);
    if (found == known_.end()) return std::nullopt;
    values.push_back(found->second);
  }
  return values;
}

Plane Builder::number(double value, Index rows, Index cols) {
  Entry& entry = numbers_[value];
  if (entry == kZero && value != 0) entry = constant(1, 1, [&](int) { return value; })[0];
  return Plane::of(rows, cols, [&](int, int) { return entry; });
}

void Builder::emit(Instruction instruction, std::span<const Plane> written,
                   std::span<const Plane> read, bool for_each_tile) {
  const auto append = [&](std::span<const Plane> planes) {
    for (const Plane& x : planes) {
      for (int e = 0; e < x.size(); ++e) plan_.table.push_back(x[e]);
    }
    return std::ssize(plan_.table) - instruction.first;
  };
  instruction.first = std::ssize(plan_.table);
  instruction.written = append(written);
  instruction.count = append(read);
  const bool varies =
      for_each_tile || !std::ranges::all_of(read, [&](const Plane& x) { return is_shared(x); });
  for (const Plane& x : written) blocks_[block_of_[x[0]]].is_shared = !varies;
  (varies ? for_each_tile_ : shared_).push_back(instruction);
}

int Builder::keep(KernelCall call) {
  plan_.calls.push_back(std::move(call));
  return static_cast<int>(plan_.calls.size()) - 1;
}

bool Builder::is_shared(const Plane& x) const {
  return std::ranges::all_of(x.entries,
                             [&](Entry entry) { return blocks_[block_of_[entry]].is_shared; });
}

std::optional<Placed> Builder::placed(const Plane& x) const {
  const Placed steps{
      {}, x.rows, x.cols, x.rows > 1 ? x(1, 0) - x[0] : x.cols, x.cols > 1 ? x[1] - x[0] : 1};
  for (int e = 0; e < x.size(); ++e) {
    const Index expected = x[0] + e / x.cols * steps.row_step + e % x.cols * steps.col_step;
    if (x[e] != expected || block_of_[x[e]] != block_of_[x[0]]) return {};
  }
  return steps;
}

std::span<Index> Builder::entries_of(const Instruction& instruction) {
  return std::span(plan_.table).subspan(instruction.first, instruction.count);
}

/// Keeps the entries of a map that are needed.
void Builder::narrow(Instruction& map, const std::vector<bool>& needed) {
  const std::span<Index> entries = entries_of(map);
  std::vector<int> kept;
  for (int e = 0; e < map.rows; ++e) {
    if (needed[entries[e]]) kept.push_back(e);
  }
  Index count = 0;
  for (Index first = 0; first < map.count; first += map.rows) {
    for (const int e : kept) entries[count++] = entries[first + e];
  }
  map.count = count;
  map.written = map.rows = static_cast<int>(kept.size());
}

/// Also notes each block's last reader.
void Builder::drop_idle_work() {
  using Kind = Instruction::Kind;
  std::vector<bool> needed(block_of_.size());
  for (Index i = std::ssize(plan_.instructions) - 1; i >= 0; --i) {
    Instruction& instruction = plan_.instructions[i];
    if (instruction.kind == Kind::map) narrow(instruction, needed);
    const std::span<Index> entries = entries_of(instruction);
    const auto is_read = [&](Index entry) { return blocks_[block_of_[entry]].last_read >= 0; };
    const bool has_effect = instruction.kind >= Kind::check;
    if (!has_effect && std::ranges::none_of(entries.first(instruction.written), is_read)) {
      instruction.count = 0;
      continue;
    }
    for (const Index entry : entries.subspan(instruction.written)) needed[entry] = true;
    for (const Index entry : entries) {
      Block& block = blocks_[block_of_[entry]];
      block.last_read = std::max(block.last_read, i);
    }
  }
}

void Builder::place_blocks() {
  Room room;
  const auto place = [&](Block& block) {
    if (block.place < 0) block.place = room.take(block.size);
  };
  for (Block& block : blocks_) {
    if (block.is_kept && block.last_read >= 0) place(block);
  }
  for (Index i = 0; i < std::ssize(plan_.instructions); ++i) {
    const std::span<Index> entries = entries_of(plan_.instructions[i]);
    for (const Index entry : entries) place(blocks_[block_of_[entry]]);
    for (Index& entry : entries) {
      Block& block = blocks_[block_of_[entry]];
      entry += block.place - block.first;
      const bool serves_every_tile = block.is_kept || (block.is_shared && i >= plan_.shared);
      if (block.last_read != i || serves_every_tile) continue;
      room.give_back(block.place, block.size);
      block.last_read = -1;
    }
  }
  plan_.entries = room.most();
}

TilePlan Builder::finish() && {
  const auto is_idle = [](const Instruction& instruction) { return instruction.count == 0; };
  plan_.instructions = std::move(shared_);
  plan_.shared = std::ssize(plan_.instructions);
  plan_.instructions.insert(plan_.instructions.end(), for_each_tile_.begin(), for_each_tile_.end());
  drop_idle_work();
  place_blocks();
  plan_.shared -= std::ranges::count_if(std::span(plan_.instructions).first(plan_.shared), is_idle);
  std::erase_if(plan_.instructions, is_idle);
  std::erase_if(plan_.constants,
                [&](const auto& constant) { return blocks_[block_of_[constant.first]].place < 0; });
  for (auto& [entry, value] : plan_.constants) {
    const Block& block = blocks_[block_of_[entry]];
    entry += block.place - block.first;
  }
  return std::move(plan_);
}

}  // namespace lanewise
