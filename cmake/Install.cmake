# The relocatable package that find_package(lanewise) reads.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/lanewise")
get_target_property(linked lanewise LINK_LIBRARIES)
if(NOT "LAPACK::LAPACK" IN_LIST linked)
  set(blas_vendor "")
elseif(BLA_VENDOR)
  set(blas_vendor "${BLA_VENDOR}")
else()
  set(blas_vendor OpenBLAS)
endif()

set(with_cuda OFF)
if(TARGET lanewise_cuda)
  set(with_cuda ON)
  install(TARGETS lanewise_cuda EXPORT lanewiseTargets)
endif()
if(TARGET lanewise_hip)
  install(TARGETS lanewise_hip EXPORT lanewiseTargets)
endif()

configure_file("${CMAKE_CURRENT_LIST_DIR}/lanewiseConfig.cmake.in" lanewiseConfig.cmake @ONLY)
write_basic_package_version_file(lanewiseConfigVersion.cmake COMPATIBILITY SameMinorVersion)

install(TARGETS lanewise EXPORT lanewiseTargets)
install(DIRECTORY "${PROJECT_SOURCE_DIR}/include/lanewise" DESTINATION include)
install(FILES "${PROJECT_SOURCE_DIR}/LICENSE" "${PROJECT_SOURCE_DIR}/NOTICE" TYPE DOC)
install(EXPORT lanewiseTargets NAMESPACE lanewise:: DESTINATION "${package_dir}")
install(FILES "${PROJECT_BINARY_DIR}/lanewiseConfig.cmake"
  "${PROJECT_BINARY_DIR}/lanewiseConfigVersion.cmake" DESTINATION "${package_dir}")
