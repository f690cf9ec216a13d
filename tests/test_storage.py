import copy
import pickle
import pickletools

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nearstat
from stored_objects import FOLDER, OBJECTS, Q, X, y


@pytest.mark.parametrize("name", OBJECTS)
def test_released_pickles_open(name):
    paths = list(FOLDER.glob(f"format-*/{name}.pickle"))
    assert paths
    for path in paths:
        fitted, expected = pickle.loads(path.read_bytes())
        assert type(fitted).__name__ == name
        assert_allclose(OBJECTS[name][1](fitted), expected, rtol=1e-12)


@pytest.mark.parametrize("name", OBJECTS)
def test_round_trips(name, tmp_path):
    make, answer = OBJECTS[name]
    fitted = make()
    joblib.dump(fitted, tmp_path / "model")
    copies = [pickle.loads(pickle.dumps(fitted, protocol)) for protocol in (2, 5)]
    for other in (*copies, copy.deepcopy(fitted), joblib.load(tmp_path / "model", mmap_mode="r")):
        assert_array_equal(answer(other), answer(fitted))
    words = {
        word for _, word, _ in pickletools.genops(pickle.dumps(fitted, 4)) if isinstance(word, str)
    }
    assert {word for word in words if word.startswith("nearstat")} == {"nearstat._storage"}


class Subclass(nearstat.KNNRegressor):
    pass


def test_subclasses_unfitted_models_and_column_names():
    assert pickle.loads(pickle.dumps(nearstat.KNNRegressor(7))).n_neighbors == 7
    frame = pd.DataFrame(X, columns=["a", "b"])
    loaded = pickle.loads(pickle.dumps(Subclass(3).fit(frame, y)))
    assert type(loaded) is Subclass
    with pytest.raises(ValueError, match="same order"):
        loaded.predict(frame[["b", "a"]])


def test_parameters_changed_after_the_fit_do_not_change_it():
    model = nearstat.KNNRegressor(3).fit(X, y)
    expected = model.predict(Q)
    model.set_params(n_neighbors=9, metric="chebyshev", weights="optimal")
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(Q), expected)


def test_a_flipped_bit_is_noticed():
    stored = bytearray(pickle.dumps(nearstat.KNNRegressor(3).fit(X, y)))
    stored[stored.index(y.tobytes()) + 40] ^= 1
    with pytest.raises(pickle.UnpicklingError, match="damaged"):
        pickle.loads(stored)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda state: state.update(format=2), "newer nearstat"),
        (lambda state: state.pop("format"), "damaged"),
        (lambda state: state["fields"].pop("_y"), "damaged"),
        (lambda state: state["fields"].update(n_neighbors_=10**9), "damaged"),
        (lambda state: state["fields"]["_index"].update(points=np.zeros(3)), "damaged"),
    ],
)
def test_spoilt_states(spoil, message):
    state = nearstat.KNNRegressor(3).fit(X, y).__getstate__()
    spoil(state)
    with pytest.raises(ValueError, match=message):
        nearstat.KNNRegressor().__setstate__(state)
