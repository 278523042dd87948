"""Release 0.1 stored `vars(model)`, in files of format 1 and in pickles alike."""

from typing import Any

from pyml._data import Columns
from pyml._state.public import is_public

# Every fitted attribute of that release. Any other belongs to a user's subclass, and stays.
FITTED = frozenset(
    """
    n_features_in_ feature_names_in_ classes_ categories_ n_iter_ converged_ loss_ regularization_
    history_ _has_intercept_ _is_plain_ coef_ intercept_ r2_score_ dual_gap_ _sketch_ _memory_
    separable_ _information_ feature_importances_ _compiled_ impurity_decrease_ oob_score_ _in_bag_
    _target_checksum_ class_weights_ oob_decision_function_ oob_prediction_ n_estimators_
    train_loss_history_ validation_loss_history_ initial_predictions_ _is_log_scale_ estimators_
    weights_ member_accuracies_ strategy_ _stacker_ cluster_centers_ labels_ inertia_ _masses_
    _is_cosine_ means_ covariances_ collapsed_ _mixture_ _density_quantiles_ components_
    singular_values_ explained_variance_ explained_variance_ratio_ mean_ n_components_ _units_
    _scatter_ embedding_ _index_ _points_ _scale_ kl_divergence_ method_ scale_ had_gaps_
    """.split()  # noqa: SIM905
)


def migrate(cls: Any, old: dict[str, Any]) -> dict[str, Any]:
    """Today's attributes of an estimator of this class, from those of release 0.1."""
    state_type, own = cls._state.state_type, next(filter(is_public, cls.__mro__))
    kept = {name: value for name, value in old.items() if name not in FITTED}
    attributes: dict[str, Any] = vars(own()) | state_type.parameters_from_format_1(kept)
    if "n_features_in_" in old:
        names = old["feature_names_in_"].tolist() if "feature_names_in_" in old else None
        columns = (
            Columns.from_format_1(old["n_features_in_"], names, old["categories_"])
            if "categories_" in old
            else Columns(old["n_features_in_"], names)
        )
        columns = Columns.from_plain(columns.to_plain())  # which checks them
        attributes["_state"] = state_type.from_format_1(old | {"class": own.__name__}, columns)
    return attributes
