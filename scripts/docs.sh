#!/usr/bin/env bash
# Runs the examples and builds the manual into site/. Run scripts/test.sh first, to install nearstat.
source "$(dirname "$0")/environment.sh"
pip install --quiet --group docs
python examples/quickstart.py
python examples/gallery.py build/gallery.png
python examples/flights.py build/flights.png
mkdocs build --strict
