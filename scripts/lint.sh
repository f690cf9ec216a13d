#!/usr/bin/env bash
# Checks the format, the lint rules and the types.
source "$(dirname "$0")/environment.sh"
pip install --quiet --group build --group test --group lint scikit-learn tqdm narwhals lazy-loader psutil
ruff check .
ruff format --check .
mypy
find cpp tests/cpp bench/cpp examples -name '*.[ch]pp' | xargs clang-format --dry-run --Werror
configure build/lint -DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON
# The bindings are compiled as one unit, and so are checked as one.
{ find build/lint -name 'unity_*.cxx'; find cpp -name '*.cpp' -not -path 'cpp/bindings/*'; } |
  xargs -n 1 -P "$(getconf _NPROCESSORS_ONLN)" \
    clang-tidy --quiet -p build/lint --extra-arg=-Qunused-arguments  # Some are for GCC alone.
