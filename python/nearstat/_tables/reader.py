"""What the estimators of raw tables share: reading the columns, by name, into features."""

import warnings
from typing import Any, ClassVar

from nearstat._estimators.base import Estimator
from nearstat._inputs.columns import Column
from nearstat._inputs.names import describe_column, describe_columns
from nearstat._inputs.tables import read_table
from nearstat._tables.encoding import Encoder, Features
from nearstat._types import Floats, Integers


class TableReader(Estimator):
    _derived: ClassVar[tuple[str, ...]] = ("_encoder",)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _read_columns(self, X: Any, *, reset: bool) -> list[Column]:
        columns, names = read_table(X, None if reset else self._columns)
        self._match_names(names, "X", reset=reset)
        self._match_width(len(columns), "X", reset=reset)
        return columns

    def _fit_encoder(
        self, columns: list[Column], y: Floats | None, rows: Integers | None, warns: bool = True
    ) -> Features:
        """From these rows, or all. Returns the features of all."""
        self._encoder, features = Encoder.fit(columns, y, rows)
        reasons: dict[str, list[int]] = {}
        for j, coder in enumerate(self._encoder.coders):
            if coder["kind"] == "none" and warns:
                reasons.setdefault(coder["reason"], []).append(j)
        for reason, dropped in reasons.items():
            named = describe_columns(dropped, self._columns)
            warnings.warn(
                f"{type(self).__name__} drops {named}, since {reason}.",
                stacklevel=5,
            )
        return features

    def _describe_columns(self) -> list[str]:
        return [
            f"{describe_column(j, self._columns, 'Column')} {self._encoder.describe(j)}."
            for j in range(len(self._encoder.coders))
        ]

    def _read_features(self, X: Any) -> Features:
        columns = self._read_columns(X, reset=False)
        features = self._encoder.features(columns)
        self._encoder.warn_of_unknown_labels(columns, features)
        return features

    def _dump(self) -> dict[str, Any]:
        fields = super()._dump()
        return {**fields, "coders": self._encoder.coders} if hasattr(self, "_encoder") else fields

    def _restore(self, fields: dict[str, Any]) -> None:
        super()._restore(fields)
        if "coders" in fields:
            self._encoder = Encoder(fields["coders"])
