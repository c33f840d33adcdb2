"""A PostgreSQL server of our own, from the programs that are installed."""

import os
import pwd
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from spgrow.errors import SpgrowError

USER = "mlflow"


def create(data: Path, password: str) -> None:
    draft = data.with_suffix(".new")  # so that an interrupted start leaves no half database
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(mode=0o700)
    owner = account()
    with tempfile.NamedTemporaryFile("w", dir=data.parent) as file:
        print(password, file=file, flush=True)
        if owner:
            for path in (draft, file.name):
                os.chown(path, owner["user"], owner["group"])
        options = f"--username={USER} --auth=scram-sha-256 --encoding=UTF8 --no-locale".split()
        initdb = [_programs() / "initdb", draft, f"--pwfile={file.name}", *options]
        made = subprocess.run(initdb, cwd="/", capture_output=True, text=True, **owner)
    if made.returncode:
        hint = "As root, choose a --folder that other accounts can reach." if owner else ""
        raise SpgrowError(f"PostgreSQL could not make its database.\n{made.stderr}{hint}")
    draft.rename(data)


def command(data: Path, address: str) -> list[str]:
    host, port = address.split(":")
    return [str(_programs() / "postgres"), "-D", str(data), "-h", host, "-p", port, "-k", ""]


def answers(address: str) -> bool:
    ask = [_programs() / "pg_isready", "-qd", f"postgres://{address}"]
    return subprocess.run(ask).returncode == 0


def account() -> dict[str, Any]:
    """Popen's arguments for the account that runs the server, which refuses to be root."""
    if os.geteuid() != 0:
        return {}
    names = {entry.pw_name for entry in pwd.getpwall()}
    entry = pwd.getpwnam("postgres" if "postgres" in names else "nobody")
    return {"user": entry.pw_uid, "group": entry.pw_gid, "extra_groups": []}


def _programs() -> Path:
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))  # these are not on PATH
    if not (initdb := shutil.which("initdb") or (debian and debian[-1])):
        raise SpgrowError("PostgreSQL is missing: install Debian's or conda-forge's `postgresql`.")
    return Path(initdb).resolve().parent
