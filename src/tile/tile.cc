#include "tile/tile.h"

#include <cstring>
#include <numeric>

#include "backends/any_element.h"
#include "ir/primitives.h"

namespace lanewise {

Tile::Tile(const TileCode& code)
    : code_(code),
      arguments_(code.lowered.graph->arguments.size()),
      word_(size_of(code.lowered.program.real)),
      space_(code),
      sums_{nullptr, code.bytes, code.bytes},
      addresses_(code.lowered.operands.size() * (code.bytes / code.pass_bytes)) {
  Index sums = 0;
  for (const std::int32_t k : code.lowered.operands) {
    if (staged_.size() >= arguments_ && is_shared(staged_.size())) sums += array(k).size;
    const bool is_streamed = array(k).role == ssa::Array::Role::streamed;
    staged_.push_back(is_streamed
                          ? space_.allocate(array(k).size * code.pass_bytes + ssa::kBlockBytes)
                          : nullptr);
  }
  sums_.first = space_.allocate(sums * code.bytes);
}

void Tile::move(const ItemRun& run, const Entries& entries, bool loads) const {
  if (run.dtype == code_.lowered.program.real && run.offsets == nullptr)
    return (loads ? code_.kernels.load : code_.kernels.store)(run, entries);
  const Index size = size_of(run.dtype);
  with_real_of(std::min(size, word_), [&]<class Part>(Part) {  // little-endian
    const Index parts = size / Index{sizeof(Part)};
    for (Index item = 0; item < (loads ? entries.bytes / word_ : run.count); ++item) {
      Part* const matrix =
          static_cast<Part*>(run.data) + parts * run.offset_of(std::min(item, run.count - 1));
      std::byte* held = entries.first + item * word_;
      for (Index i = 0; i < run.rows; ++i) {
        for (Index j = 0; j < run.cols; ++j) {
          Part* const given = matrix + parts * (i * run.row_stride + j * run.col_stride);
          for (Index part = 0; part < parts; ++part, held += entries.stride)
            loads ? std::memcpy(held, given + part, sizeof(Part))
                  : std::memcpy(given + part, held, sizeof(Part));
        }
      }
    }
  });
}

void Tile::load(bool shared, const TileItems& items, Index passes) {
  for (std::size_t i = 0; i < arguments_; ++i) {
    const ssa::Array& x = array(code_.lowered.operands[i]);
    if (staged_[i] != nullptr || is_shared(i) != shared || x.place < 0 || x.size == 0) continue;
    move(items.operands[i], in_passes(code_.lowered.operands[i], passes), true);
  }
}

/// The last pass of a run works on copies of the streamed operands, since it would go beyond them.
void Tile::aim(const TileItems& items, Index passes) {
  const std::size_t count = staged_.size();
  for (std::size_t i = 0; i < count; ++i) {
    if (code_.lowered.layouts[i] != OperandLayout::dense) continue;
    const Index size = array(code_.lowered.operands[i]).size;
    auto* const data = static_cast<std::byte*>(items.operands[i].data);
    for (Index pass = 0; pass < passes; ++pass)
      addresses_[pass * count + i] = data + pass * size * code_.pass_bytes;
    if (items.continues || staged_[i] == nullptr) continue;
    addresses_[(passes - 1) * count + i] = staged_[i];
    const Index lanes = code_.pass_bytes / word_;
    for (Index lane = 0; lane < lanes && i < arguments_; ++lane) {
      const Index item = std::min((passes - 1) * lanes + lane, items.count - 1);
      std::memcpy(staged_[i] + lane * size * word_, data + item * size * word_, size * word_);
    }
  }
}

void Tile::prepare(std::uint64_t call, const TileItems& items) {
  if (std::exchange(prepared_for_, call) == call) return;
  load(true, items, code_.bytes / code_.pass_bytes);
  space_.compute(true, code_.items(), addresses_);
}

std::int32_t Tile::status_word(Index entry, Index item) const {
  std::int32_t low = 0;
  std::memcpy(&low, entries_of(code_.lowered.status)[entry] + item * word_, sizeof low);
  return low;
}

std::int32_t Tile::run(const TileItems& items, std::vector<Index>& doubted) {
  const Index lanes = code_.pass_bytes / word_;
  const Index passes = (items.count + lanes - 1) / lanes;
  load(false, items, passes);
  aim(items, passes);
  space_.compute(false, items.count, addresses_);

  std::int32_t alarms = 0;
  if (code_.lowered.status >= 0) {
    const auto* const words =
        reinterpret_cast<const std::int32_t*>(entries_of(code_.lowered.status).first);
    alarms = std::accumulate(words, words + items.count * word_ / 4, 0, std::bit_or());
  }
  Entries totals = sums_;
  for (std::size_t i = arguments_; i < staged_.size(); ++i) {
    const ssa::Array& x = array(code_.lowered.operands[i]);
    if (is_shared(i)) {
      add_to_sums(totals, entries_of(code_.lowered.operands[i]), x.size, items.count, alarms);
      totals = totals.from(x.size);
    } else if (staged_[i] == nullptr && x.size > 0) {
      move(items.operands[i], in_passes(code_.lowered.operands[i], passes), false);
    } else if (staged_[i] != nullptr && !items.continues) {
      const Index done = (passes - 1) * lanes;
      std::memcpy(static_cast<std::byte*>(items.operands[i].data) + done * x.size * word_,
                  staged_[i], (items.count - done) * x.size * word_);
    }
  }
  return alarms != 0 || items.info != nullptr ? report(items, alarms, doubted) : 0;
}

void Tile::add_to_sums(const Entries& totals, const Entries& terms, Index size, Index count,
                       std::int32_t alarms) const {
  const bool has_doubts = (alarms & Lowered::kDoubted) != 0;
  if (count == code_.items() && !has_doubts) return code_.kernels.add(totals, terms, size);
  with_real_of(word_, [&]<class R>(R) {
    for (Index item = 0; item < count; ++item) {
      if (has_doubts && status_word(0, item) == Lowered::kDoubted) continue;
      for (Index e = 0; e < size; ++e)
        reinterpret_cast<R*>(totals[e])[item] += reinterpret_cast<R*>(terms[e])[item];
    }
  });
}

std::int32_t Tile::report(const TileItems& items, std::int32_t alarms,
                          std::vector<Index>& doubted) const {
  const std::span outputs = items.operands.subspan(arguments_);
  std::int32_t flags = 0;
  for (Index item = 0; item < items.count; ++item) {
    const std::int32_t alarm = alarms != 0 ? status_word(0, item) : 0;
    if (alarm == Lowered::kDoubted) {
      doubted.push_back(item);
      continue;
    }
    flags |= alarm;
    if (items.info != nullptr)
      static_cast<std::int32_t*>(items.info->data)[items.info->offset_of(item)] =
          alarm != 0 ? status_word(1, item) : 0;
    for (int i = 0; i < std::ssize(outputs) && alarm != 0; ++i) {
      const double mark = failed_value(code_.lowered.graph->outputs[i].dtype());
      for_each_entry(outputs[i], item, [&](Index offset) {
        store_as(outputs[i].dtype, outputs[i].data, offset, mark);
      });
    }
  }
  return flags;
}

void Tile::drain(std::span<double> totals) {
  with_real_of(word_, [&]<class R>(R) {
    for (Index e = 0; e < std::ssize(totals); ++e) {
      std::array<double, 2> sums{};
      R* const terms = reinterpret_cast<R*>(sums_[e]);
      for (Index item = 0; item < code_.items(); ++item)
        sums[item % 2] += std::exchange(terms[item], 0);
      totals[e] += sums[0] + sums[1];
    }
  });
}

}  // namespace lanewise
