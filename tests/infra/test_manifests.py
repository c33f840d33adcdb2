"""What the files for Docker and Kubernetes promise, as far as reading them can tell."""

import tomllib
from importlib.metadata import version
from pathlib import Path

import yaml

from spgrow.tracking.environment import SERVER

ROOT = Path(__file__).parents[2]
DOCKERFILE = (ROOT / "infra/Dockerfile").read_text()
SERVICES = yaml.safe_load((ROOT / "infra/compose.yaml").read_text())["services"]
OBJECTS = {o["kind"]: o for o in yaml.safe_load_all((ROOT / "infra/kuberay.yaml").read_text())}


def test_compose_publishes_on_loopback_only():
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert ports
    assert all(port.startswith("127.0.0.1:") for port in ports)


def test_compose_names_secrets_by_file_only():
    settings = {k: v for s in SERVICES.values() for k, v in s.get("environment", {}).items()}
    secrets = [value for name, value in settings.items() if "PASSWORD" in name or "TOKEN" in name]
    assert len(secrets) == 2
    assert all(value.startswith("/secrets/") for value in secrets)


def test_kuberay_has_a_token_exposes_nothing_and_names_our_ray():
    cluster = OBJECTS["RayCluster"]["spec"]
    assert cluster["authOptions"] == {"mode": "token"}
    assert cluster["headGroupSpec"]["serviceType"] == "ClusterIP"
    assert set(OBJECTS) == {"RayCluster", "PersistentVolumeClaim", "NetworkPolicy"}
    assert cluster["rayVersion"].split(".")[:2] == version("ray").split(".")[:2]


def test_the_image_switches_off_what_the_product_does():
    for name in ("MLFLOW_DISABLE_TELEMETRY", "MLFLOW_MODEL_CATALOG_URI"):
        assert f"{name}={SERVER[name] or chr(34) * 2}" in DOCKERFILE


def test_the_image_is_given_what_it_installs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    given = (ROOT / "infra/Dockerfile.dockerignore").read_text().split()
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    for needed in [*packages, project["project"]["readme"], "constraints.txt", "studies"]:
        assert (ROOT / needed).exists()
        assert f"!{Path(needed).parts[0]}" in given
