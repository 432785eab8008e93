// Hands very large matrices to BLAS and LAPACK. They bring their own threads, so this happens only
// on the calling thread, and only when the caller has not asked for fewer than all the CPUs.
#pragma once

#include "backends/cpu/chunk.h"

namespace lanewise::cpu {

/// False, with nothing done, if the product is too small or has a layout that BLAS cannot take.
bool try_vendor_matmul(const MatmulTask& given, const Team& team);

bool vendor_lu_pays(Index m, Index n, const Team& team);

/// Factors a column-major m x n matrix in place.
void vendor_lu(DType dtype, void* a, Index m, Index n, std::int32_t* pivots);

/// The entries to allocate for a matrix of the eigensolver or the SVD. Given a row of one as its
/// vector, OpenBLAS's complex gemv reads an entry of the column after the last.
constexpr Index vendor_room(Index rows, Index cols) { return rows * (cols + 1); }

bool vendor_eigh_pays(Index n, const Team& team);

/// Solves the eigenproblem of a column-major lower triangle, which the vectors overwrite. False if
/// LAPACK fails.
bool vendor_eigh(DType dtype, void* a, Index n, void* w, bool with_vectors);

/// For m >= n, and so many left `vectors`: 0, n or m.
bool vendor_svd_pays(Index m, Index n, Index vectors, const Team& team);

/// All the matrices are column-major, and `a` is used up. False if LAPACK fails.
bool vendor_svd(DType dtype, void* a, Index m, Index n, void* s, void* u, Index vectors, void* vh);

bool vendor_schur_pays(Index n, const Team& team);

/// The matrices are column-major. `a` becomes t. False if LAPACK fails.
bool vendor_schur(DType dtype, void* a, Index n, void* z);

/// Likewise, with no scaling, and `a` is used up. For a real matrix `w` holds the real parts and
/// then the imaginary ones, and a pair's columns of `v` are the parts of its first vector. `v` may
/// be null.
bool vendor_eig(DType dtype, void* a, Index n, void* w, void* v);

}  // namespace lanewise::cpu
