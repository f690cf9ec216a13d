#!/usr/bin/env bash
# Builds the sdist, and from it a repaired manylinux wheel, into dist/.
source "$(dirname "$0")/environment.sh"
pip install --quiet build auditwheel patchelf
rm -rf build/package dist
python -m build --outdir build/package
auditwheel repair --wheel-dir dist build/package/*.whl
cp build/package/*.tar.gz dist
ls dist
