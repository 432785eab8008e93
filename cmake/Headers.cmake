# Sets LANEWISE_<NAME>_INCLUDE_DIR to the folder that holds a library's header: the system's, or
# else that of the oldest release that works, which is fetched now.
function(lanewise_find_headers name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "HEADER;REPOSITORY;TAG;PACKAGES" "")
  string(TOUPPER LANEWISE_${name}_INCLUDE_DIR folder)
  string(REGEX REPLACE "^v" "" release ${arg_TAG})
  find_path(${folder} ${arg_HEADER}
    DOC "The folder that holds ${arg_HEADER}, of ${name} ${release} or newer" CMAKE_FIND_ROOT_PATH_BOTH)
  if(${folder})
    return()
  endif()

  string(TOLOWER ${name}-${release} checkout)
  set(checkout "${PROJECT_BINARY_DIR}/${checkout}")
  if(NOT EXISTS "${checkout}/${arg_HEADER}")
    message(STATUS "${name} is not installed; fetching release ${release}")
    execute_process(COMMAND git clone --quiet --depth 1 --branch ${arg_TAG}
      ${arg_REPOSITORY} "${checkout}" TIMEOUT 300)
  endif()
  if(NOT EXISTS "${checkout}/${arg_HEADER}")
    message(FATAL_ERROR "lanewise needs ${name} ${release} or newer, and could not fetch it. "
      "Install ${arg_PACKAGES}, or set ${folder}.")
  endif()
  set(${folder} "${checkout}" PARENT_SCOPE)
endfunction()
