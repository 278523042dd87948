"""What pyml calls the parameters of scikit-learn, XGBoost, LightGBM and CatBoost."""

from collections.abc import Collection
from difflib import get_close_matches

_PENALTIES = ("lambda1", "lambda2")

# Each other library's name, and the names that it may have here; an estimator has some of them.
_GROUPS: dict[str, tuple[str, ...]] = {
    "alpha": (*_PENALTIES, "reg_alpha", "quantile"),
    "C l1_ratio": _PENALTIES,
    "lambda_l1 l1_regularization": ("reg_alpha", "lambda1"),
    "lambda lambda_l2 l2_regularization l2_leaf_reg": ("reg_lambda", "lambda2"),
    "num_leaves max_leaf_nodes max_leaf": ("max_leaves", "max_depth"),
    "objective loss_function application": ("loss",),
    "quantile_alpha": ("quantile",),
    "huber_slope epsilon": ("huber_delta",),
    "tweedie_variance_power": ("power",),
    "scale_pos_weight is_unbalance class_weights auto_class_weights": ("class_weight",),
    "num_boost_round num_iterations num_round num_trees iterations max_iter n_iter": (
        "n_estimators",
        "n_epochs",
        "max_iter",
    ),
    "eta eta0 shrinkage_rate": ("learning_rate",),
    "depth": ("max_depth",),
    "min_child_samples min_data_in_leaf": ("min_samples_leaf",),
    "min_sum_hessian_in_leaf": ("min_child_weight",),
    "min_weight_fraction_leaf": ("min_samples_leaf",),
    "min_split_gain min_gain_to_split min_split_loss min_impurity_decrease": ("gamma",),
    "bagging_fraction subsample_freq bagging_freq max_samples subsample": (
        "subsample",
        "max_samples",
    ),
    "feature_fraction feature_fraction_bynode colsample_bylevel colsample_bynode colsample_bytree "
    "max_features rsm": ("colsample_bytree", "max_features"),
    "max_bin border_count": ("max_bins",),
    "early_stopping early_stopping_round n_iter_no_change od_wait": ("early_stopping_rounds",),
    "metric scoring": ("eval_metric",),
    "monotonic_cst": ("monotone_constraints",),
    "interaction_cst": ("interaction_constraints",),
    "callbacks": ("callback",),
    "cat_features categorical_feature enable_categorical": ("categorical_features",),
    "penalty_factor P1 P2": ("penalty_factors",),
    "var_power": ("power",),
    "theta": ("overdispersion",),
    "n_alphas alphas Cs": _PENALTIES,
    "n_components n_clusters": ("n_components", "n_clusters"),
    "init_params": ("init",),
    "voting final_estimator": ("strategy",),
    "seed random_seed": ("random_state",),
    "nthread num_threads thread_count": ("n_jobs",),
    "verbosity silent": ("verbose",),
}
OWN_NAMES = {foreign: own for group, own in _GROUPS.items() for foreign in group.split()}

# Where the values differ as well as the names.
CONVERSIONS = {
    "alpha": "Lasso's alpha is lambda1, and Ridge's is lambda2 * n_rows.",
    "C": "The strength is 1 / (C * n_rows).",
    "l1_ratio": "lambda1 is alpha * l1_ratio, and lambda2 is alpha * (1 - l1_ratio).",
}


def unknown_parameter(owner: str, name: str, parameters: Collection[str]) -> str:
    """The message for a parameter that an estimator does not have."""
    own = [option for option in OWN_NAMES.get(name, ()) if option in parameters]
    if own:
        conversion = f" {CONVERSIONS[name]}" if name in CONVERSIONS and own[0] in _PENALTIES else ""
        advice = f"In pyml it is {' or '.join(own)}.{conversion}"
    elif close := get_close_matches(name, parameters, 1, 0.8):
        advice = f"Did you mean {close[0]}?"
    else:
        advice = f"Its parameters are {', '.join(sorted(parameters))}."
    return f"{owner} has no parameter {name!r}. {advice}"
