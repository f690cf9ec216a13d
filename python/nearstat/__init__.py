"""Exact, fast nearest-neighbour statistics."""

import lazy_loader

from nearstat._core import VERSION as __version__  # noqa: F401
from nearstat._search import runtime as _runtime  # noqa: F401  # Reads NEARSTAT_ISA.

# The stub beside this file lists the public names. Each is imported on first use, because SciPy and
# scikit-learn take far longer to load than NumPy.
__getattr__, _, _names = lazy_loader.attach_stub(__name__, __file__)
# Tools that fetch every listed name must not trip over a missing extra.
_OPTIONAL = ("distributed", "plot", "tigramite")
__all__ = [name for name in _names if name not in (*_OPTIONAL, "compat", "theory", "weights")]


def __dir__() -> list[str]:
    return [*__all__, "__version__", "compat", "theory", "weights"]
