# Sourced by the other scripts: enters the repository and its virtual environment, made on first use.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
[ -x .venv/bin/pip ] || "${PYTHON:-python3}" -m venv .venv
source .venv/bin/activate
# Dependency groups need pip 25.1.
pip install --quiet "pip>=25.1"

# Configures a CMake build outside pip: configure FOLDER [OPTION...]
configure() {
  cmake -S . -B "$1" -G Ninja -DNEARSTAT_PYTHON=ON -DPython_EXECUTABLE="$(command -v python)" \
    -Dpybind11_DIR="$(python -m pybind11 --cmakedir)" "${@:2}" >/dev/null
}

install_for_tests() {
  pip install --quiet --group build --group test
  pip install --quiet --no-build-isolation . -Cbuild-dir=build/test \
    -Ccmake.define.NEARSTAT_TESTS=ON -Ccmake.define.NEARSTAT_EMULATE=ON
}

# ThreadSanitizer cannot start under the widest address randomisation.
launch=(setarch "$(uname -m)" --addr-no-randomize)

# Needs GCC on Linux: build_sanitized SANITIZERS RUNTIME TARGET...
build_sanitized() {
  configure "build/sanitize-$2" -DNEARSTAT_TESTS=ON -DNEARSTAT_SANITIZE="$1" \
    -DNEARSTAT_EMULATE=ON -DNEARSTAT_NATIVE="${NEARSTAT_NATIVE:-ON}" \
    -DCMAKE_CXX_FLAGS="-Og -D_GLIBCXX_ASSERTIONS"
  cmake --build "build/sanitize-$2" --target "${@:3}" | tail -n 20
}

# Runs Python on that build: python_sanitized RUNTIME ARGUMENT...
python_sanitized() {
  local site=build/sanitize-$1/site
  rm -rf "$site" && mkdir "$site" && cp -r python/nearstat "$site"
  cp "build/sanitize-$1"/_core.*.so "$site/nearstat"
  # Python itself leaks by design, and BLAS threads synchronise in ways that the sanitizer misses.
  "${launch[@]}" env PYTHONPATH="$site" ASAN_OPTIONS=detect_leaks=0 \
    TSAN_OPTIONS=halt_on_error=1 OPENBLAS_NUM_THREADS=1 \
    LD_PRELOAD="$(g++ -print-file-name="lib$1.so") $(g++ -print-file-name=libstdc++.so)" \
    python "${@:2}"
}
