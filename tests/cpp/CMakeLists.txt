find_package(GTest REQUIRED)

# Matrices, operands in every layout, the table of operations and its residuals.
file(GLOB sources CONFIGURE_DEPENDS support/*.cc)
add_library(lanewise_test_support STATIC ${sources})
target_include_directories(lanewise_test_support PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(lanewise_test_support PUBLIC lanewise lanewise_internal GTest::gmock)

# What every back end must pass. An executable that links these defines `test::platform()`.
file(GLOB sources CONFIGURE_DEPENDS suites/*.cc)
add_library(lanewise_suites OBJECT ${sources})
target_link_libraries(lanewise_suites PUBLIC lanewise_test_support)

file(GLOB sources CONFIGURE_DEPENDS *_test.cc)
add_executable(lanewise_tests cpu_platform.cc ${sources})
target_link_libraries(lanewise_tests PRIVATE lanewise_suites)
set_source_files_properties(vendor_test.cc PROPERTIES
  COMPILE_DEFINITIONS LANEWISE_SYSTEM_BLAS=$<BOOL:${LANEWISE_SYSTEM_BLAS}>)
set_source_files_properties(table_test.cc PROPERTIES
  COMPILE_DEFINITIONS LANEWISE_PUBLIC_HEADERS="${PROJECT_SOURCE_DIR}/include/lanewise")

# For ThreadSanitizer, which has nothing to find in the rest.
add_executable(lanewise_thread_tests EXCLUDE_FROM_ALL cpu_platform.cc threads_test.cc)
target_link_libraries(lanewise_thread_tests PRIVATE lanewise_test_support GTest::gmock_main)

# Test bodies do no arithmetic, and GoogleTest's macros take long to optimise.
target_compile_options(lanewise_suites PRIVATE -O0)
target_compile_options(lanewise_tests PRIVATE -O0)
target_compile_options(lanewise_test_support PRIVATE -O2)
foreach(target test_support suites tests)
  lanewise_precompile(lanewise_${target} <gmock/gmock.h>)
endforeach()

set(shards 4)
foreach(shard RANGE 1 ${shards})
  math(EXPR index "${shard} - 1")
  add_test(NAME cpu_${shard}_of_${shards} COMMAND lanewise_tests --gtest_brief=1)
  # A filter that matches nothing would otherwise pass.
  set_tests_properties(cpu_${shard}_of_${shards} PROPERTIES FAIL_REGULAR_EXPRESSION "\\] 0 tests\\."
    LABELS cpu ENVIRONMENT "GTEST_TOTAL_SHARDS=${shards};GTEST_SHARD_INDEX=${index}")
endforeach()
