"""Has MLflow's client wait for as long as a server's rate limit asks, and then try again."""

import time
from typing import Any, Self

from mlflow.utils import request_utils
from urllib3 import BaseHTTPResponse, Retry

_TOO_MANY_REQUESTS = 429
_LONGEST_WAIT = 900.0  # for one request, in all. After that the runs wait for `spgrow sync`.
_LONGEST_GUESS = 30.0


class _Patient(Retry):
    """A request that got 429 was not processed, so it alone is always safe to repeat."""

    _waited = 0.0
    _pause = 0.0

    def increment(self, *arguments: Any, **keywords: Any) -> Self:
        response = keywords.get("response")
        if response is not None and response.status == _TOO_MANY_REQUESTS:
            again = self.new()
            guess = min(max(1.0, 2 * self._pause), _LONGEST_GUESS)
            again._pause = self.get_retry_after(response) or guess
            again._waited = self._waited + again._pause
            if again._waited <= _LONGEST_WAIT:
                return again
        return super().increment(*arguments, **keywords)

    def sleep(self, response: BaseHTTPResponse | None = None) -> None:
        time.sleep(self._pause)


def wait_out_rate_limits() -> None:
    """The client has one count of retries for every kind of failure, and no way to set this."""
    request_utils.Retry = _Patient  # type: ignore[attr-defined]
