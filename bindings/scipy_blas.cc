// BLAS and LAPACK from the function pointers that SciPy exports for Cython.
#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>

#include "backends/cpu/blas.h"
#include "python_call.h"

namespace nb = nanobind;

namespace lanewise::cpu {

Blas load_blas() {
  const bindings::WithGil gil;
  const nb::object scipy =
      nb::steal(bindings::unless_exiting(PyImport_ImportModule, "lanewise._scipy_blas"));
  if (!scipy) throw nb::python_error();
  const auto find = [&](const std::string& routine) {
    return nb::cast<nb::capsule>(scipy.attr("ROUTINES")[routine.c_str()]);
  };
  Blas table;
  for (std::size_t type = 0; type < 4; ++type) {
    const std::string prefix(1, "sdcz"[type]);
    const nb::capsule getrf = find(prefix + "getrf");
    // A capsule is named after its signature, which shows a SciPy built with 64-bit sizes.
    if (!std::string_view(getrf.name()).starts_with("void (int *")) return {};
    table.getrf[type] = reinterpret_cast<Blas::Getrf*>(getrf.data());
    table.gemm[type] = reinterpret_cast<Blas::Gemm*>(find(prefix + "gemm").data());
  }
  const auto fill = [&]<class Routine>(std::array<Routine*, 2>& pair, const char* narrow,
                                       const char* wide) {
    pair = {reinterpret_cast<Routine*>(find(narrow).data()),
            reinterpret_cast<Routine*>(find(wide).data())};
  };
  fill(table.syevd, "ssyevd", "dsyevd");
  fill(table.heevd, "cheevd", "zheevd");
  fill(table.gesdd, "sgesdd", "dgesdd");
  fill(table.complex_gesdd, "cgesdd", "zgesdd");
  fill(table.gees, "sgees", "dgees");
  fill(table.complex_gees, "cgees", "zgees");
  fill(table.geevx, "sgeevx", "dgeevx");
  fill(table.complex_geevx, "cgeevx", "zgeevx");
  table.name = nb::cast<std::string>(scipy.attr("NAME"));
  return table;
}

}  // namespace lanewise::cpu
