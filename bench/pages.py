"""Writes a benchmark's table into the manual, between two comments that name it."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]


def _path(page: str) -> Path:
    return ROOT / ("README.md" if page == "README" else f"docs/{page}.md")


def write_table(page: str, name: str, titles: list[str], rows: Iterable[Iterable[Any]]) -> None:
    """`page` is one of docs/, or "README"."""
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in (titles, *rows)]
    table = "\n".join([lines[0], "|" + "---|" * len(titles), *lines[1:]])
    print(table, end="\n\n", flush=True)
    path = _path(page)
    start, end = f"<!-- table: {name} -->", "<!-- end of table -->"
    text, found = re.subn(
        f"{start}.*?{end}",
        lambda _: f"{start}\n\n{table}\n\n{end}",
        path.read_text("utf-8"),
        count=1,
        flags=re.DOTALL,
    )
    if not found:
        raise SystemExit(f"{path} has no place for the table {name!r}.")
    path.write_text(text, "utf-8")
