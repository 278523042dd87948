import numpy as np
import pandas as pd
import pytest

N_ROWS = 400


def make_table(seed, towns):
    rng = np.random.default_rng(seed)
    hours = pd.to_timedelta(rng.integers(0, 20_000, N_ROWS), "h")
    table = pd.DataFrame(
        {
            "size": rng.normal(size=N_ROWS),
            "stamp": 1.7e9 + rng.integers(0, 100, N_ROWS),
            "town": rng.choice(towns, N_ROWS),
            "code": pd.Categorical(rng.choice([3, 7, 2**40, seed], N_ROWS)),
            "flag": pd.Categorical(rng.random(N_ROWS) < 0.5),
            "grade": pd.Categorical(rng.choice(list("lmh"), N_ROWS), list("lmh"), ordered=True),
            "sold": pd.Timestamp("2023-01-01") + hours,
            "wait": pd.to_timedelta(rng.integers(0, 9000, N_ROWS), "s"),
        }
    )
    return table.mask(rng.random(table.shape) < 0.06)


@pytest.fixture(scope="session")
def table():
    """A column of every kind, each with gaps."""
    return make_table(0, ["Ely", "Bath", "东京", "None", "York"])


@pytest.fixture(scope="session")
def new_rows(table):
    """The training rows, and others with unseen levels."""
    other = make_table(1, ["Ely", "Bath", "Hull", "NA", "None"])
    return pd.concat([table, other], ignore_index=True)


@pytest.fixture(scope="session")
def target(table):
    """Positive, and moved by every column."""
    effects = [
        table["size"].fillna(2).abs(),
        table["stamp"] > 1.7e9 + 49,
        2 * table["town"].isin(["Ely", "东京"]) - table["town"].isna(),
        table["code"] == 7,
        table["flag"].astype(float) == 1,
        table["grade"] == "h",
        2 * (table["sold"].dt.day_of_week > 4),
        table["wait"] > pd.Timedelta("1h"),
    ]
    return 2 + np.sum(np.array(effects, float), axis=0) + np.random.default_rng(2).random(N_ROWS)


@pytest.fixture(params=[2, 3])
def labels(request, target):
    return np.take(["low", "mid", "élevé"], pd.qcut(target, request.param, labels=False))
