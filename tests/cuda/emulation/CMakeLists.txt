find_package(Boost REQUIRED CONFIG COMPONENTS context)
set(sanitizers -fsanitize=address,alignment,signed-integer-overflow -fno-sanitize-recover=all)
set(LANEWISE_EMULATION_SANITIZERS ${sanitizers} PARENT_SCOPE)

add_library(lanewise_emulated_nvrtc MODULE nvrtc.cc)
target_include_directories(lanewise_emulated_nvrtc SYSTEM PRIVATE ${cuda_headers})
list(JOIN sanitizers " " flags)
target_compile_definitions(lanewise_emulated_nvrtc PRIVATE "LANEWISE_COMPILE=\"${CMAKE_CXX_COMPILER} \
-std=c++20 -w -fPIC -shared -fno-builtin -ffp-contract=off ${flags} --param=asan-stack=0 \
-include '${CMAKE_CURRENT_SOURCE_DIR}/include/generated.h'\"")

function(add_emulation name)
  add_library(${name} STATIC blocks.cc driver.cc modules.cc runtime.cc ${ARGN})
  target_include_directories(${name} PUBLIC include ..)
  target_include_directories(${name} SYSTEM PUBLIC ${cuda_headers})
  target_link_libraries(${name} PUBLIC lanewise lanewise_internal PRIVATE Boost::context)
  target_compile_options(${name} PRIVATE -O2 PUBLIC -Wno-unknown-pragmas)
  # Generated kernels find the emulation's names in the executable.
  target_link_options(${name} PUBLIC ${sanitizers} -rdynamic)
  target_compile_definitions(${name} INTERFACE "LANEWISE_EMULATED_NVRTC=\"$<TARGET_FILE:lanewise_emulated_nvrtc>\"")
  add_dependencies(${name} lanewise_emulated_nvrtc)
endfunction()

add_emulation(lanewise_emulation cublas.cc cusolver.cc)
add_emulation(lanewise_amd_emulation)
target_compile_definitions(lanewise_amd_emulation PUBLIC LANEWISE_AMD)
