import ast
from pathlib import Path

import nearstat

FLOORS = [
    ["_core", "_types"],
    ["_inputs", "_storage"],
    ["_search", "_results"],
    ["weights", "_rows"],
    ["_maps"],
    ["_methods", "_inference"],
    ["_selection", "_information", "theory"],
    ["_estimators"],
    ["_tables"],
    ["_jobs"],
    ["compat", "distributed", "plot", "tigramite"],
]


def test_each_package_imports_only_from_lower_floors():
    height = {name: level for level, names in enumerate(FLOORS) for name in names}
    root = Path(nearstat.__file__).parent
    for path in set(root.rglob("*.py")) - {root / "__init__.py"}:
        own = path.relative_to(root).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "nearstat":
                for other in node.module.split(".")[1:2] or [alias.name for alias in node.names]:
                    assert other == own or height[other] < height[own], (path, other)
