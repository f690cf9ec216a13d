"""What a table model loses when it is denied some of its features."""

from typing import NamedTuple

import numpy as np

from nearstat._maps.standard import tamed
from nearstat._rows.sizes import FEW_ROWS
from nearstat._search.runtime import Host
from nearstat._search.subsets import fixed_rows, taken
from nearstat._tables.encoding import Encoder, Features
from nearstat._tables.model import Model
from nearstat._types import Floats, Integers


class Sample(NamedTuple):
    """Some of the rows that the model holds, with their features."""

    rows: Integers
    features: Features

    def few(self, count: int) -> "Sample":
        chosen = fixed_rows(count, len(self.rows))
        return Sample(taken(self.rows, chosen), self.features.take(chosen))


class Costs:
    """The rise in the leave-one-out risk when features are permuted (Breiman, 2001).

    Each is measured on first use, and kept in `known`.
    """

    def __init__(
        self, model: Model, encoder: Encoder, sample: Sample, known: dict[tuple[int, ...], float]
    ) -> None:
        self._model, self._encoder, self._sample, self._known = model, encoder, sample, known

    def risk(self, host: Host, permuted: tuple[int, ...] = ()) -> float:
        if permuted not in self._known:
            self._known[permuted] = self._measure(list(permuted), host)
        return self._known[permuted]

    def of(self, features: tuple[int, ...], host: Host) -> float:
        return max(self.risk(host, features) - self.risk(host), 0)

    def of_column(self, column: int, host: Host) -> float:
        return self.of(tuple(np.flatnonzero(np.equal(self._encoder.owners, column)).tolist()), host)

    def shares(self, host: Host) -> Floats:
        costs = np.array([self.of_column(j, host) for j in range(len(self._encoder.coders))])
        return np.asarray(costs / (costs.sum() or 1))

    def _measure(self, permuted: list[int], host: Host) -> float:
        model, (rows, features) = self._model, self._sample.few(2 * FEW_ROWS)
        if model.index.most_k < 1:
            return 0.0
        order, values = np.random.default_rng(0).permutation(len(rows)), features.values.copy()
        values[:, permuted] = values[order][:, permuted]
        columns = {self._encoder.owners[f] for f in permuted}
        texts = [
            text[order] if j in columns else text
            for j, text in zip(self._encoder.texts, features.texts, strict=True)
        ]
        errors = model.estimates(Features(values, texts), host, rows).values - tamed(model.y[rows])
        return float(
            np.average(np.sum(errors**2, axis=1), weights=taken(model.index.weights, rows))
        )
