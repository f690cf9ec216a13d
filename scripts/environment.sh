# Sourced by the other scripts: enters the repository and its virtual environment, made on first use.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
[ -x .venv/bin/pip ] || "${PYTHON:-python3}" -m venv .venv
source .venv/bin/activate
# Dependency groups need pip 25.1.
pip install --quiet "pip>=25.1"

# Configures a CMake build outside pip: configure FOLDER [OPTION...]
configure() {
  cmake -S . -B "$1" -G Ninja -DPython_EXECUTABLE="$(command -v python)" \
    -Dpybind11_DIR="$(python -m pybind11 --cmakedir)" "${@:2}" >/dev/null
}
