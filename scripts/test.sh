#!/usr/bin/env bash
# Builds nearstat into .venv and runs the C++ and the Python tests. Arguments go to pytest.
source "$(dirname "$0")/environment.sh"
install_for_tests
ctest --test-dir build/test --parallel 2 --output-on-failure
# BLAS threads would only spin against the other test processes.
OPENBLAS_NUM_THREADS=1 pytest --quiet --durations 15 --numprocesses auto --maxprocesses 8 "$@"
