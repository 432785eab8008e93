# Precompiles the standard library's headers and any further ones, which saves a second or two for
# each file. Only for GCC: Clang's carry time stamps, which defeat ccache.
function(lanewise_precompile target)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    target_precompile_headers(${target} PRIVATE ${ARGN} <algorithm> <array> <atomic> <complex>
      <functional> <memory> <numeric> <optional> <ranges> <span> <string> <vector>)
  endif()
endfunction()
