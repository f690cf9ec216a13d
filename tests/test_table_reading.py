import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from nearstat import TableRegressor

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
N = 400
RNG = np.random.default_rng(1)
CLEAN = pd.DataFrame(
    {
        "town": np.where(RNG.random(N) < 0.05, None, RNG.choice(["Ely", "St Ives", "Rye"], N)),
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(0, 900, N), "D"),
        "price": np.where(RNG.random(N) < 0.05, np.nan, RNG.lognormal(7, 1, N).round(2)),
        "rooms": np.where(RNG.random(N) < 0.05, np.nan, RNG.integers(1, 7, N)),
        "new": RNG.random(N) < 0.5,
    }
)
Y = (CLEAN.town == "Ely") + CLEAN.day.dt.day_of_week + CLEAN.rooms.fillna(0) + RNG.normal(size=N)


def written(name, spell, gap=""):
    return {name: [gap if pd.isna(value) else spell(value) for value in CLEAN[name]]}


SAVED = {
    "as it is": {},
    "case and spaces": written(
        "town", lambda x: RNG.choice([x.upper(), f" {x} ", x.lower()]), "NA"
    ),
    "markers": written("price", str, "?") | written("rooms", "{:.0f}".format, "not known"),
    "money": written("price", "${:,.2f}".format, "-"),
    "decimal commas": written("price", lambda x: f"{x:.2f}".replace(".", ",")),
    "truths": written("new", lambda x: f"{x} ".upper()),
    **{
        form: written("day", lambda day, form=form: day.strftime(form))
        for form in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y %H:%M", "%Y/%m/%d", "%B %d, %Y", "%d-%b-%y")
    },
}


@pytest.fixture(scope="module")
def clean_model():
    return TableRegressor().fit(CLEAN, Y)


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
@pytest.mark.parametrize("how", SAVED)
def test_a_table_reads_the_same_however_it_is_saved(clean_model, how, read):
    table = read(io.StringIO(CLEAN.assign(**SAVED[how]).to_csv(index=False)))
    expected, model = clean_model.predict(CLEAN), TableRegressor().fit(table, Y.to_numpy())
    for found in (model.predict(table), model.predict(CLEAN), clean_model.predict(table)):
        assert_allclose(found, expected, rtol=1e-6)
    rows = [model.predict(table[i : i + 1])[0] for i in range(40)]
    assert_allclose(rows, expected[:40], rtol=1e-6)


@pytest.mark.parametrize(
    ("dates", "message"),
    [
        (["01/02/2020", "03/04/2020"], "day or the month"),
        (["13/02/2020", "03/14/2020"], "day first"),
    ],
)
def test_doubtful_dates_are_refused(clean_model, dates, message):
    table = CLEAN.assign(day=dates * (N // 2))
    for call in (lambda: TableRegressor().fit(table, Y), lambda: clean_model.predict(table)):
        with pytest.raises(ValueError, match=f"'day'.*{message}"):
            call()


@pytest.mark.parametrize(
    "labels",
    [
        ["AA", "Aa", "aa", "Bb"],
        ["+", "-", None, "x"],
        ["10-20", "20-30", "1-5", "5-10"],
        ["May", "June", "Mon", "1st"],
        ["1", "2", "3+", "<1"],
        ["007", "7", "07", "8"],
    ],
    ids=str,
)
def test_labels_that_only_look_alike_stay_apart(rng, labels):
    codes = rng.integers(0, 4, 200)
    model = TableRegressor().fit(
        {"c": [labels[code] for code in codes]}, codes + rng.normal(size=200) / 9
    )
    assert_allclose(model.predict({"c": labels}), range(4), atol=0.1)


@pytest.mark.parametrize(
    ("values", "reason"),
    [([f"row {i}" for i in range(N)], "occurs twice"), ("?", "no values"), (3, "constant")],
    ids=["identifier", "empty", "constant"],
)
def test_no_column_is_dropped_silently(values, reason):
    with pytest.warns(UserWarning, match=f"'extra'.*{reason}"):
        model = TableRegressor().fit(CLEAN.assign(extra=values), Y)
    assert "('extra') is dropped" in model.report()


@pytest.mark.parametrize(
    ("name", "value"), [("price", "dear"), ("day", 5), ("town", 1.5), ("rooms", "2020-01-01")]
)
def test_a_column_of_another_kind_is_refused(clean_model, name, value):
    with pytest.raises(ValueError, match=f"'{name}'.* holds .* but held"):
        clean_model.predict(CLEAN.assign(**{name: value}))
