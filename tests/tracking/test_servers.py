"""Delivery to a real MLflow server with a login, through a gateway that fails on demand."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from mlflow import MlflowClient

from spgrow.tracking import local
from spgrow.tracking.audit import faults
from spgrow.tracking.client import ClientBackend
from spgrow.tracking.environment import SERVER
from spgrow.tracking.feed import feeding
from spgrow.tracking.receipt import Receipt

PASSWORD = "correct-horse-battery"
LOGIN = """
[mlflow]
default_permission = NO_PERMISSIONS
database_uri = sqlite:///logins.db
admin_username = admin
auth_cache_ttl_seconds = 600
"""


@contextmanager
def serving(answer):
    """An HTTP server on loopback. `answer(request)` gives status, headers and body, or None."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if reply := answer(self):
                status, headers, body = reply
                self.send_response(status)
                for header in {**headers, "Content-Length": len(body)}.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(body)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = respond

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def answers(port):
    with suppress(OSError), closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Its folder, and a function that passes a request on to it."""
    home = tmp_path_factory.mktemp("server")
    local.prepare(home)
    (home / "login.ini").write_text(LOGIN)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "mlflow", "server", "--workers", "1", "--port", str(port)]
    command += ["--backend-store-uri", "sqlite:///mlflow.db", "--app-name", "basic-auth"]
    env = os.environ | SERVER | {"MLFLOW_AUTH_CONFIG_PATH": "login.ini"}
    env |= {"MLFLOW_AUTH_ADMIN_PASSWORD": PASSWORD, "MLFLOW_FLASK_SERVER_SECRET_KEY": "key"}

    def forward(request):
        with closing(HTTPConnection("127.0.0.1", port)) as connection:
            connection.request(request.command, request.path, request.body, dict(request.headers))
            reply = connection.getresponse()
            return reply.status, {"Content-Type": reply.getheader("Content-Type")}, reply.read()

    with (
        (home / "log").open("w") as log,
        subprocess.Popen(
            command, cwd=home, env=env, stdout=log, stderr=log, start_new_session=True
        ) as process,
    ):
        try:
            while not answers(port):
                assert process.poll() is None, (home / "log").read_text()
                time.sleep(0.1)
            yield home, forward
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def sync(folder, uri, status=0):
    command = [sys.executable, "-m", "spgrow", "sync", folder]
    env = os.environ | {"MLFLOW_TRACKING_URI": uri}
    done = subprocess.run(command, env=env, capture_output=True, text=True, cwd=folder.parent)
    said = done.stdout + done.stderr
    assert done.returncode == status, said
    assert "Traceback" not in said
    assert PASSWORD not in said
    return said


def test_a_wrong_password_and_a_server_that_is_down_leave_the_runs_waiting(
    server, studies, tmp_path
):
    folder = shutil.copytree(studies["classes"], tmp_path / "classes")
    with serving(server[1]) as gateway:
        assert "401" in sync(folder, f"http://admin:not-{PASSWORD}@{gateway}", status=1)
    assert "Connection refused" in sync(folder, f"http://admin:{PASSWORD}@{gateway}", status=1)
    assert Receipt.read(folder).delivered == 0
    assert PASSWORD not in (folder / "tracking.json").read_text()


def test_an_outage_and_a_rate_limit_lose_and_double_nothing(server, studies, tmp_path):
    (home, forward), folder = server, shutil.copytree(studies["earlier"], tmp_path / "grown")
    # The server does each of these, and the reply to the first of each is lost.
    to_lose = {"runs/create", "logged-models", "runs/outputs", "runs/log-batch"}
    to_limit = {"runs/update": {"Retry-After": "2"}, "MLmodel": {}}
    limited, waits = {}, {}

    def unreliable(request):
        sent = request.path, request.body
        if sent in limited:
            end, when = limited.pop(sent)
            waits[end] = time.monotonic() - when
        for end in [end for end in to_limit if request.path.endswith(end) and not to_lose]:
            limited[sent] = end, time.monotonic()
            return 429, to_limit.pop(end), b""
        reply = forward(request)
        lost = {end for end in to_lose if request.path.endswith(end)}
        to_lose.difference_update(lost)
        return None if lost else reply

    with serving(unreliable) as gateway:
        uri = f"http://admin:{PASSWORD}@{gateway}"
        with feeding(folder, uri) as feed:  # as while a study trains
            deadline = time.monotonic() + 300
            while to_lose:
                assert time.monotonic() < deadline, Receipt.read(folder)
                time.sleep(0.1)
            list(feed.finish())
        assert list(faults(folder, uri)) == []

        shutil.copytree(studies["grown"], folder, dirs_exist_ok=True)
        assert "runs are in MLflow" in sync(folder, uri)
        assert list(faults(folder, uri)) == []
        assert waits["runs/update"] >= 2
        assert waits["MLmodel"] >= 1
        summaries = MlflowClient(uri).search_runs(["1"], "tags.role = 'summary'")
        notes = "".join(run.data.tags["mlflow.note.content"] for run in summaries)
        assert f"mlflow.set_tracking_uri('http://{gateway}')" in notes

    for file in [*folder.rglob("*"), *home.rglob("*")]:
        assert file.is_dir() or PASSWORD.encode() not in file.read_bytes(), file


@pytest.mark.parametrize(
    ("study", "path"), [("sales", "/Users/me@example.org/sales"), ("/Shared/a", "/Shared/a")]
)
def test_on_databricks_an_experiment_is_a_path(study, path, tmp_path, monkeypatch):
    asked = []

    def workspace(request):
        route = request.path.partition("?")[0].rpartition("/")[2]
        if route == "create":
            asked.append(json.loads(request.body)["name"])
        status, reply = {
            "Me": (200, {"userName": "me@example.org"}),
            "create": (200, {"experiment_id": "7"}),
            "get": (200, {"experiment": {"experiment_id": "7", "name": path}}),
        }.get(route, (404, {"error_code": "RESOURCE_DOES_NOT_EXIST", "message": "none"}))
        return status, {"Content-Type": "application/json"}, json.dumps(reply).encode()

    with serving(workspace) as host:
        monkeypatch.setenv("DATABRICKS_HOST", f"http://{host}")
        monkeypatch.setenv("DATABRICKS_TOKEN", "made-up")
        monkeypatch.setenv("MLFLOW_ENABLE_DB_SDK", "false")  # which would look for a cloud's login
        assert ClientBackend("databricks", study, tmp_path).id == "7"
    assert asked == [path]
