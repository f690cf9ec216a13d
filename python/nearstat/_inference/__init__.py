"""The tools that turn an estimator into an estimate with an error, or into a test."""
