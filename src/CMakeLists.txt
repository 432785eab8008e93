find_package(Threads REQUIRED)

lanewise_list_files(ops LANEWISE_FOR_EACH_OPS_FILE)
lanewise_list_files(backends/reference/ops LANEWISE_FOR_EACH_REFERENCE_FILE)
include(backends/cuda/codegen/Texts.cmake)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS
  autodiff/*.cc core/*.cc fuse/*.cc ir/*.cc kernel/*.cc lower/*.cc ops/*.cc program/*.cc tile/*.cc
  backends/cuda/codegen/*.cc backends/reference/*.cc backends/textbook/*.cc)
add_library(lanewise ${sources} backends/built_in.cc backends/table.cc
  os/$<IF:$<PLATFORM_ID:Windows>,windows,posix>.cc)
add_library(lanewise::lanewise ALIAS lanewise)
set_target_properties(lanewise PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_features(lanewise PUBLIC cxx_std_20)
target_include_directories(lanewise PUBLIC
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>" "$<INSTALL_INTERFACE:include>")
target_link_libraries(lanewise PRIVATE "$<BUILD_INTERFACE:lanewise_internal>" Threads::Threads
  ${CMAKE_DL_LIBS} $<$<PLATFORM_ID:Windows>:synchronization>)
# Only the fused multiply-adds that the source spells out: the same-bits promise rests on it.
set(arithmetic_options -ffp-contract=off $<$<PLATFORM_ID:Linux>:-fno-semantic-interposition>)
target_compile_options(lanewise PRIVATE ${arithmetic_options})
lanewise_precompile(lanewise)
# These files are short, and would spend most of their time on the same headers.
foreach(group ops backends/reference/ops)
  file(GLOB members ${group}/*.cc)
  string(MAKE_C_IDENTIFIER ${group} name)
  set_source_files_properties(${members} PROPERTIES UNITY_GROUP ${name})
endforeach()
# Inlining the recorder into each algorithm would take several times as long, and gain nothing.
file(GLOB recorders CONFIGURE_DEPENDS lower/small_*.cc)
set_source_files_properties(${recorders} PROPERTIES COMPILE_OPTIONS -fno-inline SKIP_PRECOMPILE_HEADERS ON)
set_target_properties(lanewise PROPERTIES UNITY_BUILD ${LANEWISE_UNITY} UNITY_BUILD_MODE GROUP)

add_subdirectory(backends/cpu)
