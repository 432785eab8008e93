cmake_minimum_required(VERSION 3.22)
project(lanewise VERSION 0.1.0 LANGUAGES CXX DESCRIPTION "Batched dense linear algebra")

option(LANEWISE_PYTHON "Build the Python extension module" OFF)
option(LANEWISE_TESTS "Build the C++ tests" OFF)
option(LANEWISE_BENCH "Build the C++ benchmark" OFF)
option(LANEWISE_WERROR "Treat warnings as errors" OFF)
option(LANEWISE_UNITY "Compile short files together" ON)

if(MSVC)
  message(FATAL_ERROR "lanewise needs GCC or Clang. On Windows, configure with "
    "-G Ninja -DCMAKE_CXX_COMPILER=clang++, or use MinGW.")
endif()

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_CXX_EXTENSIONS OFF)
  find_program(LANEWISE_CCACHE ccache)
  if(LANEWISE_CCACHE AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
    # These let ccache keep what uses a precompiled header, and share it among build folders.
    set(CMAKE_CXX_COMPILER_LAUNCHER "${CMAKE_COMMAND}" -E env "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}"
      CCACHE_SLOPPINESS=pch_defines,time_macros "${LANEWISE_CCACHE}")
  endif()
endif()

include(cmake/Lists.cmake)
include(cmake/Precompile.cmake)

# What the project's own targets compile with, and its users do not.
add_library(lanewise_internal INTERFACE)
target_include_directories(lanewise_internal INTERFACE
  "${PROJECT_SOURCE_DIR}/src" "${LANEWISE_GENERATED_DIR}")
target_compile_options(lanewise_internal INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;$<$<BOOL:${LANEWISE_WERROR}>:-Werror>>")

add_subdirectory(src)
add_subdirectory(src/backends/cuda)
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Install.cmake)
endif()

if(LANEWISE_PYTHON)
  add_subdirectory(bindings)
endif()
if(LANEWISE_BENCH)
  add_subdirectory(bench/cpp)
endif()
if(LANEWISE_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
  add_subdirectory(tests/cuda)
  add_subdirectory(tests/outside_backend)
endif()
