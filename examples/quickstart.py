"""Classify and regress two of the data sets that come with scikit-learn."""

from sklearn.datasets import load_diabetes, load_digits
from sklearn.model_selection import train_test_split

from nearstat import KNNClassifier, KNNRegressor

X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
classifier = KNNClassifier().fit(X, y)
print(f"Digits: k = {classifier.n_neighbors_}, accuracy {classifier.score(X_test, y_test):.3f}")

X, X_test, y, y_test = train_test_split(*load_diabetes(return_X_y=True), random_state=0)
regressor = KNNRegressor(weights="optimal").fit(X, y)
print(f"Diabetes: k = {regressor.n_neighbors_}, R^2 {regressor.score(X_test, y_test):.3f}")

estimate, error = regressor.predict(X_test[:1], return_std=True)
print(f"First test patient: {estimate[0]:.0f}, with a standard error of {error[0]:.0f}")
