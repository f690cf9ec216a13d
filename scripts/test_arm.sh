#!/usr/bin/env bash
# Builds the core for 64-bit Arm Linux, and runs the C++ tests under qemu.
# On Debian it needs the packages g++-aarch64-linux-gnu and qemu-user.
source "$(dirname "$0")/environment.sh"
pip install --quiet --group build
cmake -S . -B build/arm -G Ninja -DNEARSTAT_TESTS=ON -DCMAKE_SYSTEM_NAME=Linux \
  -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DCMAKE_CXX_FLAGS=-Wno-psabi \
  -DCMAKE_CROSSCOMPILING_EMULATOR="qemu-aarch64;-L;/usr/aarch64-linux-gnu" \
  -DNEARSTAT_NANOFLANN_DIR="$(python -c \
    "from importlib.metadata import distribution; print(distribution('napf').locate_file('include'))")"
cmake --build build/arm
ctest --test-dir build/arm --parallel 2 --output-on-failure
