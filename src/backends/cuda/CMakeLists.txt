lanewise_list_files(backends/cuda/ops LANEWISE_FOR_EACH_CUDA_FILE)
file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS *.cu)
file(GLOB host_sources CONFIGURE_DEPENDS *.cc ops/*.cc)
list(FILTER host_sources EXCLUDE REGEX "/module\\.cc$")

# Puts a back end's shared library where the Python package looks for it. It takes from lanewise only
# the few objects that it refers to, and exports none of them, so the process keeps one registry.
function(lanewise_make_loadable target)
  target_link_options(${target} PRIVATE "LINKER:--exclude-libs,ALL,--no-undefined")
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden INSTALL_RPATH_USE_LINK_PATH ON)
  if(SKBUILD)
    install(TARGETS ${target} LIBRARY DESTINATION lanewise COMPONENT python)
  elseif(LANEWISE_PYTHON)
    set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_SOURCE_DIR}/python/lanewise")
  endif()
endfunction()

include(Cuda.cmake)
include(Hip.cmake)
