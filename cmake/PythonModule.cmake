# Builds and installs nearstat._core, the Python module.

find_package(pybind11 CONFIG REQUIRED)
file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
pybind11_add_module(_core NO_EXTRAS ${binding_sources})
# Parsing pybind11 once, not once a file, halves the time of a build.
set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(_core PRIVATE nearstat_core)
target_compile_definitions(
  _core PRIVATE NEARSTAT_VERSION="${SKBUILD_PROJECT_VERSION}"
                NEARSTAT_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}"
                NEARSTAT_NANOFLANN_VERSION="${NEARSTAT_NANOFLANN_VERSION}")
install(TARGETS _core DESTINATION nearstat)
