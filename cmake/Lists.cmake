# Lists that the build generates, so that a new file needs no edit elsewhere. Static initialisers
# would not do: the linker drops those that nothing refers to from a static library.
set(LANEWISE_GENERATED_DIR "${PROJECT_BINARY_DIR}/generated")

# Writes `header`, in which `macro(X)` is X(item) for each further argument.
function(lanewise_write_list header macro)
  list(TRANSFORM ARGN REPLACE ".+" " X(\\0)" OUTPUT_VARIABLE calls)
  list(JOIN calls "" calls)
  file(CONFIGURE OUTPUT "${LANEWISE_GENERATED_DIR}/${header}"
    CONTENT "#pragma once\n#define ${macro}(X)${calls}\n")
endfunction()

# Writes <folder>/files.h, which lists the stems of the sources in src/<folder>.
function(lanewise_list_files folder macro)
  file(GLOB stems CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/src/${folder}"
    "${PROJECT_SOURCE_DIR}/src/${folder}/*.cc" "${PROJECT_SOURCE_DIR}/src/${folder}/*.cu")
  list(TRANSFORM stems REPLACE "\\.c[cu]$" "")
  lanewise_write_list(${folder}/files.h ${macro} ${stems})
endfunction()
