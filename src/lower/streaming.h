// Moves dense items between the caller's memory and lanes, as part of the program. That spares each
// entry a trip through the tile, and the shuffles overlap the arithmetic.
//
// A block of a vector has b words, and so b items. Loading the same b words of b items gives a
// square in each block, which two rounds of interleaving transpose, or one if b is 2.
#pragma once

#include "lower/builder.h"

namespace lanewise::ssa {

/// A word of each item of a streamed array. Items under a block long are read a little beyond.
Id load_streamed(Builder& builder, std::int32_t array, Index word);
/// All the words of each item.
void store_streamed(Builder& builder, std::int32_t array, std::span<const Id> words);

}  // namespace lanewise::ssa
