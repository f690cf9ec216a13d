"""The published estimators, one to a file. They have no thresholds and make no choices."""
