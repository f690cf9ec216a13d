"""How the sharded search grows, on a local cluster of processes. At the end a worker is killed."""

import os
import signal
import time

import dask.array as da
import numpy as np
from dask.distributed import Client, LocalCluster

from nearstat import KDTree
from nearstat.distributed import ShardedTree
from pages import write_table

ROWS_TO_A_SHARD = 200


def trial(client: Client, shards: int, kill: bool) -> list[str]:
    X = np.random.default_rng(0).normal(size=(shards * ROWS_TO_A_SHARD, 3))
    start = time.perf_counter()
    tree = ShardedTree(da.from_array(X, (ROWS_TO_A_SHARD, 3)))
    built = time.perf_counter()
    rows = tree.query(None, 5)[1]
    running = client.compute(rows)
    if kill:
        time.sleep(2)
        os.kill(next(iter(client.run(os.getpid).values())), signal.SIGKILL)
    found, end = running.result(), time.perf_counter()
    if not np.array_equal(found, KDTree(X).query(None, 5)[1]):
        raise SystemExit("The sharded answer differs from one machine's.")
    title = f"{shards:,}" + ", with a worker killed" * kill
    return [title, f"{built - start:.1f}", f"{len(rows.dask):,}", f"{end - built:.1f}"]


if __name__ == "__main__":
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster) as client:
        trial(client, 10, False)
        lines = [trial(client, *case) for case in ((100, False), (1000, False), (1000, True))]
    write_table("scale", "shards", ["Shards", "Build, s", "Tasks in a query", "Query, s"], lines)
