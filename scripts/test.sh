#!/usr/bin/env bash
# Builds nearstat into .venv and runs the C++ and the Python tests. Arguments go to pytest.
source "$(dirname "$0")/environment.sh"
pip install --quiet --group build --group test
pip install --quiet --no-build-isolation . -Cbuild-dir=build/test -Ccmake.define.NEARSTAT_TESTS=ON \
  -Ccmake.define.NEARSTAT_EMULATE=ON
ctest --test-dir build/test --parallel 2 --output-on-failure
pytest --quiet --numprocesses auto --maxprocesses 8 "$@"
