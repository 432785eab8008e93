find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# XLA's C interface is one header, which jaxlib ships. The module does not link to jaxlib.
if(NOT LANEWISE_XLA_INCLUDE_DIR)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c "import jaxlib; print(jaxlib.__path__[0] + '/include')"
    OUTPUT_VARIABLE LANEWISE_XLA_INCLUDE_DIR OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cc)
nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(_core PRIVATE lanewise lanewise_internal Python::NumPy ${CMAKE_DL_LIBS})
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # It has SciPy's BLAS, not the system's, and calls its own functions without a detour.
  target_link_options(_core PRIVATE LINKER:--as-needed,-Bsymbolic-functions)
endif()
target_include_directories(_core SYSTEM PRIVATE "${LANEWISE_XLA_INCLUDE_DIR}")
lanewise_precompile(_core <nanobind/nanobind.h>)
target_compile_definitions(_core PRIVATE LANEWISE_VERSION="${PROJECT_VERSION}")

if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION lanewise COMPONENT python)
else()
  # Beside the Python sources, so that PYTHONPATH=python is a working package.
  set_target_properties(_core PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_SOURCE_DIR}/python/lanewise")
endif()
