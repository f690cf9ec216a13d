"""The theorems, reproduced with nearstat's estimators."""
