#!/usr/bin/env bash
# The long differential test: 45,000 cases on the plain build, and 5,000 more under the sanitizers.
source "$(dirname "$0")/environment.sh"
install_for_tests
python tests/differential.py 5000 45000
build_sanitized address,undefined,float-cast-overflow asan _core
python_sanitized asan tests/differential.py 0 5000
