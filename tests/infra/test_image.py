"""The image of infra/Dockerfile, built by Buildah on a base that debootstrap makes.

So no registry of images is needed. The build fetches Debian's and pip's packages, and the image is
then run on test hosts, which have no way out.
"""

import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from hosts import wait_for
from testbed import script, write_study

pytestmark = [pytest.mark.cluster, pytest.mark.image]

ROOT = Path(__file__).parents[2]
SERVICES = yaml.safe_load((ROOT / "infra/compose.yaml").read_text())["services"]
CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
# In place of python:3.11-slim. Its pip finds the wheels that this machine's does.
BASE = f"""
FROM scratch
COPY root /
ENV PATH=/opt/python/bin:/usr/sbin:/usr/bin PIP_CERT={CERTIFICATES} PIP_FIND_LINKS=/wheels
RUN python3 -m venv /opt/python
"""


class Image:
    """Buildah's chroot runs it, since a container engine would need this machine's cgroups."""

    def __init__(self, folder):
        self.buildah = ["buildah", f"--root={folder}/store", f"--runroot={folder}/run"]

    def build(self, *arguments):
        options = ["--isolation=chroot", "--pull-never"]
        if wheels := os.environ.get("PIP_FIND_LINKS"):
            options.append(f"--volume={wheels}:/wheels:ro")
        subprocess.run([*self.buildah, "build", *options, *arguments], check=True)

    def command(self, command, *options):
        """A shell command that runs `command` in a new container."""
        make = [*self.buildah, "from", "--pull-never", "localhost/spgrow"]
        container = subprocess.check_output(make, text=True).strip()
        run = [*self.buildah, "run", "--isolation=chroot", *options, container, "--", *command]
        return shlex.join(run)

    def remove(self):
        for command in ("rm", "rmi"):
            subprocess.run([*self.buildah, command, "--all"], check=True)


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    image, base = Image(tmp_path_factory.mktemp("images")), tmp_path_factory.mktemp("base")
    packages = "--include=python3,python3-venv,ca-certificates"
    bootstrap = ["debootstrap", "--variant=minbase", packages, "bookworm", base / "root"]
    subprocess.run(bootstrap, check=True)
    shutil.copy(CERTIFICATES, f"{base}/root{CERTIFICATES}")
    (base / "Dockerfile").write_text(BASE)
    try:
        image.build("--tag=base", base)
        recipe = f"--file={ROOT}/infra/Dockerfile"
        image.build("--tag=spgrow", "--build-arg=BASE=localhost/base", recipe, ROOT)
        yield image
    finally:
        image.remove()
        shutil.rmtree(base)


def test_the_demo_runs_as_an_ordinary_user(image, network):
    demo = "spgrow run quickstart >log; id -u; ls -A /opt/spgrow/infra; spgrow status --json"
    said = network.add("demo").run(image.command(["sh", "-ec", demo]))
    user, *files, status = said.splitlines()
    assert (user, files) == ("1000", ["mlflow-login.ini"])
    status = json.loads(status)
    assert (status["state"], status["failures"], status["runs_waiting"]) == ("finished", {}, 0)


def test_the_commands_of_composes_services_run_a_study(image, network):
    """Each on a host of its name, with its variables and volumes. PostgreSQL is this machine's."""
    hosts = {name: network.add(name) for name in [*SERVICES, "laptop"]}
    names = "".join(f"{host.address} {name}\n" for name, host in hosts.items())
    for host in hosts.values():
        (host.disk / "etc/hosts").write_text(f"127.0.0.1 localhost\n{names}")

    def in_service(name, command):
        options = [f"--hostname={name}", "--volume=/etc/hosts:/etc/hosts:ro"]
        options += [f"--env={k}={v}" for k, v in SERVICES[name].get("environment", {}).items()]
        for volume in SERVICES[name]["volumes"]:
            (folder := network.shared / volume.partition(":")[0]).mkdir(exist_ok=True)
            os.chown(folder, 1000, 1000)  # as the image's own folder, from which a volume starts
            options.append(f"--volume={network.shared}/{volume}")
        words = [word.replace("${WORKER_CPUS:-2}", "1").replace("$$", "$") for word in command]
        return image.command(words, *options)

    def until_healthy(name):
        check = in_service(name, SERVICES[name]["healthcheck"]["test"][1:])
        wait_for(lambda: hosts[name].start(check, stdout=subprocess.DEVNULL).wait() == 0)

    hosts["secrets"].run(in_service("secrets", SERVICES["secrets"]["command"]))
    secrets = {path.name: path.read_text().strip() for path in network.shared.glob("secrets/*")}
    hosts["postgres"].environment["PGPASSWORD"] = secrets["postgres-password"]
    hosts["postgres"].run(
        "PATH=$(echo /usr/lib/postgresql/*/bin):$PATH; install -d -o postgres database\n"
        'echo "$PGPASSWORD" >password\n'
        "runuser -u postgres -- initdb database -U mlflow -A scram-sha-256 --pwfile password\n"
        "echo host all all samenet scram-sha-256 >>database/pg_hba.conf\n"
        "runuser -u postgres -- pg_ctl start -D database -l database/log -o \"-h '*' -k ''\"\n"
        "createdb -h 127.0.0.1 -U mlflow mlflow"
    )
    for name in ("mlflow", "head", "worker"):
        hosts[name].serve(name, in_service(name, SERVICES[name]["command"]))
        if "healthcheck" in SERVICES[name]:
            until_healthy(name)

    laptop = hosts["laptop"]
    laptop.environment |= {
        "RAY_AUTH_TOKEN": secrets["ray-token"],
        "MLFLOW_TRACKING_USERNAME": "admin",
        "MLFLOW_TRACKING_PASSWORD": secrets["mlflow-password"],
    }
    write_study(laptop.disk, "grown", "trials = 2\nsplits = 2")
    laptop.run("spgrow run grown.toml --out local --workers 1 --track none")
    laptop.run("spgrow submit grown.toml --ray http://head:8265")
    laptop.run(f"python {script('audit.py')} runs/grown local/grown http://mlflow:5000")
    assert "401" in laptop.run("wget -O- http://mlflow:5000/ || true")
