"""Draw the figure of docs/plotting.md. The argument is where to save it."""

import sys

import matplotlib.pyplot as plt
from sklearn.datasets import load_diabetes, load_iris

from nearstat import KNNClassifier, KNNDensity, KNNRegressor, plot

iris = load_iris(as_frame=True)
species = iris.target.map(dict(enumerate(iris.target_names))).rename("species")
patients, progression = load_diabetes(return_X_y=True, as_frame=True)

figure, axes = plt.subplots(2, 2, figsize=(10, 7.5), layout="constrained")
plot.plane(KNNClassifier(15).fit(iris.data.iloc[:, :2], species), axes[0, 0])
surface = KNNRegressor(kernel="tricube").fit(
    patients[["bmi", "bp"]], progression.rename("progression")
)
plot.plane(surface, axes[0, 1])
plot.line(KNNDensity(80).fit(patients[["bmi"]]), axes[1, 0])
plot.weights(["uniform", "triangular", "optimal", "debiased"], axes[1, 1], k=30, d=1)
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "gallery.png", dpi=90)
