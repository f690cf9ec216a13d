#!/usr/bin/env bash
# Runs the C++ tests and part of the Python tests under AddressSanitizer with UBSan, and under
# ThreadSanitizer. Run scripts/test.sh first, to install what the tests need.
#
# With the argument "short", only the portable and the emulated kernels are built, Python runs only
# a few hundred cases, and ThreadSanitizer checks only the runtime.
source "$(dirname "$0")/environment.sh"
form=${1:-full}
[ "$form" != short ] || NEARSTAT_NATIVE=OFF

build_sanitized address,undefined,float-cast-overflow asan _core test_{filter,index,library,runtime,search}
"${launch[@]}" ctest --test-dir build/sanitize-asan --parallel 2 --output-on-failure
python_sanitized asan tests/differential.py 0 600
python_sanitized asan -m pytest --quiet --capture=sys tests/test_clusters.py -k rows_of_zeros
if [ "$form" = short ]; then
  build_sanitized thread tsan test_runtime
  exec "${launch[@]}" build/sanitize-tsan/tests/cpp/test_runtime
fi

python_sanitized asan -m pytest --quiet --capture=sys --numprocesses 2 tests/test_{properties,input}.py
build_sanitized thread tsan _core test_{filter,index,library,runtime,search}
"${launch[@]}" ctest --test-dir build/sanitize-tsan --parallel 2 --output-on-failure
python_sanitized tsan -m pytest --quiet --capture=sys \
  tests/test_{search,regression,runtime,selection,sources,fast_paths,clusters}.py \
  -k "thread or own_left_out or (filtered_once and 6)"
