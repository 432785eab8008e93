if(NOT TARGET lanewise_cuda)
  return()
endif()
option(LANEWISE_GPU_TESTS "Have CTest run the tests that need a GPU" OFF)
option(LANEWISE_EMULATION "Build and run the tests under emulation, which needs Boost.Context" OFF)
find_package(GTest REQUIRED)
# The emulation takes the toolkit's headers without its libraries.
get_target_property(cuda_headers CUDA::cudart INTERFACE_INCLUDE_DIRECTORIES)

# What runs both under emulation and on a GPU.
add_library(lanewise_device_suites OBJECT
  device_test.cc generated_test.cc programs.cc stored_programs_test.cc tiny_batches_test.cc tunings.cc)
target_include_directories(lanewise_device_suites SYSTEM PUBLIC ${cuda_headers})
target_link_libraries(lanewise_device_suites PUBLIC lanewise_test_support)

add_executable(lanewise_gpu_tests gpu_platform.cc)
target_link_libraries(lanewise_gpu_tests PRIVATE
  lanewise_suites lanewise_device_suites lanewise_cuda)

add_executable(lanewise_module_tests module_test.cc)
target_link_libraries(lanewise_module_tests PRIVATE lanewise GTest::gmock_main ${CMAKE_DL_LIBS})
add_dependencies(lanewise_module_tests lanewise_cuda_module)

add_executable(lanewise_compiler_tests compilers_test.cc)
target_link_libraries(lanewise_compiler_tests PRIVATE lanewise lanewise_internal GTest::gmock_main)

foreach(target device_suites gpu_tests module_tests compiler_tests)
  target_compile_options(lanewise_${target} PRIVATE -O0)
endforeach()

# Runs the tests that the filter selects in several processes. A further argument k makes it a
# sample, on the GPU, of every k-th.
function(add_suites label tuning shards filter)
  set(every 1)
  set(platform ${label})
  if(ARGN)
    set(every ${ARGN})
    set(platform gpu)
  endif()
  math(EXPR total "${every} * ${shards}")
  foreach(shard RANGE 1 ${shards})
    math(EXPR index "${every} * (${shard} - 1)")
    set(name ${label}_${tuning}_${shard}_of_${shards})
    add_test(NAME ${name} COMMAND lanewise_${platform}_tests --gtest_brief=1 --gtest_filter=${filter})
    set_tests_properties(${name} PROPERTIES LABELS ${label} ENVIRONMENT
      "LANEWISE_TUNING=${tuning};GTEST_TOTAL_SHARDS=${total};GTEST_SHARD_INDEX=${index}")
  endforeach()
endfunction()

# The tests of the device itself choose their own back ends, so they run once.
set(not_suites "Compiled*:DeviceTest.*:Generated*:StoredProgram.*:TinyBatches.*:HostSide.*:Vendor.*:Races.*:RemovedBarrier.*:Emulation.*")
# Equal bits and exact cancellation are promised for sizes that, as shipped, stay on chip.
set(lowered "-${not_suites}:*SameBits*:*TwoEqualRows*")
set(with_cusolver "Exact.*:*_solve:*_inv:*_lu_factor:*_det:*_rcond:*_eig*:*_qr:*_svd*:*_polar:*_lstsq:*_pinv")
# What runs under compute-sanitizer.
set(sanitized "TinyBatches.*")

if(LANEWISE_GPU_TESTS)
  add_suites(gpu standard 12 "*")
  add_suites(gpu blocked 2 "${lowered}")
  add_suites(gpu vendor 2 "${with_cusolver}${lowered}")

  # Neighbouring tests differ in operation or type, and each sweeps the tiers.
  add_suites(sample standard 12 "-${not_suites}" 13)
  add_suites(sample blocked 1 "${lowered}" 13)
  add_suites(sample vendor 1 "${with_cusolver}${lowered}" 13)
  # The device's own tests, and those that have found faults in the libraries, are not left to chance.
  set(sample_standard "DeviceTest.*:Eigh.*Alone*_float32:Exact.LongSums*:LargeMatrices.*_complex64_cholesky")
  set(sample_vendor "NotFinite.*_inv:NotFinite.*_solve:NotFinite.*_det:NotFinite.*_lu_factor")
  foreach(tuning standard vendor)
    add_test(NAME sample_${tuning}_chosen
      COMMAND lanewise_gpu_tests --gtest_brief=1 --gtest_filter=${sample_${tuning}})
    set_tests_properties(sample_${tuning}_chosen PROPERTIES LABELS sample ENVIRONMENT LANEWISE_TUNING=${tuning})
  endforeach()

  set(LANEWISE_SANITIZER compute-sanitizer CACHE STRING "NVIDIA's tool, by its path or on the PATH")
  foreach(tool memcheck racecheck synccheck)
    foreach(index RANGE 15)
      add_test(NAME ${tool}_${index} COMMAND "${LANEWISE_SANITIZER}" --tool ${tool} --error-exitcode 1
        $<TARGET_FILE:lanewise_gpu_tests> --gtest_brief=1 --gtest_filter=${sanitized})
      set_tests_properties(${tool}_${index} PROPERTIES LABELS ${tool} ENVIRONMENT
        "GTEST_TOTAL_SHARDS=16;GTEST_SHARD_INDEX=${index}")
    endforeach()
  endforeach()
endif()
if(NOT LANEWISE_EMULATION)
  return()
endif()

add_subdirectory(emulation)
get_target_property(sources lanewise_cuda SOURCES)
set_source_files_properties(${sources} PROPERTIES LANGUAGE CXX)

# The back end's own sources, through the host compiler. The emulation tells barriers apart by
# their addresses, so the optimiser must not duplicate calls.
function(add_emulated platform emulation)
  add_executable(lanewise_${platform}_tests emulated_platform.cc races_test.cc)
  add_library(lanewise_${platform}_backend OBJECT ${ARGN} exact_complex.cc exact_real.cc)
  target_link_libraries(lanewise_${platform}_backend PUBLIC ${emulation})
  target_compile_options(lanewise_${platform}_backend PRIVATE -O1 -ffp-contract=off
    "$<$<CXX_COMPILER_ID:GNU>:--param=asan-stack=0;-fno-thread-jumps>")
  target_link_libraries(lanewise_${platform}_tests PRIVATE
    lanewise_suites lanewise_device_suites lanewise_${platform}_backend)
  target_compile_options(lanewise_${platform}_tests PRIVATE -O0)
endfunction()

add_emulated(emulated lanewise_emulation ${sources})
target_sources(lanewise_emulated_tests PRIVATE
  barriers_test.cc compiled_test.cc emulation_test.cc host_side_test.cc vendor_test.cc)
set_source_files_properties(compiled_test.cc PROPERTIES
  COMPILE_DEFINITIONS "LANEWISE_REAL_NVRTC=\"${CUDA_nvrtc_LIBRARY}\"")
target_compile_definitions(lanewise_emulated_backend PRIVATE _GLIBCXX_ASSERTIONS)
target_compile_options(lanewise_emulated_backend PRIVATE ${LANEWISE_EMULATION_SANITIZERS})
set_source_files_properties(emulation_test.cc PROPERTIES COMPILE_OPTIONS "${LANEWISE_EMULATION_SANITIZERS}")
add_suites(emulated standard 4 "*")
add_test(NAME sanitized_tests_launch_every_kernel
  COMMAND lanewise_emulated_tests --gtest_brief=1 --gtest_filter=${sanitized})
set_tests_properties(sanitized_tests_launch_every_kernel PROPERTIES
  LABELS emulated ENVIRONMENT LANEWISE_EVERY_KERNEL=1)
add_suites(emulated generating 2 "-${not_suites}")
add_suites(emulated blocked 1 "${lowered}")
add_suites(emulated vendor 1 "${with_cusolver}${lowered}")

# As for AMD: 64 lanes, 64 KB of shared memory and no libraries.
list(FILTER sources EXCLUDE REGEX "/vendor/")
add_emulated(emulated_amd lanewise_amd_emulation ${sources}
  "${PROJECT_SOURCE_DIR}/src/backends/cuda/vendor/none.cc")
add_suites(emulated_amd standard 2 "*_float32*:*_complex128*:Races.*")

function(add_module_test runtime kind label)
  add_test(NAME ${runtime}_module COMMAND lanewise_module_tests --gtest_brief=1)
  set_tests_properties(${runtime}_module PROPERTIES LABELS ${label} ENVIRONMENT
    "LANEWISE_MODULE=$<TARGET_FILE:${kind}>;LANEWISE_MODULE_NAME=${runtime}")
endfunction()
add_module_test(cuda lanewise_cuda_module emulated)
if(TARGET lanewise_hip)
  add_module_test(hip lanewise_hip emulated_amd)
endif()

add_test(NAME run_time_compilers COMMAND lanewise_compiler_tests --gtest_brief=1)
set_tests_properties(run_time_compilers PROPERTIES LABELS emulated)

add_test(NAME local_memory_is_refused
  COMMAND "${CMAKE_CUDA_COMPILER}" -arch=sm_90 -cubin ${LANEWISE_CUDA_STRICT_FLAGS}
          "${CMAKE_CURRENT_SOURCE_DIR}/local_array.cu" -o local_array.cubin)
set_tests_properties(local_memory_is_refused PROPERTIES
  LABELS emulated PASS_REGULAR_EXPRESSION "error +: Local memory used")
