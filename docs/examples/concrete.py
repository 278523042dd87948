"""Predicts the compressive strength of concrete from its mix and its age."""

from dataclasses import replace

import numpy as np
from sklearn.model_selection import train_test_split

import pyml
from pyml import MeanRangeScaler, RegressionMetrics, RereLinearRegression

X, y = pyml.datasets.load_concrete(return_X_y=True)
names = pyml.datasets.load_concrete().feature_names
pyml.show_config()

print("\n1. Gradient descent on rows 830 to 949, from weights of one\n")
scaled = MeanRangeScaler().fit_transform(X)
# A step of 3e-5 along the gradient summed over 120 rows is a step of 3.6e-3 along the mean.
descent = RereLinearRegression(solver="gd", learning_rate=3.6e-3, max_iter=130_000, tol=None)
descent.fit(scaled[830:950], y[830:950], coef_init=np.ones(8), intercept_init=1)
print(descent.history_)
print(f"\nweights {descent.coef_.round(3).tolist()}, intercept {descent.intercept_:.3f}")
error = RegressionMetrics.compute(y[-80:], descent.predict(scaled[-80:])).mae
print(f"Mean absolute error on the last 80 rows: {error:.3f} MPa")
print(f"But all of those rows are {X[830, -1]:.0f} days old, so the model knows nothing of age:")
print(f"its R2 on all the data is {descent.score(scaled, y):.2f}.")

print("\n2. Least squares on all 1,030 rows, in their own units\n")
summary = RereLinearRegression().fit(X, y).summary()
print(replace(summary, names=["intercept", *names]))  # a DataFrame would bring its own names

print("\n3. Errors on a random quarter of the rows, held out\n")
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
model = RereLinearRegression().fit(X_train, y_train)
print(RegressionMetrics.compute(y_test, model.predict(X_test)))

print("\n4. What trees add: R2 in 5-fold cross-validation\n")
for name, regressor in {
    "linear": RereLinearRegression(),
    "forest": pyml.RereRandomForestRegressor(),
    "boosting": pyml.RereXGboostRegressor(),
}.items():
    result = pyml.CrossValidation.k_fold_cross_validation(regressor, X, y, 5)
    print(f"{name:9}{result.mean_score:.2f}")
