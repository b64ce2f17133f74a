"""scikit-learn estimators for the penalised logistic and Cox models."""

from collections.abc import Iterable
from typing import Any, Self

try:
    import numpy as np
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "clinfit.sklearn needs scikit-learn 1.6 or later. Run `pip install -U scikit-learn`."
    ) from error

from . import _native
from ._calls import run_command
from ._errors import DataError, OptionError

__all__ = ["PenalisedCox", "PenalisedLogistic"]

# These recode `y` or `X` for the fit alone, so that `classes_`, `coef_` or `score` would disagree.
_RECODING_KEYWORDS = frozenset({"event", "censor", "levels", "ref", "missing"})


class _PenalisedEstimator(BaseEstimator):  # type: ignore[misc]
    """The parameters and the linear predictor that both estimators have."""

    def __init__(
        self,
        penalty: str = "lasso",
        *,
        alpha: float | None = None,
        lambda_: float | None = None,
        folds: int | None = None,
        seed: int | None = None,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.penalty = penalty
        self.alpha = alpha
        self.lambda_ = lambda_
        self.folds = folds
        self.seed = seed
        self.options = options

    # By default any attribute that ends in an underscore, such as `lambda_`, means fitted.
    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def _fit_formula(
        self, command: str, response: str, x: Any, outcome: dict[str, Any], sample_weight: Any
    ) -> dict[str, float]:
        """Set `result_` and `chosen_lambda_`, and return the estimates by name."""
        if self.penalty is None or self.folds == 0:
            raise OptionError("an estimator needs a `penalty`, and `folds` must not be 0")
        arguments = {**self.get_params(deep=False), "formula": f"{response} ~ ."}
        arguments["data"] = {**_split_columns(x), **outcome}
        if sample_weight is not None:
            arguments["data"]["sample_weight"] = _convert_weights(sample_weight, len(x))
            arguments["weights"] = "sample_weight"
        for keyword, value in (arguments.pop("options") or {}).items():
            if keyword in arguments:
                raise OptionError(f"`options` must not have `{keyword}`, which the estimator sets")
            if keyword in _RECODING_KEYWORDS:
                raise OptionError(
                    f"`options` must not have `{keyword}`. Recode `X` or `y` before the estimator."
                )
            arguments[keyword] = value
        self.result_ = run_command(command, arguments)
        self.chosen_lambda_ = self.result_.summary["lambda"]
        table = self.result_.coefficients
        return dict(zip(table["term"], table["estimate"], strict=True))

    def _validate_features(self, features: Any) -> Any:
        check_is_fitted(self)
        return validate_data(self, features, dtype="float64", reset=False)


def _convert_weights(sample_weight: Any, row_count: int) -> Any:
    """Return `sample_weight` as an array. A fit would drop the row of a NaN without a warning."""
    weights = np.asarray(sample_weight, dtype="float64")
    if weights.shape != (row_count,):
        raise DataError(f"`sample_weight` must have shape ({row_count},), got {weights.shape}")
    invalid_rows = np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))
    if invalid_rows.size:
        row = invalid_rows[0]
        raise DataError(
            f"`sample_weight` must be finite and at least 0, got {weights[row]} at index {row}"
        )
    if not weights.any():
        raise DataError("`sample_weight` must have a weight above zero")
    return weights


def _split_columns(x: Any) -> dict[str, Any]:
    return {f"x{index}": column for index, column in enumerate(x.T)}


def _collect_slopes(estimates: dict[str, float], feature_count: int) -> Any:
    return np.array([estimates[f"x{index}"] for index in range(feature_count)])


class PenalisedLogistic(ClassifierMixin, _PenalisedEstimator):  # type: ignore[misc]
    """Ridge, lasso or elastic-net logistic regression of two classes.

    Parameters
    ----------
    penalty, alpha, lambda_, folds, seed
        As in `clinfit.logistic`. Without `lambda_`, `fit` chooses it by cross-validation.
    options : dict, optional
        Further keyword arguments of `clinfit.logistic`. The features are `x0`, `x1` and so on.

    Attributes
    ----------
    classes_, coef_, intercept_
        As in scikit-learn's `LogisticRegression`, on the scale of the features.
    chosen_lambda_ : float
        The strength of the fitted penalty.
    result_ : clinfit.Fit
        The tables and figures.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model to the numeric features `X` and the classes `y`."""
        x, y = validate_data(self, X, y, dtype="float64")
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) != 2:
            raise DataError(
                "Only binary classification is supported."
                f" `y` must have 2 classes, got {len(classes)} class(es)."
            )
        if sample_weight is not None:
            is_used = _convert_weights(sample_weight, len(x)) > 0
            if len(np.unique(codes[is_used])) != 2:
                raise DataError("`sample_weight` must be above zero for a row of each class")
        estimates = self._fit_formula("logistic", "y", x, {"y": codes}, sample_weight)
        self.classes_ = classes
        self.intercept_ = np.array([estimates["(Intercept)"]])
        self.coef_ = _collect_slopes(estimates, x.shape[1])[np.newaxis]
        return self

    def decision_function(self, X: Any) -> Any:
        """Return the linear predictor of each row: by default, the log odds of the second class."""
        return self._validate_features(X) @ self.coef_[0] + self.intercept_[0]

    def predict_proba(self, X: Any) -> Any:
        """Return the probability of each class, in a column for each."""
        columns = _split_columns(self._validate_features(X))
        probability = np.array(self.result_.predict(columns)["probability"], dtype="float64")
        return np.column_stack([1 - probability, probability])

    def predict(self, X: Any) -> Any:
        """Return the more probable class of each row."""
        check_is_fitted(self)
        if self.result_.settings["link"] == "logit":
            is_second_class = self.decision_function(X) > 0
        else:
            # Under an asymmetric link, a linear predictor of 0 is not a probability of 0.5.
            is_second_class = self.predict_proba(X)[:, 1] > 0.5
        return self.classes_[is_second_class.astype(int)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def _split_outcome(y: Any) -> dict[str, Any]:
    """Return the columns `time` and `status` of the survival outcome `y`."""
    y = np.asarray(y)
    names = y.dtype.names or ()
    if len(names) == 2:
        # scikit-survival puts the boolean status first.
        time, status = (y[name] for name in sorted(names, key=lambda n: y.dtype[n].kind == "b"))
    elif y.ndim == 2 and y.shape[1] == 2:
        time, status = y.T
    else:
        raise DataError(f"`y` must have two columns, the time and the status, got shape {y.shape}")
    outcome = {"time": time.astype("float64"), "status": status.astype("float64")}
    if not (np.isfinite(outcome["time"]).all() and np.isin(outcome["status"], (0, 1)).all()):
        raise DataError("`y` must have a finite time, and then a status of 0 or 1, in every row")
    return outcome


class PenalisedCox(_PenalisedEstimator):
    """Ridge, lasso or elastic-net Cox regression.

    `y` has two columns: the time, and a status that is 1 for an event. It can also be a structured
    array of a boolean status and a time, as in scikit-survival.

    Parameters
    ----------
    penalty, alpha, lambda_, folds, seed
        As in `clinfit.cox`. Without `lambda_`, `fit` chooses it by cross-validation.
    options : dict, optional
        Further keyword arguments of `clinfit.cox`, such as `ties`. The features are `x0`, `x1`
        and so on.

    Attributes
    ----------
    coef_ : array
        The log hazard ratios, on the scale of the features.
    chosen_lambda_ : float
        The strength of the fitted penalty.
    result_ : clinfit.Fit
        The tables and figures.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model to the numeric features `X` and the survival outcome `y`."""
        x = validate_data(self, X, dtype="float64")
        outcome = _split_outcome(y)
        estimates = self._fit_formula("cox", "Surv(time, status)", x, outcome, sample_weight)
        self.coef_ = _collect_slopes(estimates, x.shape[1])
        return self

    def predict(self, X: Any) -> Any:
        """Return the linear predictor of each row. A higher one means an earlier event."""
        return self._validate_features(X) @ self.coef_

    def predict_survival(self, X: Any, times: float | Iterable[float]) -> Any:
        """Return the survival of each row, with a column for each of `times`."""
        x = self._validate_features(X)
        requested_times = [
            float(time) for time in (times if isinstance(times, Iterable) else [times])
        ]
        if not requested_times:
            raise OptionError("`times` must have at least one time")
        distinct_times, indices = np.unique(requested_times, return_inverse=True)
        table = self.result_.predict(_split_columns(x), times=distinct_times)
        return np.array(table["survival"], dtype="float64").reshape(len(x), -1)[:, indices]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return Harrell's concordance of the predictions for `X` with `y`."""
        check_consistent_length(X, y, sample_weight)
        outcome = _split_outcome(y)
        weights = (
            None if sample_weight is None else _convert_weights(sample_weight, len(y)).tolist()
        )
        return _native.compute_concordance(
            outcome["time"].tolist(), outcome["status"].tolist(), self.predict(X).tolist(), weights
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
