import socket

import numpy as np
import pandas as pd
import psutil
import pytest

from simcore.corpus.synthetic import synthetic
from simcore.execution.cluster import executor


def test_no_port_is_opened_unless_a_cluster_is_asked_for(simcore_command, monkeypatch):
    monkeypatch.setattr(socket, "socket", None)
    np.save("x.npy", synthetic(50, 8))
    assert len(simcore_command("top-k x.npy").table) == 500


def test_a_local_cluster_stays_on_loopback_and_gives_the_same_answer(simcore_command):
    pytest.importorskip("distributed")
    np.save("x.npy", synthetic(300, 8))
    with executor(None, 2, None) as client:
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        sockets = [found for process in processes for found in process.net_connections()]
        listening = [found.laddr for found in sockets if found.status == psutil.CONN_LISTEN]
        assert {address.ip for address in listening} == {"127.0.0.1"}
        assert 8787 not in {address.port for address in listening}
        found = simcore_command(f"top-k x.npy --scheduler {client.scheduler.address}").table
    pd.testing.assert_frame_equal(found, simcore_command("top-k x.npy").table)
