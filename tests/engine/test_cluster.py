"""A real local cluster, with worker processes, on loopback."""

import json
import os
import signal
import socket
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest
from distributed import Client, LocalCluster

import lagwise

pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def table():
    return lagwise.simulate("mixed", series=6, rows=300).data


@pytest.mark.parametrize("method", ["auto", "granger", "te"])
def test_a_cluster_gives_the_same_result(client, table, method):
    there, here = (lagwise.discover(table, method, max_lag=3, cluster=c) for c in (client, None))
    assert len(here.links)
    pd.testing.assert_frame_equal(there.pairs, here.pairs, check_exact=True)


def test_the_command_takes_an_address(client, table, command, tmp_path):
    table.to_parquet(tmp_path / "table.parquet")
    options = ["--cluster", client.scheduler.address, "--format", "json"]
    rows = json.loads(command("discover", tmp_path / "table.parquet", *options)[1])
    assert [row["score"] for row in rows] == lagwise.discover(table).pairs.score.tolist()


def test_a_worker_killed_midway_changes_nothing(client, table, tmp_path):
    marker = str(tmp_path / "killed")

    @dataclass(frozen=True)
    class Fatal(lagwise.Auto):
        def fit_block(self, task, shared, effects):
            if effects[0] == 3 and not Path(marker).exists():
                Path(marker).touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return super().fit_block(task, shared, effects)

    result = lagwise.discover(table, Fatal(), cluster=client)
    assert Path(marker).exists()
    pd.testing.assert_frame_equal(result.pairs, lagwise.discover(table).pairs, check_exact=True)


def test_a_workers_disk_error_is_named(client, table):
    @dataclass(frozen=True)
    class Full(lagwise.Granger):
        def fit_block(self, task, shared, effects):
            raise OSError(28, "No space left on device")

    with pytest.raises(lagwise.ClusterError, match="No space left"):
        lagwise.discover(table, Full(), cluster=client)


def test_a_scheduler_that_has_stopped_is_named(table, monkeypatch):
    monkeypatch.setattr("lagwise.engine.runner._WORKER_SECONDS", 0.5)
    options = {
        "n_workers": 0,
        "dashboard_address": "127.0.0.1:0",
        "processes": False,
        "protocol": "tcp",
    }
    with LocalCluster(host="127.0.0.1", **options) as cluster:
        client = Client(cluster.scheduler_address, timeout=0.5, set_as_default=False)
    with pytest.raises(lagwise.ClusterError, match="scheduler has stopped"):
        lagwise.discover(table, "granger", cluster=client)
    client.close()


def test_an_unreachable_cluster(table, monkeypatch):
    monkeypatch.setattr("lagwise.engine.runner._CONNECT_SECONDS", 0.3)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))  # ours, and not listening
        with pytest.raises(lagwise.ClusterError, match="dask scheduler"):
            lagwise.discover(table, cluster=f"tcp://127.0.0.1:{reserved.getsockname()[1]}")


def test_threads_give_the_same_result(table, monkeypatch):
    monkeypatch.setattr("lagwise.method.auto.method._LEAST_CELLS_FOR_THREADS", 0)
    one, two = (lagwise.discover(table, jobs=jobs).pairs for jobs in (1, 2))
    pd.testing.assert_frame_equal(one, two, check_exact=True)
