"""Multi-objective genetic programming as a scikit-learn classifier and regressor."""

from moo_nas.estimator.classifier import GPClassifier
from moo_nas.estimator.regressor import GPRegressor
from moo_nas.formulas.model import Model, RegressionModel

__all__ = ["GPClassifier", "GPRegressor", "Model", "RegressionModel"]
