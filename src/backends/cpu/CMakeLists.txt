if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  set(possible avx512 avx2 portable)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$")
  set(possible neon portable)
else()
  set(possible portable)
endif()
set(LANEWISE_SIMD_TARGETS "${possible}" CACHE STRING
  "Instruction sets to compile kernels for: any of ${possible}, or none")

file(GLOB sources CONFIGURE_DEPENDS *.cc codegen/*.cc)
target_sources(lanewise PRIVATE ${sources})

# GCC 12 vectorises the scalar loop `sum = z.re * z.re + (z.im * z.im + sum)` with a term counted twice.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 14)
  set(options_portable -fno-tree-loop-vectorize)
  set_property(SOURCE large_schur.cc TARGET_DIRECTORY lanewise
    APPEND PROPERTY COMPILE_OPTIONS ${options_portable})
endif()

include(CMakeDependentOption)
cmake_dependent_option(LANEWISE_SYSTEM_BLAS
  "Use the system's OpenBLAS, or the one that BLA_VENDOR names, for very large matrices" ON
  "NOT SKBUILD" OFF)
if(LANEWISE_SYSTEM_BLAS)
  if(NOT BLA_VENDOR)
    set(BLA_VENDOR OpenBLAS)  # any at all might be the reference BLAS, far slower than our kernels
  endif()
  set(BLA_SIZEOF_INTEGER 4)
  find_package(LAPACK)
  if(LAPACK_FOUND)
    target_link_libraries(lanewise PRIVATE LAPACK::LAPACK)
    set_property(SOURCE system_blas.cc TARGET_DIRECTORY lanewise
      APPEND PROPERTY COMPILE_DEFINITIONS LANEWISE_SYSTEM_BLAS)
  endif()
endif()

set(targets "")  # fastest first
foreach(name IN LISTS possible)
  if(name IN_LIST LANEWISE_SIMD_TARGETS)
    list(APPEND targets ${name})
  endif()
endforeach()
foreach(name IN LISTS LANEWISE_SIMD_TARGETS)
  if(NOT name IN_LIST possible AND NOT LANEWISE_SIMD_TARGETS STREQUAL "none")
    message(FATAL_ERROR "LANEWISE_SIMD_TARGETS: ${name} is not one of ${possible}")
  endif()
endforeach()
option(LANEWISE_HOST_ONLY "Of those, compile only the fastest that this machine has" OFF)
if(LANEWISE_HOST_ONLY AND targets)
  if(avx2 IN_LIST possible)
    file(TOUCH "${CMAKE_CURRENT_BINARY_DIR}/empty.cc")
    execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -march=native -dM -E "${CMAKE_CURRENT_BINARY_DIR}/empty.cc"
      OUTPUT_VARIABLE macros COMMAND_ERROR_IS_FATAL ANY)
    if(NOT macros MATCHES "__AVX512BW__")
      list(REMOVE_ITEM targets avx512)
    endif()
    if(NOT macros MATCHES "__AVX2__")
      list(REMOVE_ITEM targets avx2)
    endif()
  endif()
  list(POP_FRONT targets fastest)
  set(targets "${fastest}")
endif()
lanewise_write_list(backends/cpu/targets.h LANEWISE_FOR_EACH_TARGET ${targets})
lanewise_list_files(backends/cpu/ops LANEWISE_FOR_EACH_CPU_FILE)
if(NOT targets)
  return()
endif()

include("${PROJECT_SOURCE_DIR}/cmake/Headers.cmake")
if(avx2 IN_LIST targets OR avx512 IN_LIST targets)
  lanewise_find_headers(Xbyak HEADER xbyak/xbyak.h
    REPOSITORY https://github.com/herumi/xbyak.git TAG v6.68
    PACKAGES "libxbyak-dev (Debian, Ubuntu) or xbyak (conda-forge)")
  target_include_directories(lanewise SYSTEM PRIVATE "${LANEWISE_XBYAK_INCLUDE_DIR}")
  set_property(SOURCE codegen/x86.cc TARGET_DIRECTORY lanewise
    APPEND PROPERTY COMPILE_DEFINITIONS LANEWISE_XBYAK)
endif()

lanewise_find_headers(Highway HEADER hwy/highway.h
  REPOSITORY https://github.com/google/highway.git TAG 1.0.3
  PACKAGES "libhwy-dev (Debian, Ubuntu), highway-devel (Fedora), highway (Homebrew) or libhwy (conda-forge)")
set(highway_target_avx512 HWY_AVX3)
set(highway_target_avx2 HWY_AVX2)
set(highway_target_neon HWY_NEON)
set(highway_target_portable HWY_SCALAR)
# Or GCC copies a complex pack in 16-byte pieces, and each vector load of the copy stalls.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 12)
  set(options_avx2 -mmove-max=256 -mstore-max=256)
endif()
# Highway's NEON code is marked "+crypto", and GCC will not inline it into implicit constructors,
# which carry no such mark. The kernels use none of those instructions.
if(NOT APPLE)  # where it is the default
  set(options_neon -march=armv8-a+crypto)
endif()

set(LANEWISE_KERNEL_OPTIONS "" CACHE STRING "Further compiler options, for the SIMD kernels alone")

# One object library for each instruction set: see simd/target.h.
file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS ops/*.cc simd/*.cc lanes/*.cc blocked/*.cc gemm/*.cc)
foreach(name IN LISTS targets)
  add_library(lanewise_${name} OBJECT ${kernel_sources})
  set_target_properties(lanewise_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_features(lanewise_${name} PRIVATE cxx_std_20)
  target_include_directories(lanewise_${name} PRIVATE "${PROJECT_SOURCE_DIR}/include")
  target_include_directories(lanewise_${name} SYSTEM PRIVATE "${LANEWISE_HIGHWAY_INCLUDE_DIR}")
  target_link_libraries(lanewise_${name} PRIVATE lanewise_internal)
  # Without its debug checks Highway is headers alone, so nothing links to it.
  target_compile_definitions(lanewise_${name} PRIVATE LANEWISE_TARGET=${name}
    HWY_BASELINE_TARGETS=${highway_target_${name}} HWY_COMPILE_ONLY_STATIC HWY_IS_DEBUG_BUILD=0)
  target_compile_options(lanewise_${name} PRIVATE
    ${arithmetic_options} ${options_${name}} -fvisibility=hidden -Wno-psabi
    ${LANEWISE_KERNEL_OPTIONS})
  lanewise_precompile(lanewise_${name} <hwy/highway.h>)
  # For Windows, GCC spills vectors as if the stack were aligned for them, which it is not.
  if(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    target_compile_options(lanewise_${name} PRIVATE -Wa,-muse-unaligned-vector-move)
  endif()
  # The larger files would spend a tenth of their time collecting the compiler's garbage.
  target_compile_options(lanewise_${name} PRIVATE
    $<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=786432>)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND NOT name STREQUAL "portable")
    # Highway silences these in the intrinsics, by pragmas that a precompiled header forgets.
    target_compile_options(lanewise_${name} PRIVATE -Wno-uninitialized -Wno-maybe-uninitialized)
  endif()
  target_sources(lanewise PRIVATE $<TARGET_OBJECTS:lanewise_${name}>)
endforeach()
