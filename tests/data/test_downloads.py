import gzip
import hashlib
import json
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from urllib.error import URLError

import pytest

from spgrow.data.downloads import Download
from spgrow.data.loading import load
from spgrow.data.source import Source
from spgrow.errors import InputError

CONTENT = b"1 2 3\n"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SPGROW_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("SPGROW_DATA_DIR", str(tmp_path / "given"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path / "cache" / "data"


@pytest.fixture
def server(tmp_path):
    (tmp_path / "served.txt").write_bytes(CONTENT)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def download(server):
    url = f"http://127.0.0.1:{server.server_port}/served.txt"
    return Download("set/a.txt", url, hashlib.sha256(CONTENT).hexdigest())


def test_fetched_once_and_again_if_damaged(download, cache, tmp_path):
    assert download.local() is None
    assert download.fetch() == cache / "set/a.txt"
    (cache / "set/a.txt").write_bytes(b"1 2")
    assert download.fetch().read_bytes() == CONTENT
    (tmp_path / "served.txt").unlink()
    assert download.fetch().read_bytes() == CONTENT


def test_a_file_with_another_hash_is_not_kept(download, cache):
    with pytest.raises(InputError, match="wrong SHA-256"):
        replace(download, sha256="0" * 64).fetch()
    assert not list((cache / "set").iterdir())


def test_offline_the_error_says_what_to_put_where(download, server, cache):
    server.shutdown()
    server.server_close()
    with pytest.raises(InputError) as error:
        download.fetch()
    for part in (download.url, str(cache / "set/a.txt"), "SPGROW_DATA_DIR"):
        assert part in str(error.value)


def test_the_data_folder_comes_first_and_is_never_written(download, cache, tmp_path):
    given = tmp_path / "given/set/a.txt"
    given.parent.mkdir(parents=True)
    given.write_bytes(CONTENT)
    assert download.fetch() == given
    given.write_bytes(b"edited")
    with pytest.raises(InputError, match="is not the published file"):
        download.fetch()
    assert (given.read_bytes(), cache.exists()) == (b"edited", False)


@pytest.fixture
def no_openml(monkeypatch):
    def refuse(request):
        raise URLError("no network")

    monkeypatch.setattr("sklearn.datasets._openml.urlopen", refuse)
    monkeypatch.setattr("sklearn.datasets._openml.time.sleep", lambda seconds: None)


@pytest.mark.usefixtures("no_openml")
def test_openml_from_the_cache_of_scikit_learn(cache):
    rows = [f"{i / 4},{i % 3 + 1},{i % 5}.5,'2024-01-{i + 1:02} 06:00',{i}" for i in range(20)]
    kinds = {"size": "numeric", "grade": "{1,2,3}", "cost": "numeric"}
    kinds |= {"when": 'date "yyyy-MM-dd HH:mm"', "tag": "numeric"}
    lines = ["@relation toy", *(f"@attribute {name} {kind}" for name, kind in kinds.items())]
    arff = "\n".join([*lines, "@data", *rows])
    description = {
        "id": "9",
        "name": "toy",
        "version": "1",
        "status": "active",
        "format": "ARFF",
        "url": "https://www.openml.org/data/v1/download/9/toy.arff",
        "file_id": "9",
        "description": "",
        "licence": "CC0",
        "md5_checksum": hashlib.md5(arff.encode()).hexdigest(),
    }
    features = [
        {"index": str(i), "name": name, "data_type": "nominal" if "{" in kind else kind.split()[0]}
        | {"is_target": str(name == "cost").lower(), "number_of_missing_values": "0"}
        | {"is_ignore": "false", "is_row_identifier": str(name == "tag").lower()}
        for i, (name, kind) in enumerate(kinds.items())
    ]
    for path, content in {
        "api/v1/json/data/9": json.dumps({"data_set_description": description}),
        "api/v1/json/data/features/9": json.dumps({"data_features": {"feature": features}}),
        "api/v1/json/data/qualities/9": json.dumps({"data_qualities": {"quality": []}}),
        "data/v1/download/9/toy.arff": arff,
    }.items():
        file = cache / "openml" / "openml.org" / f"{path}.gz"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(gzip.compress(content.encode()))

    (dataset,) = load([Source(openml=9)], None).datasets
    assert (dataset.name, dataset.rows, dataset.schema.target) == ("toy", 20, "cost")
    assert dataset.schema.columns[1].categories == ("1", "2", "3")
    assert "CC0" in dataset.credit
    assert dataset.features == 2
    (series,) = load([Source(openml=9, time="when", lags=2)], None).datasets
    assert (series.rows, series.schema.series.season) == (18, 7)


@pytest.mark.usefixtures("no_openml")
@pytest.mark.filterwarnings("ignore:A network error")
def test_openml_offline():
    with pytest.raises(InputError, match=r"Could not fetch https://www\.openml\.org/d/9"):
        load([Source(openml=9)], None)
