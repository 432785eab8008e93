// The few routines of BLAS and LAPACK that can beat our own kernels, as a table of pointers.
#pragma once

#include <array>
#include <string>

namespace lanewise::cpu {

/// Fortran's conventions: column-major, with 32-bit sizes. Each array is in the order s, d, c, z,
/// which is that of `DType`. An empty name means that there is no BLAS.
struct Blas {
  using Gemm = void(const char* trans_a, const char* trans_b, const int* m, const int* n,
                    const int* k, const void* alpha, const void* a, const int* lda, const void* b,
                    const int* ldb, const void* beta, void* c, const int* ldc);
  using Getrf = void(const int* m, const int* n, void* a, const int* lda, int* pivots, int* info);
  /// These end with the lengths of their strings, which compiled Fortran expects.
  using Syevd = void(const char* job, const char* triangle, const int* n, void* a, const int* lda,
                     void* w, void* work, const int* lwork, int* iwork, const int* liwork,
                     int* info, std::size_t, std::size_t);
  using Heevd = void(const char* job, const char* triangle, const int* n, void* a, const int* lda,
                     void* w, void* work, const int* lwork, void* rwork, const int* lrwork,
                     int* iwork, const int* liwork, int* info, std::size_t, std::size_t);
  using Gesdd = void(const char* job, const int* m, const int* n, void* a, const int* lda, void* s,
                     void* u, const int* ldu, void* vh, const int* ldvh, void* work,
                     const int* lwork, int* iwork, int* info, std::size_t);
  using ComplexGesdd = void(const char* job, const int* m, const int* n, void* a, const int* lda,
                            void* s, void* u, const int* ldu, void* vh, const int* ldvh, void* work,
                            const int* lwork, void* rwork, int* iwork, int* info, std::size_t);
  using Gees = void(const char* job, const char* sort, void* select, const int* n, void* a,
                    const int* lda, int* sorted, void* wr, void* wi, void* z, const int* ldz,
                    void* work, const int* lwork, int* bwork, int* info, std::size_t, std::size_t);
  using ComplexGees = void(const char* job, const char* sort, void* select, const int* n, void* a,
                           const int* lda, int* sorted, void* w, void* z, const int* ldz,
                           void* work, const int* lwork, void* rwork, int* bwork, int* info,
                           std::size_t, std::size_t);
  /// `Values` are the eigenvalues: two arrays of parts, or one of complex numbers.
  template <class... Values>
  using Geevx = void(const char* balance, const char* left, const char* right, const char* sense,
                     const int* n, void* a, const int* lda, Values... w, void* vl, const int* ldvl,
                     void* vr, const int* ldvr, int* low, int* high, void* scale, void* norm,
                     void* rconde, void* rcondv, void* work, const int* lwork, void* more_work,
                     int* info, std::size_t, std::size_t, std::size_t, std::size_t);

  std::string name;
  std::array<Gemm*, 4> gemm{};
  std::array<Getrf*, 4> getrf{};
  std::array<Syevd*, 2> syevd{};  ///< s, d
  std::array<Heevd*, 2> heevd{};  ///< c, z
  std::array<Gesdd*, 2> gesdd{};
  std::array<ComplexGesdd*, 2> complex_gesdd{};
  std::array<Gees*, 2> gees{};
  std::array<ComplexGees*, 2> complex_gees{};
  std::array<Geevx<void*, void*>*, 2> geevx{};
  std::array<Geevx<void*>*, 2> complex_geevx{};
};

/// Called on first need. The library's definition, in system_blas.cc, is the system's BLAS. The
/// Python module has its own, of SciPy's, so that the linker leaves the system's out of a wheel.
Blas load_blas();

/// What `load_blas` gave.
const Blas& blas();

}  // namespace lanewise::cpu
