"""`spgrow submit` where there is no job server. tests/infra has it on a real cluster."""

import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from spgrow.cli.submit import submit
from spgrow.errors import InputError, SpgrowError


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_AUTH_TOKEN", "any")
    (path := tmp_path / "study.toml").write_text('[[data]]\nsuite = "starter"\n')
    return str(path)


@pytest.mark.parametrize("address", ["127.0.0.1:6379", "auto", "http://me:secret@127.0.0.1:8265"])
def test_an_address_of_another_kind(study, address):
    with pytest.raises(InputError, match="http://HOST:8265") as error:
        submit(study, address)
    assert "secret" not in str(error.value)


def test_nothing_listens(study):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(SpgrowError, match="No Ray cluster answers"):
            submit(study, f"http://127.0.0.1:{reserved.getsockname()[1]}")


@pytest.mark.parametrize("status", [200, 404, 500])
def test_another_web_server_listens(study, status, monkeypatch):
    asked = []

    class Other(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(status)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Other) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("RAY_ADDRESS", "local")  # Ray's client would prefer it to --ray
        try:
            with pytest.raises(SpgrowError, match=r"job server .* failed"):
                submit(study, f"http://127.0.0.1:{server.server_port}")
        finally:
            server.shutdown()
    assert asked == ["/api/version"]


def test_detach_does_not_go_with_stop(study):
    with pytest.raises(InputError, match="--detach"):
        submit(study, "http://127.0.0.1:8265", detach=True, stop=True)
