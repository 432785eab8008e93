# Writes texts.h, which holds the headers that kernels are compiled from at run time. They lose their
# includes, so each must come after those that it needs, and may use only what standard.cuh has of
# the standard library.
set(texts "")
function(lanewise_embed name)
  string(APPEND texts "inline constexpr std::string_view ${name}[] = {\n")
  foreach(file IN LISTS ARGN)
    get_filename_component(path "${PROJECT_SOURCE_DIR}/src/backends/cuda/${file}" ABSOLUTE)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${path}")
    file(READ "${path}" text)
    string(REGEX REPLACE "#(include|pragma once)[^\n]*" "" text "${text}")
    string(APPEND texts "R\"text(${text})text\",\n")
  endforeach()
  set(texts "${texts}};\n" PARENT_SCOPE)
endfunction()

lanewise_embed(kStandardFiles codegen/standard.cuh)
lanewise_embed(kCommonFiles device/arguments.h device/intrinsics.cuh device/simt.cuh device/halves.cuh
  ../number.h)
lanewise_embed(kGraphFiles ../converted.h ../entry_functions.h codegen/words.cuh codegen/stacks.cuh)
lanewise_embed(kScalarFiles device/scalar.cuh device/matrix.cuh)
lanewise_embed(kStepFiles ../ties.h ../dependence.h ../scalar_function.h ../overflow.h ../taylor.h
  kernels/derivative_steps.cuh kernels/spectrum.cuh kernels/exponential.cuh codegen/steps.cuh)
lanewise_embed(kExactFiles device/exact.cuh device/team.cuh device/staging.cuh device/packets.cuh
  device/products.cuh device/steps.cuh device/substitution.cuh ../lost_pivots.h device/lost_pivots.cuh
  families/plan.h tiers/tier.cuh tiers/thread.cuh tiers/lane_rows.cuh tiers/warp.cuh tiers/rows.cuh
  families/family.cuh families/families.cuh kernels/product.cuh)

file(CONFIGURE OUTPUT "${LANEWISE_GENERATED_DIR}/backends/cuda/codegen/texts.h" @ONLY
  CONTENT "#pragma once\n#include <string_view>\n@texts@")
