"""Times one Python peer: peers.py TASK FILE REPEATS MIN_SECONDS MAX_SECONDS.

Prints the minimum time and the results to check, in clinfit's JSON layout. A task prepares its
input in the layout that the peer prefers, outside the timer, and imports only its own peer.
"""

import json
import math
import os
import platform
import sys
import time
from collections.abc import Callable, Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")
Results = dict[str, Any]


class Benchmark:
    """The path of a cohort file, the repeat limits and the minimum time so far."""

    def __init__(
        self, file: str, repeats: str, min_total_seconds: str, max_total_seconds: str
    ) -> None:
        self.file = Path(file)
        self.repeats = int(repeats)
        self.min_total_seconds = float(min_total_seconds)
        self.max_total_seconds = float(max_total_seconds)
        self.seconds = math.inf

    def read_columns(self) -> dict[str, Any]:
        with self.file.open("rb") as file:
            names = file.readline().decode().strip().split(",")
            values = np.fromfile(file, dtype="<f8").reshape(len(names), -1)
        integer_columns = {"status", "group"}
        return {
            name: column.astype(np.int32) if name in integer_columns else column
            for name, column in zip(names, values, strict=True)
        }

    def measure_min_time(self, task: Callable[[], T]) -> T:
        total_seconds = 0.0
        run_count = 0
        while True:
            start = time.perf_counter()
            result = task()
            seconds = time.perf_counter() - start
            self.seconds = min(self.seconds, seconds)
            total_seconds += seconds
            run_count += 1
            if total_seconds >= self.max_total_seconds or (
                run_count >= self.repeats and total_seconds >= self.min_total_seconds
            ):
                return result
            del result

    def measure_min_time_with_blas(self, task: Callable[[], T]) -> T:
        """Also times one thread, because NumPy's and SciPy's BLAS pools contend for cores."""
        from threadpoolctl import threadpool_limits

        with threadpool_limits(1):
            self.measure_min_time(task)
        return self.measure_min_time(task)


def list_covariates(data: dict[str, Any]) -> list[str]:
    return [name for name in data if name.startswith("x")]


def build_matrix(data: dict[str, Any], *, intercept: bool = False) -> tuple[list[str], Any]:
    """The covariate names and the row-major design matrix."""
    names = list_covariates(data)
    x = np.column_stack([data[name] for name in names])
    return (["(Intercept)", *names], np.insert(x, 0, 1.0, axis=1)) if intercept else (names, x)


def format_coefficients(names: Iterable[str], estimates: Any, covariance: Any = None) -> Results:
    rows: list[Results] = [{"term": n, "estimate": estimates[j]} for j, n in enumerate(names)]
    if covariance is not None:
        for row, variance in zip(rows, np.diag(covariance), strict=False):
            row["std_error"] = math.sqrt(variance)
    return {"coefficients": rows}


def time_rustystats_logistic(benchmark: Benchmark) -> Results:
    from rustystats._rustystats import fit_glm_py

    data = benchmark.read_columns()
    names, x = build_matrix(data, intercept=True)
    fit = benchmark.measure_min_time(lambda: fit_glm_py(data["y"], x, "binomial"))
    return format_coefficients(names, fit.params, fit.cov_params_unscaled)


def time_rustystats_risk_difference(benchmark: Benchmark) -> Results:
    """The fit of rustystats, with the variance of Ye and others (2023) in NumPy."""
    from rustystats._rustystats import fit_glm_py

    data = benchmark.read_columns()
    first_label, second_label = np.unique(data["group"])
    is_treated = data["group"] == second_label
    x = np.column_stack([build_matrix(data, intercept=True)[1], is_treated])
    y = data["y"]

    def estimate_difference() -> Results:
        b = np.asarray(fit_glm_py(y, x, "binomial").params)
        eta = x[:, :-1] @ b[:-1]
        risks = 1 / (1 + np.exp(-np.stack([eta, eta + b[-1]])))
        arms = [np.cov(np.vstack([y[rows], risks[:, rows]])) for rows in (~is_treated, is_treated)]
        within = np.array([covariance[0, 1:] for covariance in arms])
        excess = within + within.T - np.cov(risks)
        residual_variances = np.array([covariance[0, 0] for covariance in arms]) - np.diag(excess)
        covariance = excess / len(y) + np.diag(residual_variances / np.bincount(is_treated))
        contrast = np.array([-1.0, 1.0])
        return {
            "label": f"risk_difference: {second_label} vs {first_label}",
            "estimate": contrast @ risks.mean(axis=1),
            "std_error": math.sqrt(contrast @ covariance @ contrast),
        }

    return {"marginal_effects": [benchmark.measure_min_time_with_blas(estimate_difference)]}


def build_logistic_model() -> Any:
    from sklearn import set_config
    from sklearn.linear_model import LogisticRegression

    set_config(assume_finite=True)
    return LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-6)


def time_sklearn_logistic(benchmark: Benchmark) -> Results:
    data = benchmark.read_columns()
    model = build_logistic_model()
    _, x = build_matrix(data)
    names, x_with_intercept = build_matrix(data, intercept=True)

    def fit_with_covariance() -> Any:
        # scikit-learn has no standard errors. NumPy dispatches `a.T @ a` to BLAS `syrk`.
        probability = model.fit(x, data["y"]).predict_proba(x)[:, 1]
        weighted = x_with_intercept * np.sqrt(probability * (1 - probability))[:, None]
        return np.linalg.inv(weighted.T @ weighted)

    covariance = benchmark.measure_min_time_with_blas(fit_with_covariance)
    return format_coefficients(names, np.append(model.intercept_, model.coef_), covariance)


def time_sklearn_multinomial(benchmark: Benchmark) -> Results:
    data = benchmark.read_columns()
    model = build_logistic_model()
    names, x = build_matrix(data)
    benchmark.measure_min_time_with_blas(lambda: model.fit(x, data["y"]))
    b = np.column_stack([model.intercept_, model.coef_])
    terms = [f"{level}:{name}" for level in range(1, len(b)) for name in ["(Intercept)", *names]]
    return format_coefficients(terms, (b[1:] - b[0]).ravel())


def time_survival_cox(benchmark: Benchmark) -> Results:
    from survival.regression import coxph_fit_raw

    data = benchmark.read_columns()
    names, x = build_matrix(data)
    stop, status, start = data["time"], data["status"], data.get("start")
    fit = benchmark.measure_min_time(
        lambda: coxph_fit_raw(stop, status, x, entry=start, resid=False)
    )
    return format_coefficients(names, fit.coefficients, fit.var)


def time_survival_cox_formula(benchmark: Benchmark) -> Results:
    from survival import coef, coxph, vcov

    data = benchmark.read_columns()
    names = list_covariates(data)
    formula = "Surv(time, status) ~ " + " + ".join(names)
    fit = benchmark.measure_min_time(lambda: coxph(formula, data=data))
    return format_coefficients(names, coef(fit), vcov(fit))


def time_rustystats_formula(benchmark: Benchmark) -> Results:
    """Its call on a frame, which has a dict of terms in place of a formula."""
    import polars
    from rustystats import glm_dict

    data = benchmark.read_columns()
    frame = polars.DataFrame(data)
    terms = {name: {"type": "linear"} for name in list_covariates(data)}
    fit = benchmark.measure_min_time(lambda: glm_dict("y", terms, frame, family="binomial").fit())
    return format_coefficients(["(Intercept)", *terms], fit.params)


def time_statsmodels_formula(benchmark: Benchmark) -> Results:
    import pandas
    from statsmodels.formula.api import logit

    data = benchmark.read_columns()
    frame = pandas.DataFrame(data)
    names = list_covariates(data)
    formula = "y ~ " + " + ".join(names)
    fit = benchmark.measure_min_time_with_blas(lambda: logit(formula, frame).fit(disp=False))
    return format_coefficients(["(Intercept)", *names], fit.params.to_numpy(), fit.cov_params())


def format_curve_results(curves: Any, lengths: Iterable[int], test: Any) -> Results:
    """The log-rank statistic, and each curve's median with its lower confidence limit."""
    split_indices = np.cumsum(list(lengths))[:-1]
    parts = [
        np.split(np.array(c, float), split_indices)
        for c in (curves.time, curves.surv, curves.lower)
    ]
    groups = [
        {"group": str(group), "median": t[np.argmax(s < 0.5)], "median_low": t[np.argmax(lo < 0.5)]}
        for group, (t, s, lo) in enumerate(zip(*parts, strict=True))
    ]
    return {"groups": groups, "tests": [{"test": "log_rank", "statistic": test.chisq}]}


def time_survival_km(benchmark: Benchmark) -> Results:
    from survival import survdiff, survfit

    formula, options = (
        "Surv(time, status) ~ group",
        {"data": benchmark.read_columns(), "timefix": False},
    )
    curves, test = benchmark.measure_min_time(
        lambda: (survfit(formula, conf_type="log-log", **options), survdiff(formula, **options))
    )
    return format_curve_results(curves, curves.strata.values(), test)


def time_survival_km_matrix(benchmark: Benchmark) -> Results:
    from survival.surv_analysis import survdiff, survfitkm

    data = benchmark.read_columns()
    stop, status, group = data["time"], data["status"], data["group"]
    curves, test = benchmark.measure_min_time(
        lambda: (
            survfitkm(stop, status, strata=group, conf_type="log-log", timefix=False),
            survdiff(stop, status, group, timefix=False),
        )
    )
    return format_curve_results(curves, curves.strata, test)


def time_survival_weibull(benchmark: Benchmark) -> Results:
    from survival import coef, survreg, vcov

    data = benchmark.read_columns()
    names = list_covariates(data)
    fit = benchmark.measure_min_time(
        lambda: survreg("Surv(time, status) ~ " + " + ".join(names), data=data)
    )
    return format_coefficients(["(Intercept)", *names], coef(fit), vcov(fit))


def time_survival_interval_weibull(benchmark: Benchmark) -> Results:
    from survival import coef, survreg, vcov

    data = benchmark.read_columns()
    names = list_covariates(data)
    # The peer takes the logarithm of each end, so it needs NaN for an absent one.
    data["left"] = np.where(data["left"] > 0, data["left"], np.nan)
    data["right"] = np.where(np.isfinite(data["right"]), data["right"], np.nan)
    formula = 'Surv(left, right, type="interval2") ~ ' + " + ".join(names)
    fit = benchmark.measure_min_time(lambda: survreg(formula, data=data))
    return format_coefficients(["(Intercept)", *names], coef(fit), vcov(fit))


def time_survival_weibull_matrix(benchmark: Benchmark) -> Results:
    from survival.regression import SurvregData, SurvregDistribution, survreg_fit

    data, weibull = benchmark.read_columns(), SurvregDistribution("weibull")
    names, x = build_matrix(data, intercept=True)
    fit = benchmark.measure_min_time(
        lambda: survreg_fit(SurvregData(data["time"], data["status"], x), weibull)
    )
    return format_coefficients(names, fit.coefficients, fit.variance_matrix)


def time_comprisk_fine_gray(benchmark: Benchmark) -> Results:
    from comprisk import FineGrayRegression

    data = benchmark.read_columns()
    names, x = build_matrix(data)
    model = FineGrayRegression(robust_se=True)
    fit = benchmark.measure_min_time(lambda: model.fit(x, time=data["time"], event=data["status"]))
    return format_coefficients(names, fit.coef_, fit.var_)


def time_numpyro_frailty(benchmark: Benchmark) -> Results:
    """Log-normal frailty on the partial likelihood of untied times, with clinfit's default priors.

    A coefficient is Normal(0, 2.5 / sd(x)) and the SD of the log frailties is half-Normal(1).
    """
    chains, warmup, draws = 4, 1000, 1000
    os.environ["XLA_FLAGS"] = f"--xla_force_host_platform_device_count={chains}"
    import arviz
    import jax
    import jax.numpy as jnp
    from numpyro.infer.hmc import hmc

    jax.config.update("jax_enable_x64", True)
    data = benchmark.read_columns()
    names, x = build_matrix(data)
    descending_time_order, sd, covariate_count = (
        np.argsort(-data["time"]),
        x.std(axis=0, ddof=1),
        len(names),
    )
    x = ((x - x.mean(axis=0)) / sd)[descending_time_order]
    group, events = (
        data["group"][descending_time_order],
        np.flatnonzero(data["status"][descending_time_order]),
    )

    def compute_potential(theta: Any) -> Any:
        b, log_sd, z = theta[:covariate_count], theta[covariate_count], theta[covariate_count + 1 :]
        eta = x @ b + jnp.exp(log_sd) * z[group]
        likelihood = eta[events].sum() - jnp.log(jnp.cumsum(jnp.exp(eta))[events]).sum()
        return 0.5 * (b @ b / 2.5**2 + jnp.exp(2 * log_sd) + z @ z) - log_sd - likelihood

    def run_chain(key: Any) -> Any:
        initialise_state, sample_transition = hmc(compute_potential, algo="NUTS")
        initial_key, key = jax.random.split(key)
        start = 0.1 * jax.random.normal(initial_key, (covariate_count + 2 + int(group.max()),))

        def run_iteration(state: Any, _: None) -> tuple[Any, Any]:
            state = sample_transition(state)
            return state, state.z[: covariate_count + 1]

        return jax.lax.scan(
            run_iteration, initialise_state(start, warmup, rng_key=key), length=warmup + draws
        )[1]

    # `MCMC.run` would compile inside the timer.
    keys = jax.random.split(jax.random.PRNGKey(1), chains)
    sample = jax.pmap(run_chain).lower(keys).compile()
    theta = np.asarray(benchmark.measure_min_time(lambda: sample(keys).block_until_ready()))[
        :, warmup:
    ]
    values = np.dstack(
        [theta[..., :covariate_count] / sd, np.exp(theta[..., covariate_count])]
    ).transpose(2, 0, 1)
    rows = [
        {"term": name, "estimate": v.mean(), "std_error": v.std(), "ess_bulk": float(arviz.ess(v))}
        for name, v in zip([*names, "frailty_sd"], values, strict=True)
    ]
    return {"coefficients": rows}


def time_polars_read(benchmark: Benchmark) -> Results:
    import polars

    frame = benchmark.measure_min_time(lambda: polars.read_csv(benchmark.file))
    return {"summary": {"n": frame.height, "events": frame["status"].sum()}}


def write_xlsx(benchmark: Benchmark) -> Results:
    """Not a peer: writes the workbook that a reader's workload needs."""
    import openpyxl

    data, workbook = benchmark.read_columns(), openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()
    sheet.append(list(data))
    for row in np.column_stack(list(data.values())).tolist():
        sheet.append(row)
    benchmark.measure_min_time(lambda: workbook.save(os.environ["CLINFIT_OUTPUT"]))
    return {}


TASKS: dict[str, tuple[str, Callable[[Benchmark], Results]]] = {
    "rustystats": ("rustystats", time_rustystats_logistic),
    "risk-difference": ("rustystats", time_rustystats_risk_difference),
    "sklearn-logistic": ("scikit-learn", time_sklearn_logistic),
    "sklearn-multinomial": ("scikit-learn", time_sklearn_multinomial),
    "cox": ("survival", time_survival_cox),
    "cox-formula": ("survival", time_survival_cox_formula),
    "rustystats-formula": ("rustystats", time_rustystats_formula),
    "statsmodels-formula": ("statsmodels", time_statsmodels_formula),
    "km": ("survival", time_survival_km),
    "km-matrix": ("survival", time_survival_km_matrix),
    "weibull": ("survival", time_survival_weibull),
    "weibull-matrix": ("survival", time_survival_weibull_matrix),
    "interval-weibull": ("survival", time_survival_interval_weibull),
    "fine-gray": ("comprisk", time_comprisk_fine_gray),
    "numpyro": ("numpyro", time_numpyro_frailty),
    "polars": ("polars", time_polars_read),
    "write-xlsx": ("openpyxl", write_xlsx),
}


def main() -> None:
    package, task = TASKS[sys.argv[1]]
    benchmark = Benchmark(*sys.argv[2:])
    results = task(benchmark)
    source = {
        "package": f"Python {package} {version(package)}",
        "language": f"Python {platform.python_version()}",
    }
    print(json.dumps({"seconds": benchmark.seconds, "figures": results, **source}))


if __name__ == "__main__":
    main()
