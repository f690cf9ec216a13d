import copy
import pickle
import pickletools

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import nearstat
from nearstat._storage.checksum import checksum
from nearstat._storage.migrations import FORMAT
from stored_objects import FOLDER, OBJECTS, Q, X, labels, with_text, y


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
    model = Subclass(3).fit(frame, y)
    model.note = "the user's own"
    loaded = pickle.loads(pickle.dumps(model))
    assert (type(loaded), loaded.note) == (Subclass, model.note)
    with pytest.raises(ValueError, match="same order"):
        loaded.predict(frame[["b", "a"]])


def test_parameters_changed_after_the_fit_stay_changed():
    model = nearstat.KNNRegressor(3).fit(X, y).set_params(n_neighbors=9, weights="optimal")
    expected = nearstat.KNNRegressor(9, weights="optimal").fit(X, y).predict(Q)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(Q), expected)


def test_a_flipped_bit_is_noticed():
    stored = bytearray(pickle.dumps(nearstat.KNNRegressor(3).fit(X, y)))
    stored[stored.index(y.tobytes()) + 40] ^= 1
    with pytest.raises(pickle.UnpicklingError, match="damaged"):
        pickle.loads(stored)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda state: state.update(format=FORMAT + 1), "newer nearstat"),
        (lambda state: state.pop("format"), "damaged"),
        (lambda state: state["fields"]["fitted"].pop("responses"), "damaged"),
        (lambda state: state["fields"]["fitted"].update(k=10**9), "damaged"),
        (lambda state: state["fields"]["fitted"]["index"].update(points=np.zeros(3)), "damaged"),
    ],
)
def test_spoilt_states(spoil, message):
    state = nearstat.KNNRegressor(3).fit(X, y).__getstate__()
    spoil(state)
    with pytest.raises(ValueError, match=message):
        nearstat.KNNRegressor().__setstate__(state)


QUERIES = pd.DataFrame(Q, columns=["a", "b"])
MORE = {
    "frame-classifier": lambda o: o.predict_proba(QUERIES)[1],
    "pipeline": lambda o: o.predict(QUERIES),
    "unfitted": lambda o: o.fit(X, y).predict(Q),
    "matrix-density": lambda o: o.density(Q),
    "entropy": lambda o: o.interval(),
}


def released(name):
    """The oldest."""
    return pickle.loads(min(FOLDER.glob(f"format-*/{name}.pickle")).read_bytes())


@pytest.mark.parametrize("name", MORE)
def test_released_pickles_of_frames_pipelines_and_unfitted_models(name):
    fitted, expected = released(name)
    assert_allclose(MORE[name](pickle.loads(pickle.dumps(fitted))), expected, rtol=1e-12)


@pytest.mark.parametrize("name", OBJECTS)
def test_every_attribute_has_a_field_and_released_models_clone_and_refit(name):
    old, new = released(name)[0], OBJECTS[name][0]()
    assert old.__getstate__()["fields"]["other"] == new.__getstate__()["fields"]["other"] == {}
    assert vars(old).keys() >= vars(new).keys()
    if hasattr(old, "fit"):
        targets = labels if "Classifier" in name else y
        for model in (clone(old), old) if hasattr(old, "get_params") else (old,):
            assert (
                np.shape(
                    OBJECTS[name][1](
                        model.fit(with_text(X) if name == "TableRegressor" else X, targets)
                    )
                )[-1]
                > 0
            )


def test_a_keyword_that_a_pickle_lacks_gets_its_default():
    state = nearstat.KNNRegressor(3).fit(X, y).__getstate__()
    del state["fields"]["parameters"]["kernel"]
    state["checksum"] = checksum(state["fields"], FORMAT)
    model = object.__new__(nearstat.KNNRegressor)
    model.__setstate__(state)
    assert model.get_params() == nearstat.KNNRegressor(3).get_params()


@pytest.mark.parametrize("held", [np.array, pd.Series, lambda a: np.array(a, "S")])
def test_altered_labels_are_noticed(held):
    stored = pickle.dumps(nearstat.KNNClassifier(1).fit(X[:2], held(["benign", "malign"])))
    for encoding in ("ascii", "utf-32-le"):
        stored = stored.replace("benign".encode(encoding), "benigm".encode(encoding))
    with pytest.raises(pickle.UnpicklingError, match="damaged"):
        pickle.loads(stored)
