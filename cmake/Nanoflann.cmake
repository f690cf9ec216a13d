# Sets NEARSTAT_NANOFLANN_DIR, the folder with nanoflann.hpp, and NEARSTAT_NANOFLANN_VERSION.
# An installed nanoflann is preferred. The Python module can use the build requirement napf instead.

find_package(nanoflann 1.6 CONFIG QUIET)
if(nanoflann_FOUND)
  get_target_property(NEARSTAT_NANOFLANN_DIR nanoflann::nanoflann INTERFACE_INCLUDE_DIRECTORIES)
  set(NEARSTAT_NANOFLANN_VERSION "${nanoflann_VERSION}")
  return()
endif()

if(NOT NEARSTAT_PYTHON)
  find_path(NEARSTAT_NANOFLANN_DIR nanoflann.hpp REQUIRED DOC "The folder with nanoflann.hpp, 1.6 or later")
  return()
endif()

execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
          "from importlib.metadata import distribution; print(distribution('napf').locate_file('include').as_posix(), end='')"
  OUTPUT_VARIABLE NEARSTAT_NANOFLANN_DIR)
if(NOT EXISTS "${NEARSTAT_NANOFLANN_DIR}/nanoflann.hpp")
  message(FATAL_ERROR "nanoflann.hpp was not found. Install nanoflann 1.6 or later, or napf==0.1.0.")
endif()
# The version macro in that copy lags behind the release that it was taken from.
set(NEARSTAT_NANOFLANN_VERSION "1.6.0")
