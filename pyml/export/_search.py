"""A search over parameters is exported as the model that it predicts with."""

from typing import Any

from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.utils.validation import check_is_fitted


def best_of(model: Any) -> Any:
    """The model that a search has chosen and fitted again. Any other model stands for itself."""
    if type(model) not in (GridSearchCV, RandomizedSearchCV):
        return model
    check_is_fitted(model)
    if not model.refit:
        raise ValueError(f"A {type(model).__name__} with refit=False keeps no model to export.")
    return best_of(model.best_estimator_)
