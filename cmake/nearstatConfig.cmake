# Read by find_package(nearstat). It defines the target nearstat::nearstat.

include(CMakeFindDependencyMacro)
find_dependency(Threads)
include("${CMAKE_CURRENT_LIST_DIR}/nearstatTargets.cmake")
