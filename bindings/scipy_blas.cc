// BLAS and LAPACK from the function pointers that SciPy exports for Cython.
#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>

#include "backends/cpu/blas.h"

namespace nb = nanobind;

namespace lanewise::cpu {

Blas load_blas() {
  const nb::gil_scoped_acquire gil;
  const auto find = [](const char* module, const std::string& routine) {
    return nb::cast<nb::capsule>(
        nb::module_::import_(module).attr("__pyx_capi__")[routine.c_str()]);
  };
  Blas table;
  for (std::size_t type = 0; type < 4; ++type) {
    const std::string prefix(1, "sdcz"[type]);
    const nb::capsule getrf = find("scipy.linalg.cython_lapack", prefix + "getrf");
    // A capsule is named after its signature, which shows a SciPy built with 64-bit sizes.
    if (!std::string_view(getrf.name()).starts_with("void (int *")) return {};
    table.getrf[type] = reinterpret_cast<Blas::Getrf*>(getrf.data());
    table.gemm[type] =
        reinterpret_cast<Blas::Gemm*>(find("scipy.linalg.cython_blas", prefix + "gemm").data());
  }
  const auto fill = [&]<class Routine>(std::array<Routine*, 2>& pair, const char* narrow,
                                       const char* wide) {
    pair = {reinterpret_cast<Routine*>(find("scipy.linalg.cython_lapack", narrow).data()),
            reinterpret_cast<Routine*>(find("scipy.linalg.cython_lapack", wide).data())};
  };
  fill(table.syevd, "ssyevd", "dsyevd");
  fill(table.heevd, "cheevd", "zheevd");
  fill(table.gesdd, "sgesdd", "dgesdd");
  fill(table.complex_gesdd, "cgesdd", "zgesdd");
  const nb::object scipy = nb::module_::import_("scipy");
  const nb::object built = scipy.attr("show_config")("dicts")["Build Dependencies"]["blas"];
  table.name = nb::cast<std::string>(
      nb::str("{} {}, from SciPy {}")
          .format(built["name"], built["version"], scipy.attr("__version__")));
  return table;
}

}  // namespace lanewise::cpu
