"""A table model with what is learned about it on first use: what each feature is worth to it."""

from typing import NamedTuple

import numpy as np

from nearstat._rows.sizes import FEW_ROWS
from nearstat._search.index import fixed_rows, taken
from nearstat._search.runtime import Host
from nearstat._tables.encoding import Encoder, Features
from nearstat._tables.model import Model
from nearstat._types import Integers


class Sample(NamedTuple):
    """Some of the model's rows, with their features. Importances, plots and refits need those."""

    rows: Integers
    features: Features


def permutation_cost(
    model: Model, encoder: Encoder, sample: Sample, chosen: list[int], host: Host
) -> float:
    """How much the leave-one-out risk rises when these features come from other rows."""
    picked = fixed_rows(FEW_ROWS, len(sample.rows))
    rows, features = taken(sample.rows, picked), sample.features.take(picked)
    order = np.random.default_rng(0).permutation(len(rows))
    values = features.values.copy()
    values[:, chosen] = values[order][:, chosen]
    owners = {encoder.owners[f] for f in chosen}
    texts = [
        text[order] if j in owners else text
        for j, text in zip(encoder.texts, features.texts, strict=True)
    ]
    return model.risk_at(Features(values, texts), rows, host)
