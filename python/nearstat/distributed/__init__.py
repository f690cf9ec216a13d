"""Queries and training data larger than one machine's memory, on Dask. Needs the extra ``dask``.

Results are lazy Dask arrays, and are the same as on one machine.
"""

try:
    from nearstat.distributed._predict import predict
    from nearstat.distributed._sharded import ShardedClassifier, ShardedRegressor, ShardedTree
except ModuleNotFoundError as error:
    raise ImportError("nearstat.distributed needs Dask: install nearstat[dask].") from error

__all__ = ["ShardedClassifier", "ShardedRegressor", "ShardedTree", "predict"]
