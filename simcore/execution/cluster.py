"""The Dask client behind --scheduler and --workers. Without them nothing opens a port."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from simcore.workers import default_threads

CONNECT_SECONDS = 10

_LOCAL_SETTINGS = {
    # Dask runs a web server even without its dashboard. This leaves it no pages.
    "distributed.scheduler.http.routes": (),
    "distributed.worker.http.routes": (),
    # These feed the dashboard, on cores that the job could use.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    # Dask's usual setting has glibc map fresh pages for every array.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
}


@contextmanager
def executor(scheduler: str | None, workers: int | None, threads: int | None) -> Iterator[Any]:
    if scheduler is None and workers is None:
        yield None
        return
    if scheduler is not None and workers is not None:
        raise ValueError("--scheduler joins a cluster and --workers starts one; pass only one")
    try:
        import dask
        from distributed import Client, LocalCluster
    except ImportError:
        raise ImportError(
            'a cluster needs Dask: in a clone of simcore, run pip install ".[cluster]"'
        ) from None

    if workers is None:
        with Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False) as client:
            yield client
        return
    with (
        dask.config.set(_LOCAL_SETTINGS),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=max(1, (threads or default_threads()) // workers),
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.ERROR,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client
