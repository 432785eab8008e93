# The back end for NVIDIA.
set(LANEWISE_CUDA AUTO CACHE STRING "Build the CUDA back end: ON, OFF, or AUTO if a GPU and nvcc are found")
set_property(CACHE LANEWISE_CUDA PROPERTY STRINGS AUTO ON OFF)
if(NOT LANEWISE_CUDA)
  return()
endif()

find_program(LANEWISE_NVIDIA_SMI nvidia-smi)
set(gpus "")
if(LANEWISE_NVIDIA_SMI)
  execute_process(COMMAND "${LANEWISE_NVIDIA_SMI}" --list-gpus OUTPUT_VARIABLE gpus ERROR_QUIET)
endif()
if(LANEWISE_CUDA STREQUAL "AUTO")
  if(NOT gpus MATCHES "GPU 0")
    return()
  endif()
  include(CheckLanguage)
  check_language(CUDA)
  find_package(CUDAToolkit 12.2 QUIET)
  if(NOT CMAKE_CUDA_COMPILER OR NOT CUDAToolkit_FOUND OR CMAKE_VERSION VERSION_LESS 3.25)
    message(WARNING "There is a GPU, but building for it takes CUDA 12.2 and CMake 3.25, or newer")
    return()
  endif()
endif()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  if(gpus MATCHES "GPU 0")
    set(CMAKE_CUDA_ARCHITECTURES native)
  else()
    set(CMAKE_CUDA_ARCHITECTURES 80-real 90)
  endif()
endif()
enable_language(CUDA)
# CMake before 3.25.2 does not know this flag, and would fall back to C++17.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
find_package(CUDAToolkit 12.2 REQUIRED GLOBAL)

file(GLOB vendor_sources vendor/cu*.cc)
add_library(lanewise_cuda STATIC ${host_sources} ${kernel_sources} ${vendor_sources})
add_library(lanewise::cuda ALIAS lanewise_cuda)
set_target_properties(lanewise_cuda PROPERTIES
  POSITION_INDEPENDENT_CODE ON EXPORT_NAME cuda CUDA_STANDARD 20 CUDA_RUNTIME_LIBRARY None
  CUDA_COMPILER_LAUNCHER "${CMAKE_CXX_COMPILER_LAUNCHER}")
target_link_libraries(lanewise_cuda
  PUBLIC lanewise CUDA::cudart
  PRIVATE CUDA::cublas CUDA::cusolver "$<BUILD_INTERFACE:lanewise_internal>")

# Only the fused multiply-adds that the source spells out, as on the CPU. The host code only launches.
set(flags --expt-relaxed-constexpr -fmad=false -Xcompiler=-O1)
# No kernel may spill registers or keep an array in local memory. The tests try this on one that does.
set(LANEWISE_CUDA_STRICT_FLAGS -Werror=all-warnings
  -Xptxas=--warn-on-spills,--warn-on-local-memory-usage,--warning-as-error CACHE INTERNAL "")
if(LANEWISE_WERROR)
  # But for the sine of a huge angle, whose reduction in CUDA's library has such an array.
  set(strict_sources ${kernel_sources})
  list(FILTER strict_sources EXCLUDE REGEX "/ops/map\\.cu$")
  set_source_files_properties(${strict_sources} PROPERTIES COMPILE_OPTIONS "${LANEWISE_CUDA_STRICT_FLAGS}")
endif()
target_compile_options(lanewise_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${flags}>")

if(LANEWISE_PYTHON OR LANEWISE_TESTS)
  add_library(lanewise_cuda_module MODULE module.cc)
  target_link_libraries(lanewise_cuda_module PRIVATE lanewise_cuda "$<BUILD_INTERFACE:lanewise_internal>")
  set_target_properties(lanewise_cuda_module PROPERTIES OUTPUT_NAME lanewise_cuda)
  lanewise_make_loadable(lanewise_cuda_module)
endif()
