"""Arguments are paired row by row. A pandas index can show that this is not what was meant."""

from typing import Any


def require_same_order(**indexes: Any) -> None:
    """Refuse two arguments whose `row_labels` are the same, but in different orders."""
    indexed = [(name, index) for name, index in indexes.items() if index is not None]
    for i, (name, index) in enumerate(indexed):
        for earlier, other in indexed[:i]:
            if _is_reordering(index, other):
                raise ValueError(
                    f"{name} has the same pandas index as {earlier}, but in another order. To pair "
                    f"rows by index, pass {name}.loc[{earlier}.index]. To pair them by position, "
                    f"pass {name}.to_numpy()."
                )


def _is_reordering(index: Any, other: Any) -> bool:
    if len(index) != len(other) or index.equals(other):
        return False
    counts, others = (labels.value_counts(sort=False, dropna=False) for labels in (index, other))
    places = others.index.get_indexer(counts.index)
    return bool((places >= 0).all() and (others.to_numpy()[places] == counts.to_numpy()).all())
