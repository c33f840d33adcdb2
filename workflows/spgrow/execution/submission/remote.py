"""A study as a job on a Ray cluster: starting, following and stopping it, and fetching results.

Nothing is remembered on this machine. The cluster's list of jobs says what is running.
"""

import secrets
import shlex
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ray.exceptions import AuthenticationError
from ray.job_submission import JobDetails, JobStatus, JobSubmissionClient
from requests import RequestException

from spgrow.errors import InputError, SpgrowError
from spgrow.execution import internals
from spgrow.execution.connection import TOKEN_HELP, check_token_file, reach
from spgrow.execution.submission import bundle, fetching
from spgrow.names import file_name, seed_for
from spgrow.spec import Study

_POLL_SECONDS = 1.0


@contextmanager
def remote_study(address: str, study: Study, runs: str) -> Iterator["RemoteStudy"]:
    """The study on the cluster whose job server is at `address`, with results kept in `runs`."""
    if not address.startswith(("http://", "https://")) or "@" in address:
        raise InputError(
            "--ray needs the address of the cluster's job server, such as http://HOST:8265, "
            "with no password in it."
        )
    reach(address, 443 if address.startswith("https") else 80)
    check_token_file()
    try:
        yield RemoteStudy(internals.job_client(address), study, runs)
    except AuthenticationError:
        raise SpgrowError(f"The job server at {address} refuses us. {TOKEN_HELP}") from None
    except (ConnectionError, RequestException, RuntimeError, KeyError) as error:
        raise SpgrowError(
            f"Working with the job server at {address} failed: {error}\n"
            "A job that has started goes on, and the same command returns to it."
        ) from None


class RemoteStudy:
    def __init__(self, client: JobSubmissionClient, study: Study, runs: str) -> None:
        self._client, self._study, self._runs = client, study, runs
        self._folder = file_name(study.name)
        self._identity = {"spgrow-study": self._folder, "spgrow-runs": runs}

    def start(self, tracking_uri: str | None) -> tuple[str, bool]:
        """The job that runs the study, and whether it was running already."""
        base, packed = bundle.contents(self._study)
        files = {"spgrow-files": bundle.digest(packed)}
        for job in self._running():
            if not files.items() <= (job.metadata or {}).items():
                raise SpgrowError(
                    f"The cluster is running {self._study.name!r} with another study file, or "
                    "other data. Stop that job first with --stop, or rename this study."
                )
            return str(job.submission_id), True
        with tempfile.TemporaryDirectory() as scratch:
            bundle.write(packed, tracking_uri, path := Path(scratch, "study.zip"))
            return self._submit(
                "run",
                base,
                self._runs,
                runtime_env={"working_dir": str(path)},
                metadata=self._identity | files,
            ), False

    def follow(self, job: str, show: Callable[[str], object]) -> None:
        """Show the job's log until it ends. Raises SpgrowError unless it succeeded."""
        shown = 0
        while True:
            details = self._client.get_job_info(job)
            log = self._client.get_job_logs(job).partition("Running entrypoint for job")[2]
            log = log.partition("\n")[2]
            if log[shown:]:
                show(log[shown:])
                shown = len(log)
            if details.status.is_terminal():
                break
            time.sleep(_POLL_SECONDS)
        if details.status == JobStatus.STOPPED:
            raise SpgrowError("The job was stopped. The same command resumes the study.")
        if details.status == JobStatus.FAILED:
            kind = InputError if details.driver_exit_code == 2 else SpgrowError
            raise kind(f"The job failed on the cluster: {_reason(details, log)}")

    def stop(self) -> bool:
        """Whether there was a job to stop."""
        jobs = [str(job.submission_id) for job in self._running()]
        for job in jobs:
            self._client.stop_job(job)
            while not self._client.get_job_status(job).is_terminal():
                time.sleep(_POLL_SECONDS / 4)
        return bool(jobs)

    def fetch(self, out: Path) -> Path:
        """Copy the study's folder, as it is now, into `out`. Returns the copy."""
        name = f"spgrow-{self._folder}-{seed_for(self._runs):08x}.zip"
        job = self._submit("pack", self._folder, self._runs, name)
        self.follow(job, lambda _: None)
        node = self._client.get_job_info(job).driver_node_id
        self._client.delete_job(job)
        out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".fetching-", dir=out) as scratch:
            archive = Path(scratch, "results.zip")
            with internals.log_file(self._client, node, name) as reply, archive.open("wb") as file:
                file.writelines(reply.iter_content(2**20))
            return fetching.unpack(archive, out / self._folder)

    def _running(self) -> list[JobDetails]:
        return [
            job
            for job in self._client.list_jobs()
            if job.submission_id
            and not job.status.is_terminal()
            and self._identity.items() <= (job.metadata or {}).items()
        ]

    def _submit(self, command: str, *arguments: str, **options: Any) -> str:
        return self._client.submit_job(
            entrypoint=shlex.join(
                ["python", "-m", "spgrow.cli.job", "job", command, "--", *arguments]
            ),
            submission_id=f"spgrow-{command}-{secrets.token_hex(6)}",
            **options,
        )


def _reason(details: JobDetails, log: str) -> str:
    if details.driver_exit_code == 127 or "No module named 'spgrow" in log:
        return "`python` on the head node has no spgrow. Start Ray in an environment that has it."
    last = log.strip().splitlines()[-1:] if details.driver_exit_code in (1, 2) else []
    return (
        last[0].removeprefix("error: ")
        if last
        else (details.message or "no reason given").partition(", last")[0]
    )
