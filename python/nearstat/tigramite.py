"""nearstat's test of conditional independence, for tigramite's searches for causes in time series.

It needs the extra ``nearstat[tigramite]``.
"""

from typing import Any

from tigramite.independence_tests.independence_tests_base import CondIndTest

from nearstat._information.independence import independence_test
from nearstat._results import IndependenceTest
from nearstat._types import Floats, Integers


class NeighbourTest(CondIndTest):  # type: ignore[misc]
    """`nearstat.independence_test`, as the ``cond_ind_test`` of tigramite's PCMCI.

    It finds by itself which variables are discrete, so it needs no ``data_type``.

    Parameters
    ----------
    n_resamples, k, n_jobs
        As for `nearstat.independence_test`.
    seed : int
    **options
        Passed on to tigramite's ``CondIndTest``, such as ``mask_type``.
    """

    measure = "nearstat"
    two_sided = False
    residual_based = False

    def __init__(
        self,
        n_resamples: int = 199,
        *,
        k: int | str = "auto",
        seed: int = 0,
        n_jobs: int | None = None,
        **options: Any,
    ) -> None:
        self._options: dict[str, Any] = {"k": k, "random_state": seed, "n_jobs": n_jobs}
        super().__init__(
            seed, **{"significance": "shuffle_test", "sig_samples": n_resamples, **options}
        )

    def _test(self, array: Floats, xyz: Integers, n_resamples: int) -> IndependenceTest:
        """`array` has a row for each variable, which `xyz` marks as 0 for X, 1 for Y and 2 for the
        given.
        """
        X, Y, given = (array[xyz == side].T for side in range(3))
        return independence_test(X, Y, given=given, n_resamples=n_resamples, **self._options)

    def get_dependence_measure(self, array: Floats, xyz: Integers, data_type: Any = None) -> float:
        """Give the test's statistic, in nats."""
        return self._test(array, xyz, 1).statistic

    def get_shuffle_significance(
        self,
        array: Floats,
        xyz: Integers,
        value: float,
        data_type: Any = None,
        return_null_dist: bool = False,
    ) -> Any:
        """Give the p-value, and if asked the resamples' statistics too."""
        found = self._test(array, xyz, self.sig_samples)
        return (found.pvalue, found.null_distribution) if return_null_dist else found.pvalue
