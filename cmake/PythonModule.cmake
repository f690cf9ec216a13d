# Builds and installs nearstat._core, the Python module.

find_package(pybind11 CONFIG REQUIRED)
file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
list(FILTER binding_sources EXCLUDE REGEX "/marker\\.cpp$")
# Ninja would leave the module's own sources to the last, and these take the longest.
add_library(bindings STATIC ${binding_sources})
# Parsing pybind11 once, not once a file, halves the time of a build.
set_target_properties(bindings PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
# They only pass arguments on, and are the longest unit.
target_compile_options(bindings PRIVATE "$<${gcc_release}:-O1>")
target_include_directories(bindings PRIVATE cpp)
target_link_libraries(bindings PRIVATE pybind11::module)
target_compile_definitions(
  bindings PRIVATE NEARSTAT_VERSION="${SKBUILD_PROJECT_VERSION}"
                   NEARSTAT_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}"
                   NEARSTAT_NANOFLANN_VERSION="${NEARSTAT_NANOFLANN_VERSION}")

pybind11_add_module(_core NO_EXTRAS cpp/bindings/marker.cpp)
target_link_libraries(_core PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,bindings>" nearstat_core)
install(TARGETS _core DESTINATION nearstat)
