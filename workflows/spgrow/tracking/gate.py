"""Keeps the machine's other accounts out of the UI, as Jupyter does: by a token in its link."""

import secrets

from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

# Takes the token out of the address. The settings keep MLflow's pages for language models, and
# its assistant, from opening by themselves.
_WELCOME = """<!doctype html><script>
localStorage.setItem("mlflow.workflowType_v1", '"machine_learning"');
localStorage.setItem("mlflow.assistant.fab.autoOpenedOnFirstLoad_v1", "true");
location.replace("/" + location.hash);
</script>"""
# MLflow has no switch for it. It would run commands here, and send runs to a language model.
_ASSISTANT = "/ajax-api/3.0/mlflow/assistant"


class TokenGate:
    """A browser trades the token for a cookie. A client sends it as MLFLOW_TRACKING_TOKEN."""

    def __init__(self, app: ASGIApp, token: str, port: int) -> None:
        self._app, self._token = app, token
        self._cookie = f"spgrow-{port}"  # a host's cookies go to all its ports

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self._app if scope["type"] == "lifespan" else self._answer(HTTPConnection(scope))
        await answer(scope, receive, send)

    def _answer(self, request: HTTPConnection) -> ASGIApp | Response:
        if request.url.path == "/" and self._is_right(request.query_params.get("token", "")):
            response = HTMLResponse(_WELCOME)
            response.set_cookie(self._cookie, self._token, httponly=True, samesite="lax")
            return response
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if not (self._is_right(request.cookies.get(self._cookie, "")) or self._is_right(bearer)):
            return PlainTextResponse("Open the link that `spgrow ui` printed, with its token.", 403)
        if request.url.path.startswith(_ASSISTANT):
            return PlainTextResponse("`spgrow ui` serves no assistant.", 404)
        return self._app

    def _is_right(self, given: str) -> bool:
        return secrets.compare_digest(given.encode(), self._token.encode())
