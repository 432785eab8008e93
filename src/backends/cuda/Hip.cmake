# The same back end for AMD. It is a shared library, since its internals have the names of CUDA's.
option(LANEWISE_HIP "Build the HIP back end" OFF)
set(LANEWISE_HIP_ARCHITECTURES gfx90a CACHE STRING "AMD GPUs to build for, all with wavefronts of 64")
if(NOT LANEWISE_HIP)
  return()
endif()

# From ROCm 7.2 no macro tells a kernel the width of its wavefront, so the architecture must.
foreach(architecture IN LISTS LANEWISE_HIP_ARCHITECTURES)
  if(NOT architecture MATCHES "^gfx[89]")
    message(FATAL_ERROR "The HIP back end needs wavefronts of 64 lanes, as gfx8 and gfx9 have. "
      "LANEWISE_HIP_ARCHITECTURES names ${architecture}.")
  endif()
endforeach()

set(roots ENV ROCM_PATH /opt/rocm)
find_program(LANEWISE_HIPCC hipcc HINTS ${roots} PATH_SUFFIXES bin REQUIRED)
find_library(LANEWISE_HIP_RUNTIME amdhip64 HINTS ${roots} PATH_SUFFIXES lib REQUIRED)
find_path(LANEWISE_HIP_INCLUDE_DIR hip/hip_runtime_api.h HINTS ${roots} PATH_SUFFIXES include REQUIRED)

set(definitions LANEWISE_HIP LANEWISE_AMD)
list(TRANSFORM definitions PREPEND -D OUTPUT_VARIABLE flags)
list(TRANSFORM LANEWISE_HIP_ARCHITECTURES PREPEND --offload-arch= OUTPUT_VARIABLE architectures)
# Only the fused multiply-adds that the source spells out, and subnormal numbers kept, as on the CPU.
list(APPEND flags ${architectures} -std=c++20 -O2 -fPIC -fvisibility=hidden
  -ffp-contract=off -fno-gpu-flush-denormals-to-zero -fhip-fp32-correctly-rounded-divide-sqrt
  "-I${PROJECT_SOURCE_DIR}/include" "-I${PROJECT_SOURCE_DIR}/src" "-I${LANEWISE_GENERATED_DIR}")
if(LANEWISE_WERROR)
  list(APPEND flags -Werror)
endif()

# CMake's own HIP language refuses hipcc, and does not find Debian's ROCm.
set(hipcc "${CMAKE_COMMAND}" -E env HIP_PLATFORM=amd "${LANEWISE_HIPCC}" ${flags})
set(objects "")
foreach(source IN LISTS kernel_sources)
  file(RELATIVE_PATH name "${CMAKE_CURRENT_SOURCE_DIR}" "${source}")
  string(MAKE_C_IDENTIFIER "${name}" stem)
  set(object "${CMAKE_CURRENT_BINARY_DIR}/hip_${stem}.o")
  add_custom_command(OUTPUT "${object}" DEPENDS "${source}" DEPFILE "${object}.d" VERBATIM
    COMMAND ${hipcc} -MD -MF "${object}.d" -c "${source}" -o "${object}"
    COMMENT "Building HIP object ${name}")
  list(APPEND objects "${object}")
endforeach()

add_library(lanewise_hip_host OBJECT ${host_sources} module.cc vendor/none.cc)
set_target_properties(lanewise_hip_host PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
target_compile_definitions(lanewise_hip_host PRIVATE ${definitions} __HIP_PLATFORM_AMD__)
target_include_directories(lanewise_hip_host SYSTEM PRIVATE "${LANEWISE_HIP_INCLUDE_DIR}")
target_link_libraries(lanewise_hip_host PRIVATE lanewise lanewise_internal)

add_library(lanewise_hip SHARED $<TARGET_OBJECTS:lanewise_hip_host> ${objects})
add_library(lanewise::hip ALIAS lanewise_hip)
set_target_properties(lanewise_hip PROPERTIES EXPORT_NAME hip)
target_link_libraries(lanewise_hip PUBLIC lanewise PRIVATE "${LANEWISE_HIP_RUNTIME}")
lanewise_make_loadable(lanewise_hip)

# A check that takes seconds: hipcc reads all the kernels as one file, and generates no code.
list(JOIN kernel_sources "\"\n#include \"" paths)
file(CONFIGURE OUTPUT hip_kernels.cu CONTENT "#include \"${paths}\"\n")
add_custom_target(lanewise_hip_syntax VERBATIM COMMAND ${hipcc} -fsyntax-only -c hip_kernels.cu)
add_dependencies(lanewise_hip_syntax lanewise_hip_host)
