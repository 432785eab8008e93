find_package(benchmark REQUIRED)

add_executable(lanewise_bench main.cc harness.cc lanewise.cc)
target_link_libraries(lanewise_bench PRIVATE lanewise lanewise_internal benchmark::benchmark)

# Each peer is optional, and registers its own benchmarks. It is compiled for this very machine.
function(add_peer name)
  target_sources(lanewise_bench PRIVATE ${name}.cc)
  set_source_files_properties(${name}.cc PROPERTIES COMPILE_OPTIONS -march=native)
  target_link_libraries(lanewise_bench PRIVATE ${ARGN})
  message(STATUS "Benchmark peer: ${name}")
endfunction()

find_package(Eigen3 QUIET NO_MODULE)
if(Eigen3_FOUND)
  add_peer(eigen Eigen3::Eigen)
  # GCC 12 warns about the undefined vectors in its own AVX-512 intrinsics.
  set_property(SOURCE eigen.cc APPEND PROPERTY
    COMPILE_OPTIONS -Wno-uninitialized $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
endif()

# Before MKL, which has symbols of the same names.
set(BLA_VENDOR OpenBLAS)
find_package(LAPACK QUIET)
if(LAPACK_FOUND)
  add_peer(openblas LAPACK::LAPACK)
endif()

find_library(LANEWISE_LIBXSMM xsmm)
if(LANEWISE_LIBXSMM AND LAPACK_FOUND)
  add_peer(libxsmm "${LANEWISE_LIBXSMM}" LAPACK::LAPACK ${CMAKE_DL_LIBS})
endif()

# PyPI's mkl-devel installs into the virtual environment, which CMAKE_PREFIX_PATH can name.
find_path(LANEWISE_MKL_INCLUDE_DIR mkl.h PATH_SUFFIXES mkl)
find_library(LANEWISE_MKL NAMES mkl_rt libmkl_rt.so.3 libmkl_rt.so.2)
if(LANEWISE_MKL_INCLUDE_DIR AND LANEWISE_MKL)
  add_peer(mkl "${LANEWISE_MKL}")
  target_include_directories(lanewise_bench SYSTEM PRIVATE "${LANEWISE_MKL_INCLUDE_DIR}")
endif()
