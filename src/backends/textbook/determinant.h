// Determinants and cofactors in numbers whose exponent never runs out. That is slow, so the fast
// kernels take only the matrices whose entries span most of their type's range here.
#pragma once

#include "lanewise/tasks.h"

namespace lanewise::textbook {

/// Computes a task's matrix at a position in its batch, and returns its `info` unreported.
std::int32_t compute(const DetTask& task, Index position);
void compute(const CofactorTask& task, Index position);

}  // namespace lanewise::textbook
