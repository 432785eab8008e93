# What users wrote against version 0.1.0. It sees the public headers alone, and must keep compiling
# and passing as it stands.
find_package(GTest REQUIRED)
add_executable(lanewise_released_test
  accelerator.cc backend_test.cc operations_test.cc types_test.cc)
target_link_libraries(lanewise_released_test PRIVATE lanewise::lanewise GTest::gmock_main)
target_compile_options(lanewise_released_test PRIVATE -O0)
add_test(NAME released COMMAND lanewise_released_test --gtest_brief=1)
