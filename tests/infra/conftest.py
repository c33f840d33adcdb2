import os
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[2] / "infra"))  # its scripts import one another by name


def pytest_configure(config):
    for marker in ("slurm", "image"):
        config.addinivalue_line("markers", f"{marker}: a cluster test run by `make test-{marker}`")


@pytest.fixture(scope="module")
def network(request):
    import hosts

    if os.geteuid() != 0:
        pytest.skip("making hosts needs root")
    failures = request.session.testsfailed
    with hosts.network() as made:
        yield made
        made.keep = request.session.testsfailed > failures  # for its logs
