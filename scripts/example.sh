#!/usr/bin/env bash
# Installs nearstat into .venv and runs the first example.
source "$(dirname "$0")/environment.sh"
pip install --quiet .
python examples/quickstart.py
