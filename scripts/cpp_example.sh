#!/usr/bin/env bash
# Installs the C++ library into build/cpp/prefix, then builds and runs examples/ against that copy.
#
# With no argument it builds the library first, which needs CMake and nanoflann but no Python.
# Given a build folder, such as build/test, it installs from that one.
set -euo pipefail
cd "$(dirname "$0")/.."
library=${1:-build/cpp/library}
jobs=$(getconf _NPROCESSORS_ONLN)
[ $# -gt 0 ] || cmake -S . -B "$library"
cmake --build "$library" --target nearstat --parallel "$jobs"
cmake --install "$library" --component cpp --prefix build/cpp/prefix
cmake -S examples -B build/cpp/example -DCMAKE_PREFIX_PATH="$PWD/build/cpp/prefix"
cmake --build build/cpp/example
build/cpp/example/tour
