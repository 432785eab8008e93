// The derivatives of a loop, which are loops too.
#pragma once

#include "autodiff/linearisation.h"

namespace lanewise {

/// Reverse mode keeps the carries of every trip, if they have at most this many entries in all.
/// Otherwise it keeps checkpoints within that bound, and runs the trips between them again.
inline constexpr Index kMostKeptEntries = 8192;

/// `loop` has its inputs and results in the graph that is being recorded.
Linearised linearise_loop(const Linearisation& linearisation, const Step& loop,
                          const Values& tangents, const Marks& wanted);

}  // namespace lanewise
