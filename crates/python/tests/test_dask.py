"""Fits to Dask frames on a loopback cluster of two worker processes. All data are simulated."""

import logging
import math
import os
import pickle
import signal
import threading

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import clinfit

TOLERANCE = 1e-9
WORKER_MEMORY_LIMIT = 400_000_000
ROW_COUNT = 600


@pytest.fixture(scope="module")
def client():
    cluster = LocalCluster(
        host="127.0.0.1",
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        memory_limit=WORKER_MEMORY_LIMIT,
        dashboard_address=None,
        worker_dashboard_address=None,
        # Without a dashboard the scheduler still serves HTTP, by default on a fixed port.
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster) as client:
        yield client


@pytest.fixture
def patients():
    rng = np.random.default_rng(18)
    age = rng.uniform(30, 80, ROW_COUNT)
    stage = np.sort(rng.integers(0, 3, ROW_COUNT))
    eta = 0.03 * (age - 55) + 0.4 * stage
    event_time = 10 * rng.exponential(np.exp(-eta))
    day = np.ceil(np.minimum(event_time, rng.uniform(0, 25, ROW_COUNT)))
    latent = eta + rng.logistic(size=ROW_COUNT)
    return pd.DataFrame(
        {
            "age": age,
            # It is sorted, so consecutive partitions lack levels.
            "stage": np.array(["I", "II", "III"])[stage],
            "site": [None] * 5 + list(rng.choice(["north", "south"], ROW_COUNT - 5)),
            "y": latent > 0.5,
            "grade": np.digitize(latent, [-0.5, 1.0]),
            "entry": np.floor(day * rng.uniform(size=ROW_COUNT)),
            "day": day,
            "status": (event_time <= day).astype(int),
            "weight": rng.uniform(0.5, 2, ROW_COUNT),
        }
    )


def join_partitions(frames):
    """A Dask frame with one partition for each of `frames`, whose types can differ."""
    parts = [dask.delayed(frame) for frame in frames]
    return dd.from_delayed(parts, meta=frames[0].iloc[:0], verify_meta=False)


def split_frame(frame, bounds):
    """A Dask frame whose partitions start at 0 and at each of `bounds`."""
    ends = [0, *bounds, len(frame)]
    return join_partitions([frame.iloc[a:b] for a, b in zip(ends, ends[1:], strict=False)])


def assert_same_estimates(actual, expected):
    assert list(actual.coefficients["term"]) == list(expected.coefficients["term"])
    for key in ["estimate", "std_error"]:
        values = [fit.coefficients[key].to_numpy() for fit in (actual, expected)]
        np.testing.assert_allclose(*values, rtol=TOLERANCE, atol=0)
    log_likelihoods = [fit.summary["log_likelihood"] for fit in (actual, expected)]
    assert math.isclose(*log_likelihoods, rel_tol=TOLERANCE)


def list_passes(caplog):
    return [record.args for record in caplog.records if record.name == "clinfit.dask"]


@pytest.mark.parametrize(
    ("command", "formula", "options"),
    [
        ("logistic", "y ~ rcs(age, 3) + stage + site", {}),
        ("multinomial", "grade ~ age + stage", {"weights": "weight"}),
        ("ordinal", "grade ~ age + stage", {"where": "site == 'north'"}),
        ("parametric", "Surv(day, status) ~ age + stage", {"dist": "weibull"}),
        ("cox", "Surv(day, status) ~ age + stage + strata(site)", {}),
        ("cox", "Surv(entry, day, status) ~ age + stage", {"ties": "breslow", "weights": "weight"}),
    ],
)
def test_matches_fit_in_memory(client, patients, command, formula, options):
    fit_model = getattr(clinfit, command)
    expected = fit_model(formula, patients, **options)
    # Two partitions are empty, and `site` is missing throughout another.
    actual = fit_model(formula, split_frame(patients, [0, 5, 150, 150]), **options)
    assert_same_estimates(actual, expected)
    assert isinstance(actual, clinfit.Fit)
    assert list(actual.summary) == list(expected.summary)
    assert actual.settings == expected.settings
    assert actual.warnings == expected.warnings
    assert actual.summary["n_dropped"] == expected.summary["n_dropped"]


@pytest.mark.parametrize("partition_count", [1, 19])
def test_matches_for_any_partitioning(client, patients, partition_count):
    shuffled = patients.sample(frac=1, random_state=partition_count).reset_index(drop=True)
    actual = clinfit.logistic("y ~ age + stage", dd.from_pandas(shuffled, partition_count))
    assert_same_estimates(actual, clinfit.logistic("y ~ age + stage", patients))


def test_agrees_categories(client, patients):
    unknown = split_frame(patients, [150, 400]).astype({"stage": "category"})
    assert not unknown["stage"].cat.known
    expected = clinfit.logistic("y ~ stage", patients)
    assert_same_estimates(clinfit.logistic("y ~ stage", unknown), expected)
    ranked = patients.astype({"stage": pd.CategoricalDtype(["III", "II", "I"], ordered=True)})
    expected = clinfit.ordinal("stage ~ age", ranked)
    assert_same_estimates(clinfit.ordinal("stage ~ age", dd.from_pandas(ranked, 3)), expected)


def test_predicts_saves_and_pickles_without_more_passes(client, patients, tmp_path, caplog):
    formula = "Surv(day, status) ~ age + strata(stage)"
    fits = [clinfit.cox(formula, data) for data in (dd.from_pandas(patients, 3), patients)]
    new_rows = patients.iloc[::100]
    caplog.set_level(logging.DEBUG, "clinfit.dask")
    tables = []
    for fit in fits:
        fit.save(tmp_path / "model.json")
        models = [fit, clinfit.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(fit))]
        tables.append(pd.concat([model.predict(new_rows, times=[3, 9]) for model in models]))
    pd.testing.assert_frame_equal(*tables, rtol=TOLERANCE, atol=0)
    assert "<table" in fits[0]._repr_html_()
    assert not list_passes(caplog)


def test_locates_invalid_value(client, patients):
    patients.loc[407, "age"] = 999
    frame = split_frame(patients, [150, 400])
    with pytest.raises(clinfit.DataError, match="partition 2, row 8.*missing=") as caught:
        clinfit.logistic("y ~ age", frame)
    assert (caught.value.column, caught.value.partition, caught.value.rows) == ("age", 2, (7,))
    assert clinfit.logistic("y ~ age", frame, missing="age=999").summary["n_dropped"] == 1


def test_locates_invalid_value_in_parquet_files(patients, tmp_path):
    patients.loc[507, "age"] = 999
    dd.from_pandas(patients, 6).to_parquet(tmp_path)
    # Dask merges the partitions of a few columns only if another operation follows the read.
    frame = dd.read_parquet(tmp_path).astype({"y": int})
    with dask.config.set(scheduler="threads"), pytest.raises(clinfit.DataError) as caught:
        clinfit.logistic("y ~ age", frame)
    assert (caught.value.partition, caught.value.rows) == (5, (7,))


@pytest.mark.parametrize(
    ("category_lists", "options", "expects_warning"),
    [
        ([["placebo", "low"], ["placebo", "high"]], {}, True),
        ([["placebo", "drug"], ["drug", "placebo"]], {}, True),
        ([["placebo", "low"], ["placebo", "high"]], {"ref": {"arm": "placebo"}}, False),
        ([["placebo", "low", "high"], ["placebo", "high"]], {}, False),
        ([["a", "c"], ["a", "b"]], {}, False),
        ([[9, 10], [10, 11]], {}, False),
    ],
)
def test_warns_if_category_order_is_discarded(patients, category_lists, options, expects_warning):
    frames = [
        patients.assign(arm=pd.Categorical(np.resize(categories, ROW_COUNT), categories))
        for categories in category_lists
    ]
    with dask.config.set(scheduler="threads"):
        fit = clinfit.logistic("y ~ arm", join_partitions(frames), **options)
    assert any("different categories for `arm`" in text for text in fit.warnings) == expects_warning


def test_rejects_text_dates_without_an_order(patients):
    end = pd.Timestamp("2020-01-01") + pd.to_timedelta(patients["day"], "D")
    dated = patients.assign(start=pd.Timestamp("2020-01-01"))
    frames = [dated.assign(end=end.dt.strftime(form)) for form in ("%d/%m/%Y", "%m/%d/%Y")]
    with (
        dask.config.set(scheduler="threads"),
        pytest.raises(clinfit.DataError, match="date_order") as caught,
    ):
        clinfit.cox("Surv(end - start, status) ~ age", join_partitions(frames))
    assert caught.value.column == "end"


def test_warns_only_of_option_that_no_partition_uses(patients):
    end = pd.Timestamp("2020-01-01") + pd.to_timedelta(patients["day"], "D")
    dated = patients.assign(start=pd.Timestamp("2020-01-01"), end=end.dt.strftime("%d/%m/%Y"))
    undated = dated.assign(end=None)
    frame = join_partitions([dated.iloc[:0], undated, dated, undated])
    with dask.config.set(scheduler="threads"):
        used = clinfit.cox("Surv(end - start, status) ~ age", frame, date_order="dmy")
        unused = clinfit.logistic("y ~ age", frame, date_order="dmy")
    assert not any("date_order" in text for text in used.warnings)
    assert any("date_order" in text for text in unused.warnings)


@pytest.mark.parametrize("column", ["age", "stage"])
def test_rejects_column_that_is_permuted_between_passes(patients, column):
    def permute_column(frame):
        return frame.assign(**{column: np.random.permutation(frame[column])})

    frame = split_frame(patients, [300]).map_partitions(permute_column)
    with dask.config.set(scheduler="threads"), pytest.raises(clinfit.DataError, match="changed"):
        clinfit.logistic("y ~ age + stage", frame)


def test_suggests_column_that_was_not_read(client, patients):
    with pytest.raises(clinfit.FormulaError, match="Did you mean `age`"):
        clinfit.logistic("y ~ agee", dd.from_pandas(patients, 2))


@pytest.mark.parametrize("options", [{"ties": "discrete"}, {"id": "site"}, {"threads": 1}])
def test_rejects_option_before_any_pass(patients, caplog, options):
    caplog.set_level(logging.DEBUG, "clinfit.dask")
    with pytest.raises(clinfit.OptionError, match=f"{next(iter(options))}.*partitioned data"):
        clinfit.cox("Surv(day, status) ~ age", dd.from_pandas(patients, 2), **options)
    assert not list_passes(caplog)


def test_propagates_interrupt(client, patients):
    def interrupt(stage, pass_count, step_count):
        if pass_count == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        clinfit.logistic("y ~ age", dd.from_pandas(patients, 2), progress=interrupt)


def test_uses_local_scheduler(patients):
    with dask.config.set(scheduler="threads"):
        actual = clinfit.logistic("y ~ .", dd.from_pandas(patients[["y", "age", "stage"]], 4))
    assert_same_estimates(actual, clinfit.logistic("y ~ age + stage", patients))


def test_schedules_every_pass_on_calling_thread(patients):
    thread_ids = set()

    def record_thread(stage, pass_count, step_count):
        thread_ids.add(threading.get_ident())

    formula = "y ~ age + stage + weight"
    with dask.config.set(scheduler="threads"):
        frame = dd.from_pandas(patients, 2)
        actual = clinfit.logistic(formula, frame, select="forward", progress=record_thread)
    assert thread_ids == {threading.get_ident()}
    assert_same_estimates(actual, clinfit.logistic(formula, patients, select="forward"))


def test_selects_terms_on_local_scheduler_without_deadlock(run_script):
    # The candidates outnumber rayon's threads, and each partition is large enough to need them.
    source = """
import os
os.environ["RAYON_NUM_THREADS"] = "2"
import clinfit, dask.dataframe as dd, numpy as np, pandas as pd
rng = np.random.default_rng(1)
frame = pd.DataFrame(rng.normal(size=(200_000, 3)), columns=["a", "b", "c"])
frame["y"] = 0.1 * frame["b"] + rng.logistic(size=len(frame)) > 0
fit = clinfit.logistic("y ~ a + b + c", dd.from_pandas(frame, 2), select="forward", enter=1e-6)
print(*fit.coefficients["term"])
"""
    assert run_script(source).split() == ["(Intercept)", "b"]


def test_survives_loss_of_worker(client, patients, caplog):
    caplog.set_level(logging.DEBUG, "clinfit.dask")
    formula = "Surv(day, status) ~ age + stage"
    lost_keys = []

    def kill_worker(stage, pass_count, step_count):
        if pass_count == 8:
            keys = {
                address: [key for key in held_keys if str(key).startswith("_Partition")]
                for address, held_keys in client.has_what().items()
            }
            nanny = max(client.cluster.workers.values(), key=lambda n: len(keys[n.worker_address]))
            lost_keys.extend(keys[nanny.worker_address])
            os.kill(nanny.pid, getattr(signal, "SIGKILL", signal.SIGTERM))

    actual = clinfit.cox(formula, dd.from_pandas(patients, 6), progress=kill_worker)
    assert lost_keys
    assert list_passes(caplog)[-1]["is_retained"]
    assert_same_estimates(actual, clinfit.cox(formula, patients))
    client.wait_for_workers(2, timeout=120)


def test_fits_parquet_larger_than_memory(client, tmp_path, caplog):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(200_000, 9)), columns=[f"x{j}" for j in range(9)])
    frame["y"] = rng.uniform(size=len(frame)) < 1 / (1 + np.exp(-0.05 * frame.sum(axis=1)))
    first_path = tmp_path / "0.parquet"
    frame.to_parquet(first_path, compression=None, use_dictionary=False)
    # Links to one file take no time to write, and their fit is that of a frequency.
    file_count = math.ceil(1.1 * 2 * WORKER_MEMORY_LIMIT / first_path.stat().st_size)
    for index in range(1, file_count):
        os.link(first_path, tmp_path / f"{index}.parquet")
    formula = "y ~ " + " + ".join(frame.columns[:-1])
    workers = set(client.nthreads())
    caplog.set_level(logging.DEBUG, "clinfit.dask")

    # Every pass reads every row. The filter only shortens the arithmetic.
    actual = clinfit.logistic(formula, dd.read_parquet(tmp_path), where="x0 > 1")

    assert actual.summary["n"] + actual.summary["n_filtered"] == file_count * len(frame)
    expected = clinfit.logistic(formula, frame.assign(n=file_count), freq="n", where="x0 > 1")
    assert_same_estimates(actual, expected)
    assert not any(record["is_retained"] for record in list_passes(caplog))
    # A worker that passes its limit is restarted at another address.
    assert set(client.nthreads()) == workers
