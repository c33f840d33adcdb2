"""The walk-through of docs/clusters.md, typed on the hosts that its prompts name."""

import re
import shutil
from pathlib import Path

import pytest
from cluster import RAY_WAS_SLOW
from hosts import wait_for
from testbed import stored

pytestmark = pytest.mark.cluster

PAGE = (Path(__file__).parents[2] / "docs/clusters.md").read_text(encoding="utf-8")
PROMPT = re.compile(r"(\w+)\$ (.*)")


def blocks(language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", PAGE)


def type_in(block, hosts, attempts=5):
    """What the block shows as its output, and what its commands said."""
    lines = block.splitlines()
    prompts = [found for line in lines if (found := PROMPT.fullmatch(line))]
    [host] = {hosts[found[1]] for found in prompts}
    # Into a file, since `ray start` leaves processes behind that would hold a pipe open.
    status = host.serve("typed", "\n".join(found[2] for found in prompts)).wait(900)
    said = (host.disk / "typed.log").read_text()
    (host.disk / "typed.log").unlink()
    if RAY_WAS_SLOW in said and attempts > 1:  # as the page says
        return type_in(block, hosts, attempts - 1)
    assert status == 0, said
    return [line for line in lines if not PROMPT.fullmatch(line)], said


@pytest.fixture(scope="module")
def walked(network):
    laptop, head, node = map(network.add, ("laptop", "head", "node"))
    [study], [token, *steps] = blocks("toml"), blocks("console")
    (laptop.disk / "small.toml").write_text(study)
    type_in(token, network.hosts)
    for host in (laptop, node):
        shutil.copytree(head.disk / ".ray", host.disk / ".ray")
    return [type_in(step, network.hosts) for step in steps]


def test_the_output_is_as_shown(network, walked):
    for shown, said in walked:
        lines = [re.sub(r"-[0-9a-f]{12}", "-JOB", line) for line in shown if line != "..."]
        assert lines
        for line in lines:
            assert line in re.sub(r"-[0-9a-f]{12}", "-JOB", said)
    assert (network.hosts["laptop"].disk / "runs/small/report.html").exists()


def test_a_driver_whose_head_is_cut_off_says_so(network, walked):
    laptop, head, node = network.hosts.values()
    shutil.copy(laptop.disk / "small.toml", node.disk)
    driver = node.start(
        f"spgrow run small.toml --splits 500 --track none --ray {head.address}:6379 >/dev/null"
    )
    wait_for(lambda: stored(node.disk / "runs/small"))
    head.cut_off()
    [line] = node.finish(driver, status=1).splitlines()
    assert line.startswith("error: Ray's head has not answered")
