// The general eigenproblem for one large matrix at a time, in scalar code or by LAPACK.
#pragma once

#include "backends/cpu/chunk.h"
#include "backends/general_task.h"

namespace lanewise::cpu {

void large_schur(const GeneralTask& task, const Chunk& chunk);

/// LAPACK does the reduction, the iteration and the substitution. For the calling thread alone.
void large_schur_by_lapack(const GeneralTask& task, const Chunk& chunk);
void large_triangular(const TriangularTask& task, const Chunk& chunk);

}  // namespace lanewise::cpu
