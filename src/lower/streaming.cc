#include "lower/streaming.h"

#include <algorithm>

namespace lanewise::ssa {
namespace {

Index block_words(const Builder& builder) { return kBlockBytes / size_of(builder.real()); }

/// Row k of the transposed squares.
Id transposed(Builder& builder, std::span<const Id> rows, Index k) {
  const auto interleaved = [&](Index half, Id a, Id b) {
    return builder.compute(half == 0 ? Opcode::interleave_lower : Opcode::interleave_upper, a, b);
  };
  if (rows.size() == 2) return interleaved(k, rows[0], rows[1]);
  const Id even = interleaved(k / 2, rows[0], rows[2]);
  return interleaved(k % 2, even, interleaved(k / 2, rows[1], rows[3]));
}

}  // namespace

Id load_streamed(Builder& builder, std::int32_t array, Index word) {
  const Index size = builder[array].size;
  const Index block = block_words(builder);
  if (size == 1) return builder.load(array, {0});
  const Index first = std::min(word / block * block, std::max<Index>(size - block, 0));
  std::vector<Id> rows;
  rows.reserve(block);
  for (Index item = 0; item < block; ++item)
    rows.push_back(builder.load(array, {item * size + first}));
  return transposed(builder, rows, word - first);
}

void store_streamed(Builder& builder, std::int32_t array, std::span<const Id> words) {
  const Index size = std::ssize(words);
  const Index block = block_words(builder);
  if (size == 1) return builder.store(array, {0}, words[0]);
  for (Index start = 0; start < size && size >= block; start += block) {
    const Index first = std::min(start, size - block);
    for (Index item = 0; item < block; ++item)
      builder.store(array, {item * size + first},
                    transposed(builder, words.subspan(first, block), item));
  }
  for (Index half = 0; half < 2 && size == 2 && block == 4; ++half)
    builder.store(array, {half * block}, transposed(builder, words, half));
  if (size != 3 || block != 4) return;

  // Each of three items spills a word into the next. The fourth starts a word early instead, with
  // the third's last, which two interleavings bring to its lane.
  const std::array forward{words[0], words[1], words[2], words[2]};
  for (Index item = 0; item < 3; ++item)
    builder.store(array, {item * size}, transposed(builder, forward, item));
  const Id upper = builder.compute(Opcode::interleave_upper, words[2], words[2]);
  const std::array early{builder.compute(Opcode::interleave_lower, upper, upper), words[0],
                         words[1], words[2]};
  builder.store(array, {3 * size - 1}, transposed(builder, early, 3));
}

}  // namespace lanewise::ssa
