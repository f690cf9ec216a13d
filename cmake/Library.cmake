# The C++ library, for find_package(nearstat). It is the component `cpp`, which a wheel leaves out.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

add_library(nearstat STATIC cpp/library/nearstat.cpp)
add_library(nearstat::nearstat ALIAS nearstat)
target_link_libraries(nearstat PRIVATE nearstat_core)
target_compile_features(nearstat PUBLIC cxx_std_17)
target_include_directories(nearstat PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/library>"
                                           "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")

set(component COMPONENT cpp)
if(NEARSTAT_PYTHON)
  list(APPEND component EXCLUDE_FROM_ALL)
  set_target_properties(nearstat PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/nearstat)
write_basic_package_version_file(nearstatConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(TARGETS nearstat nearstat_core EXPORT nearstatTargets ARCHIVE ${component})
install(FILES cpp/library/nearstat.hpp TYPE INCLUDE ${component})
install(EXPORT nearstatTargets NAMESPACE nearstat:: DESTINATION ${package_folder} ${component})
install(FILES cmake/nearstatConfig.cmake ${PROJECT_BINARY_DIR}/nearstatConfigVersion.cmake
        DESTINATION ${package_folder} ${component})
