cmake_minimum_required(VERSION 3.24...4.0)
file(STRINGS pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9]+(\\.[0-9]+)+" version "${version_line}")
project(nearstat VERSION ${version} LANGUAGES CXX)

option(NEARSTAT_PYTHON "Build the Python module, and install it in place of the C++ library" OFF)
option(NEARSTAT_TESTS "Build the C++ tests" OFF)
option(NEARSTAT_BENCHMARKS "Build the C++ unit benchmarks, with Google Benchmark" OFF)
option(NEARSTAT_EMULATE "Add kernels with the layout of AVX-512 that run anywhere, for tests" OFF)
option(NEARSTAT_NATIVE "Add kernels for AVX2 and AVX-512 on x86-64" ON)
set(NEARSTAT_SANITIZE "" CACHE STRING "A value for -fsanitize=")

if(CMAKE_CXX_COMPILER_ID STREQUAL "MSVC")
  message(FATAL_ERROR "nearstat's kernels use the vector types of GCC and Clang. On Windows, build with Clang.")
endif()

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES AND NOT NEARSTAT_PYTHON)
  set(CMAKE_BUILD_TYPE Release)
endif()

if(NEARSTAT_PYTHON)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
endif()
find_package(Threads REQUIRED)
include(cmake/Nanoflann.cmake)

# A fused multiply-add would change distances, and with them the order of neighbours.
set(flags -ffp-contract=off -fno-math-errno -Wall -Wextra)
if(MSVC)
  list(TRANSFORM flags PREPEND "/clang:")
endif()
add_compile_options(${flags})
# Only the kernels gain from all of GCC's -O3, which takes a third longer to compile than this.
set(gcc_release "$<AND:$<CONFIG:Release>,$<CXX_COMPILER_ID:GNU>>")
set(quicker_build "$<${gcc_release}:-O2;-fpeel-loops;-ftree-vectorize;-fvect-cost-model=dynamic>")
# Nor do the others gain from these passes, on processors that reorder instructions by themselves.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND quicker_build "$<${gcc_release}:-fno-gcse;-fno-schedule-insns2>")
endif()
# GCC spends less time on its own garbage if it may keep this many kilobytes.
add_compile_options("$<${gcc_release}:--param=ggc-min-heapsize=524288>")
if(NEARSTAT_SANITIZE)
  add_compile_options(-fsanitize=${NEARSTAT_SANITIZE} -fno-sanitize-recover=all -g1)
  add_link_options(-fsanitize=${NEARSTAT_SANITIZE})
endif()

# Ninja starts on targets in the order of their definition, so the longest units come first.
if(NEARSTAT_PYTHON)
  include(cmake/PythonModule.cmake)
endif()

set(targets baseline)
include(CheckCXXSourceCompiles)
check_cxx_source_compiles("
  #ifndef __x86_64__
  #error
  #endif
  int main() {  }" NEARSTAT_CAN_DISPATCH)
if(NEARSTAT_CAN_DISPATCH AND NEARSTAT_NATIVE)
  list(APPEND targets avx2 avx512)
endif()
if(NEARSTAT_EMULATE)
  list(APPEND targets emulated)
endif()
file(GLOB kernel_sources CONFIGURE_DEPENDS cpp/search/kernels/*.cpp)
foreach(target IN LISTS targets)
  string(TOUPPER ${target} macro)
  add_library(kernels_${target} OBJECT ${kernel_sources})
  target_include_directories(kernels_${target} PRIVATE cpp)
  target_compile_definitions(kernels_${target} PRIVATE NEARSTAT_TARGET=${target} NEARSTAT_${macro})
  list(APPEND kernel_objects $<TARGET_OBJECTS:kernels_${target}>)
endforeach()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # The kernels are such large units that GCC would stop inlining even their accessors.
  set_source_files_properties(${kernel_sources} PROPERTIES COMPILE_OPTIONS --param=inline-unit-growth=100)
endif()
if(avx2 IN_LIST targets)
  target_compile_definitions(kernels_baseline PRIVATE NEARSTAT_FALLBACK)
  target_compile_options(kernels_baseline PRIVATE "${quicker_build}")
  check_cxx_source_compiles([[int main() { __asm__("%{vex%} vpdpwssd %%ymm0, %%ymm0, %%ymm0" ::); }]]
                            NEARSTAT_ASSEMBLES_AVX_VNNI)
  if(NEARSTAT_ASSEMBLES_AVX_VNNI)
    target_compile_definitions(kernels_avx2 PRIVATE NEARSTAT_ASSEMBLES_AVX_VNNI)
  endif()
endif()
if(NEARSTAT_EMULATE)
  # Its speed does not matter, and none of its wide vectors crosses the library's boundary.
  target_compile_options(kernels_emulated PRIVATE -Og -Wno-psabi)
endif()

file(GLOB core_sources CONFIGURE_DEPENDS
     cpp/runtime/*.cpp cpp/index/*.cpp cpp/search/*.cpp cpp/sources/*.cpp cpp/estimators/*.cpp cpp/jobs/*.cpp)
add_library(nearstat_core STATIC ${core_sources} ${kernel_objects})
target_compile_definitions(nearstat_core PRIVATE $<$<TARGET_EXISTS:kernels_avx2>:NEARSTAT_X86_KERNELS>
                                                 $<$<TARGET_EXISTS:kernels_emulated>:NEARSTAT_EMULATED_KERNELS>)
target_include_directories(nearstat_core PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp>")
target_include_directories(nearstat_core SYSTEM PRIVATE ${NEARSTAT_NANOFLANN_DIR})
target_compile_options(nearstat_core PRIVATE "${quicker_build}")
target_link_libraries(nearstat_core PUBLIC Threads::Threads)
# Most files of the core are short, and would spend half their time on these.
target_precompile_headers(nearstat_core PRIVATE <algorithm> <array> <atomic> <chrono> <cmath> <functional>
                          <memory> <numeric> <optional> <stdexcept> <string> <thread> <vector>)

include(cmake/Library.cmake)

if(NEARSTAT_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
endif()
if(NEARSTAT_BENCHMARKS)
  add_subdirectory(bench/cpp)
endif()
