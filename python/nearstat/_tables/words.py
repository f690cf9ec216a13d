"""Free text: the words of each row, and a few topics in which rows with like words lie close."""

from typing import Any

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from nearstat._inputs.columns import Column
from nearstat._inputs.labels import distinct, folded, spelling
from nearstat._rows.sizes import MANY_ROWS
from nearstat._search.subsets import fixed_rows
from nearstat._types import Floats, Integers

# A mark such as "!" or "#" is a word too.
_WORD = r"\w+|[^\w\s]"
# A column with fewer labels than this is well served by their identities.
_LEAST_TEXTS = 20
_MOST_WORDS = 20_000
_TOPICS = 6


def _counter(**options: Any) -> Any:
    return CountVectorizer(
        binary=True, token_pattern=_WORD, preprocessor=folded, dtype=np.float32, **options
    )


def fit_words(texts: list[str], counts: Integers) -> dict[str, Any] | None:
    """From a column's distinct texts and their rows. None unless most rows share words."""
    if len(texts) < _LEAST_TEXTS:
        return None
    if (rows := fixed_rows(MANY_ROWS, len(texts))) is not None:
        texts, counts = [texts[row] for row in rows], counts[rows]
    counter = _counter(min_df=2, max_df=len(texts) - 1, max_features=_MOST_WORDS)
    try:
        table = counter.fit_transform(texts)
    except ValueError:  # No word is left.
        return None
    if 2 * counts[np.diff(table.indptr) > 0].sum() <= counts.sum():
        return None
    # Latent semantic analysis (Deerwester et al., 1990), in which rare words weigh more.
    rarities = np.log(len(texts) / np.bincount(table.indices))
    weighted = normalize(table.multiply(rarities).tocsr())
    axes = randomized_svd(weighted, min(_TOPICS, *table.shape), n_iter=2, random_state=0)[2]
    spread = np.sqrt(np.var(weighted @ axes.T, axis=0).sum())
    return {
        "vocabulary": counter.get_feature_names_out(),
        "rarities": rarities,
        "axes": np.ascontiguousarray(axes.T) / (spread or 1),
    }


class Words:
    def __init__(self, state: dict[str, Any]) -> None:
        self._counter = _counter(vocabulary=state["vocabulary"].tolist()).fit([])
        self._squares = state["rarities"] ** 2
        self._axes = state["axes"] * state["rarities"][:, None]
        self.size, self.topic_count = self._axes.shape

    def read(self, column: Column) -> tuple[Any, Floats]:
        """A sparse table of each row's words, and its topics."""
        labels, codes = distinct(column.values[~column.missing])
        rows = np.full(len(column.values), len(labels))
        rows[~column.missing] = codes
        table = self._counter.transform([*map(spelling, labels), ""])
        norms = np.sqrt(table @ self._squares)
        return table[rows], (table @ self._axes / np.where(norms > 0, norms, 1)[:, None])[rows]
