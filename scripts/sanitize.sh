#!/usr/bin/env bash
# Runs the C++ tests under AddressSanitizer with UBSan, and under ThreadSanitizer. Unless the argument
# is "short", the Python property tests then run under the first, and the threaded ones under the
# second; the short form also leaves out the slow search test under the second. Needs GCC on Linux.
source "$(dirname "$0")/environment.sh"
pip install --quiet --group build --group test scikit-learn tqdm
form=${1:-full}

# check SANITIZERS RUNTIME PYTEST_ARGUMENT...
check() {
  local folder=build/sanitize-$2
  configure "$folder" -DNEARSTAT_TESTS=ON -DNEARSTAT_SANITIZE="$1" \
    -DCMAKE_CXX_FLAGS="-Og -D_GLIBCXX_ASSERTIONS"
  cmake --build "$folder" --target test_index test_runtime test_search | tail -n 20
  # ThreadSanitizer cannot start under the widest address randomisation.
  local launch=(setarch "$(uname -m)" --addr-no-randomize)
  local skipped='^$'
  [ "$form $2" != "short tsan" ] || skipped=search
  "${launch[@]}" ctest --test-dir "$folder" --parallel 2 --output-on-failure -E "$skipped"
  [ "$form" != short ] || return 0

  cmake --build "$folder" --target _core | tail -n 20
  rm -rf "$folder/site" && mkdir "$folder/site" && cp -r python/nearstat "$folder/site"
  cp "$folder"/_core.*.so "$folder/site/nearstat"
  # Python itself leaks by design, and BLAS threads synchronise in ways that the sanitizer misses.
  "${launch[@]}" env PYTHONPATH="$folder/site" ASAN_OPTIONS=detect_leaks=0 \
    TSAN_OPTIONS=halt_on_error=1 OPENBLAS_NUM_THREADS=1 \
    LD_PRELOAD="$(g++ -print-file-name="lib$2.so") $(g++ -print-file-name=libstdc++.so)" \
    python -m pytest --quiet --capture=sys "${@:3}"
}

check address,undefined,float-cast-overflow asan --numprocesses 2 \
  tests/test_{properties,input}.py
check thread tsan tests/test_{search,regression,runtime,selection}.py -k "thread or own_left_out"
