"""A private Ray and the ways in which joining a cluster can fail, on real processes."""

import ipaddress
import json
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import ray
from ray.core.generated.autoscaler_pb2 import AutoscalingState

from spgrow.errors import InputError, SpgrowError
from spgrow.execution import nodes
from spgrow.execution.connection import connect
from spgrow.execution.nodes import check_cluster

# Connects twice, loses a worker, says what it saw, and then keeps a worker busy until it is killed.
DRIVER = """
import json, os, signal, sys, time
import ray
from spgrow.execution.connection import connect

def process_state():
    return dict(os.environ), signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)

before = process_state()
with connect(None, 1):
    ray.wait([ray.remote(max_retries=0)(lambda: os.kill(os.getpid(), 9)).remote()])
    time.sleep(0.5)
import psutil
left = [child.pid for child in psutil.Process().children(recursive=True)]
with connect(None, 1):
    seen = ray.get(ray.remote(lambda: dict(os.environ)).remote())
    busy = ray.remote(lambda: sum(range(10**12))).remote()
    print(json.dumps({
        "left": left, "untouched": process_state() == before, "home": seen["HOME"],
        "scratch": seen["SPGROW_RAY_FOLDER"],
        "token": seen["RAY_AUTH_TOKEN"], "address": ray.get_runtime_context().gcs_address,
    }), flush=True)
    sys.stdin.read()
"""


def without_ray_settings(environment):
    return {name: value for name, value in environment.items() if not name.startswith("RAY_")}


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.fixture(autouse=True)
def no_cluster_of_the_developer(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(
        "ray._private.services.node_ip_address_from_perspective",
        lambda *_: pytest.fail("Ray looks for a route to a public address"),
    )
    for name in ("RAY_ADDRESS", "RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="class")
def driver(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    home, temporary = folder / "home", folder / ("too-long-for-a-socket-" * 5)
    home.mkdir(), temporary.mkdir()
    with (
        (folder / "stderr").open("w") as stderr,
        psutil.Popen(
            [sys.executable, "-c", DRIVER],
            env=without_ray_settings(os.environ) | {"HOME": str(home), "TMPDIR": str(temporary)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
        ) as process,
    ):
        line = process.stdout.readline()
        assert line.startswith(b"{"), (line, (folder / "stderr").read_text())
        yield SimpleNamespace(process=process, folder=folder, **json.loads(line))


class TestPrivateRay:
    def test_leaves_the_process_as_it_was_and_says_nothing(self, driver):
        assert driver.untouched
        assert driver.left == []
        assert (driver.folder / "stderr").read_text() == ""

    def test_workers_have_the_users_home_and_nothing_is_written_there(self, driver):
        assert driver.home == str(driver.folder / "home")
        assert list((driver.folder / "home").iterdir()) == []

    def test_no_other_account_can_enter_its_folder(self, driver):
        assert Path(driver.scratch).stat().st_mode & 0o077 == 0

    def test_every_socket_is_on_loopback(self, driver):
        processes = [driver.process, *driver.process.children(recursive=True)]
        sockets = [found for process in processes for found in process.net_connections()]
        assert any(found.status == psutil.CONN_LISTEN for found in sockets)
        for host in {end.ip for found in sockets for end in (found.laddr, found.raddr) if end}:
            assert ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback

    def test_the_process_that_probes_cloud_metadata_is_not_started(self, driver):
        commands = [" ".join(child.cmdline()) for child in driver.process.children()]
        assert any("gcs_server" in command for command in commands)
        assert not any("dashboard.py" in command for command in commands)
        assert not any(driver.token in command for command in commands)

    @pytest.mark.parametrize("token", [None, "not-the-token"])
    def test_it_cannot_be_joined_without_its_token(self, driver, monkeypatch, token):
        if token:
            monkeypatch.setenv("RAY_AUTH_TOKEN", token)
        with pytest.raises(SpgrowError, match="needs a token"), connect(driver.address, None):
            pass

    def test_another_version_of_ray_is_named(self, driver, monkeypatch):
        monkeypatch.setenv("RAY_AUTH_TOKEN", driver.token)
        monkeypatch.setattr(ray, "__version__", "2.0.7")
        with pytest.raises(SpgrowError, match=r"(?s)mismatch.*2\.0\.7"), connect(driver.address, 1):
            pass
        assert not ray.is_initialized()

    def test_a_machine_that_is_no_node_is_sent_to_submit(self, driver, monkeypatch):
        monkeypatch.setenv("RAY_AUTH_TOKEN", driver.token)
        monkeypatch.setattr("ray._private.services.find_node_ids", set)
        with pytest.raises(SpgrowError, match="spgrow submit"), connect(driver.address, None):
            pass

    def test_ray_address_joins_it_and_leaves_it_running(self, driver, monkeypatch):
        monkeypatch.setenv("RAY_AUTH_TOKEN", driver.token)
        monkeypatch.setenv("RAY_ADDRESS", driver.address)
        with connect(None, None):
            with connect(None, 7):  # as in a notebook that has initialised Ray itself
                assert ray.cluster_resources()["CPU"] == 1
            assert ray.get_runtime_context().gcs_address == driver.address
        assert any(child.name() == "raylet" for child in driver.process.children())

    def test_nodes_are_checked_for_size_and_versions(self, driver, monkeypatch, tmp_path):
        monkeypatch.setenv("RAY_AUTH_TOKEN", driver.token)
        monkeypatch.setattr(nodes, "PRIVATE", "no-such-label")
        with connect(driver.address, None):
            with pytest.raises(SpgrowError, match=r"needs 2 CPU and 0\.5 GPU.*have 1 CPU"):
                check_cluster(2, 0.5)
            check_cluster(1, 0)

            (installed := tmp_path / "numba-0.1.dist-info").mkdir()
            (installed / "METADATA").write_text("Name: numba\nVersion: 0.1\n")
            monkeypatch.syspath_prepend(tmp_path)
            check_cluster(1, 0)  # a node is asked once
            nodes.forget_nodes()
            with pytest.raises(SpgrowError, match=r"has numba [\d.]+ \(here: 0\.1\)"):
                check_cluster(1, 0)

    def test_the_last_node_is_waited_for_but_not_for_ever(self, driver, monkeypatch):
        monkeypatch.setenv("RAY_AUTH_TOKEN", driver.token)
        monkeypatch.setattr(nodes, "PRIVATE", "no-such-label")
        with connect(driver.address, None), monkeypatch.context() as changes:
            check_cluster(1, 0)
            [node] = nodes.alive_nodes()
            head_alone = [node | {"Resources": {}}]
            answers = [head_alone, head_alone, [node]]
            changes.setattr(nodes, "alive_nodes", lambda: answers.pop(0) if answers else head_alone)
            check_cluster(1, 0)
            assert answers == []
            changes.setattr(nodes, "_REPLACEMENT_SECONDS", 0)
            with pytest.raises(SpgrowError, match="has been gone"):
                check_cluster(1, 0)

    def test_an_autoscaler_decides_on_a_size_that_no_node_has(self, driver, monkeypatch):
        monkeypatch.setenv("RAY_AUTH_TOKEN", driver.token)
        monkeypatch.setattr(nodes, "_NODE_GROUP", nodes.PRIVATE)
        with connect(driver.address, None), ThreadPoolExecutor() as pool:
            monkeypatch.setattr(nodes, "_AUTOSCALER_SECONDS", 0.2)
            check_cluster(2, 0)  # no objection: a node may be on its way

            monkeypatch.setattr(nodes, "_AUTOSCALER_SECONDS", 30)
            checking = pool.submit(check_cluster, 3, 0)
            state = AutoscalingState(
                infeasible_resource_requests=[{"resources_bundle": {"CPU": 3}}]
            )
            while not checking.done():  # answer as Ray's autoscaler does
                state.autoscaler_state_version += 1
                gcs = ray._private.worker.global_worker.gcs_client
                gcs.report_autoscaling_state(state.SerializeToString(), timeout_s=10)
                time.sleep(0.2)
            with pytest.raises(SpgrowError, match="needs 3 CPU"):
                checking.result()

    def test_no_process_outlives_a_killed_driver(self, driver):
        processes = driver.process.children(recursive=True)
        assert len(processes) >= 3
        driver.process.kill()
        deadline = time.monotonic() + 30
        while any(map(alive, processes)) and time.monotonic() < deadline:
            time.sleep(0.1)
        survivors = list(filter(alive, processes))
        names = [process.cmdline()[:1] for process in survivors]
        for process in survivors:
            process.kill()
        assert names == []
        assert not Path(driver.scratch).exists()


@pytest.mark.parametrize("scheme", ["", "ray://"])
def test_an_address_where_nothing_listens(scheme):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"{scheme}127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(SpgrowError, match="No Ray cluster answers"), connect(address, None):
            pass


def test_an_address_where_something_else_listens(monkeypatch):
    monkeypatch.setenv("RAY_AUTH_TOKEN", "any")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(SpgrowError, match="Cannot join"), connect(address, None):
            pass


@pytest.mark.parametrize("address", ["localhost", "localhost:port", ":1", "http://localhost:1"])
def test_an_address_of_the_wrong_form(address):
    with pytest.raises(InputError, match="address"), connect(address, None):
        pass


def test_a_token_file_that_is_not_there(monkeypatch, tmp_path):
    monkeypatch.setenv("RAY_AUTH_TOKEN_PATH", str(tmp_path / "token"))
    with pytest.raises(InputError, match="RAY_AUTH_TOKEN_PATH"), connect("auto", None):
        pass
