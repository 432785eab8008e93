find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/xla\\.cc$")
nanobind_add_module(_core FREE_THREADED NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(_core PRIVATE lanewise lanewise_internal Python::NumPy)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # It has SciPy's BLAS, not the system's, and calls its own functions without a detour.
  target_link_options(_core PRIVATE LINKER:--as-needed,-Bsymbolic-functions)
endif()
lanewise_precompile(_core <nanobind/nanobind.h>)
target_compile_definitions(_core PRIVATE LANEWISE_VERSION="${PROJECT_VERSION}")

# JAX's handlers need one header, that of XLA's C interface. The module does not link to jaxlib.
set(LANEWISE_JAX AUTO CACHE STRING "Build the handlers for JAX: ON, OFF, or AUTO for where jaxlib is")
foreach(option -s -E)  # -E sees through pip's isolation, to the environment being installed into
  if(LANEWISE_JAX AND NOT LANEWISE_XLA_INCLUDE_DIR)
    execute_process(
      COMMAND "${Python_EXECUTABLE}" ${option} -c "import jaxlib; print(jaxlib.__path__[0] + '/include')"
      OUTPUT_VARIABLE LANEWISE_XLA_INCLUDE_DIR OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  endif()
endforeach()
if(LANEWISE_JAX AND EXISTS "${LANEWISE_XLA_INCLUDE_DIR}/xla/ffi/api/c_api.h")
  file(TO_CMAKE_PATH "${LANEWISE_XLA_INCLUDE_DIR}" xla_headers)
  target_sources(_core PRIVATE xla.cc)
  target_include_directories(_core SYSTEM PRIVATE "${xla_headers}")
  set_property(SOURCE module.cc APPEND PROPERTY COMPILE_DEFINITIONS LANEWISE_JAX)
elseif(LANEWISE_JAX AND NOT LANEWISE_JAX STREQUAL "AUTO")
  message(FATAL_ERROR "LANEWISE_JAX needs xla/ffi/api/c_api.h: install jaxlib for "
    "${Python_EXECUTABLE}, or set LANEWISE_XLA_INCLUDE_DIR.")
else()
  message(STATUS "Building without the handlers for JAX")
endif()

if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION lanewise COMPONENT python)
else()
  # Beside the Python sources, so that PYTHONPATH=python is a working package.
  set_target_properties(_core PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_SOURCE_DIR}/python/lanewise")
endif()
