"""What the estimators share: the tables that they take."""

from typing import Any

import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from moo_nas.estimator.training import checked_table


class TableEstimator(BaseEstimator):  # type: ignore[misc]
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _new_rows(self, X: Any) -> Any:
        """An array must be as wide as in training. A data frame's columns are matched by name, in the model."""
        check_is_fitted(self)
        table = checked_table(X)
        if not isinstance(table, pd.DataFrame):
            validate_data(self, table, reset=False, skip_check_array=True)
        return table
