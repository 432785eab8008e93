#include "backends/cpu/blas.h"

#ifdef LANEWISE_SYSTEM_BLAS
// NOLINTBEGIN(readability-identifier-naming): Fortran's names
extern "C" {
lanewise::cpu::Blas::Gemm sgemm_, dgemm_, cgemm_, zgemm_;
lanewise::cpu::Blas::Getrf sgetrf_, dgetrf_, cgetrf_, zgetrf_;
lanewise::cpu::Blas::Syevd ssyevd_, dsyevd_;
lanewise::cpu::Blas::Heevd cheevd_, zheevd_;
lanewise::cpu::Blas::Gesdd sgesdd_, dgesdd_;
lanewise::cpu::Blas::ComplexGesdd cgesdd_, zgesdd_;
lanewise::cpu::Blas::Gees sgees_, dgees_;
lanewise::cpu::Blas::ComplexGees cgees_, zgees_;
lanewise::cpu::Blas::Geevx<void*, void*> sgeevx_, dgeevx_;
lanewise::cpu::Blas::Geevx<void*> cgeevx_, zgeevx_;
}
// NOLINTEND(readability-identifier-naming)
#endif

namespace lanewise::cpu {

Blas load_blas() {
#ifdef LANEWISE_SYSTEM_BLAS
  return {"the system's",
          {sgemm_, dgemm_, cgemm_, zgemm_},
          {sgetrf_, dgetrf_, cgetrf_, zgetrf_},
          {ssyevd_, dsyevd_},
          {cheevd_, zheevd_},
          {sgesdd_, dgesdd_},
          {cgesdd_, zgesdd_},
          {sgees_, dgees_},
          {cgees_, zgees_},
          {sgeevx_, dgeevx_},
          {cgeevx_, zgeevx_}};
#else
  return {};
#endif
}

}  // namespace lanewise::cpu
