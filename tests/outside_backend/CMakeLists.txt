# A program of its own, since it adds to the registry and must not see the library's private headers.
find_package(GTest REQUIRED)
add_executable(lanewise_outside_backend_test outside_backend_test.cc)
target_link_libraries(lanewise_outside_backend_test PRIVATE lanewise::lanewise GTest::gmock_main)
target_compile_options(lanewise_outside_backend_test PRIVATE -O0)
add_test(NAME outside_backend COMMAND lanewise_outside_backend_test --gtest_brief=1)

if(LANEWISE_PYTHON)
  add_library(lanewise_host_gpu MODULE host_gpu.cc)
  target_link_libraries(lanewise_host_gpu PRIVATE lanewise)
  target_link_options(lanewise_host_gpu PRIVATE "LINKER:--exclude-libs,ALL")
  set_target_properties(lanewise_host_gpu PROPERTIES
    CXX_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY "${PROJECT_SOURCE_DIR}/tests/python")
endif()
