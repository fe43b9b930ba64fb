"""The page's routes. Every one is behind a secret link."""

from collections.abc import Awaitable, Callable, Sequence
from importlib.resources import files

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from crowdcost.api.job_status import status_of
from crowdcost.connectors.display import read_picture
from crowdcost.connectors.files import file_digest
from crowdcost.core.errors import InputError
from crowdcost.jobs.labels_file import CHANGES, LABELS
from crowdcost.web.access import OWNER, Links, is_from_elsewhere
from crowdcost.web.actions import Actions, Post
from crowdcost.web.desk import Desk
from crowdcost.web.runner import Runner
from crowdcost.web.screens import Screens, render

_LARGEST_POST = 2_000_000  # Bytes. The longest guideline fits.
_STATIC = {"page.js": "text/javascript", "page.css": "text/css"}
# Tasks may name pictures on the web. Tables align their cells by attributes, and a certificate has its style inside.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; connect-src 'self'; "
    "img-src 'self' data: http: https:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Referrer-Policy": "same-origin",  # The address is the secret.
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_NO_SUCH_LINK = "This link does not work, or no longer does. Each start of crowdcost label prints new ones."

Endpoint = Callable[[Request, str, bytes], Response]  # It gets the member, and the request's body.


def application(runner: Runner, links: Links, hosts: Sequence[str]) -> Starlette:
    """It answers only to these `hosts`, so that no other site can reach it under a name of its own."""
    endpoints = _Endpoints(runner, has_team=len(links.tokens) > 1)

    def open_once(request: Request) -> Response:
        if not links.redeem(request.path_params["opener"]):
            return PlainTextResponse(_NO_SUCH_LINK, 404, _HEADERS)
        return RedirectResponse(f"/{links.tokens[OWNER]}/", headers=_HEADERS)

    routes = [
        Route("/open/{opener}", open_once),
        Route("/{token}/", _guarded(links, endpoints.shell)),
        Route("/{token}/static/{name}", _guarded(links, endpoints.static)),
        Route("/{token}/do/{action}", _guarded(links, endpoints.act), methods=["POST"]),
        Route("/{token}/picture/{task:int}/{column:int}", _guarded(links, endpoints.picture)),
        Route("/{token}/download/{name}", _guarded(links, endpoints.download)),
    ]
    middleware = [Middleware(TrustedHostMiddleware, allowed_hosts=hosts, www_redirect=False)]
    return Starlette(routes=routes, middleware=middleware, max_body_size=_LARGEST_POST)


def _guarded(links: Links, endpoint: Endpoint) -> Callable[[Request], Awaitable[Response]]:
    async def respond(request: Request) -> Response:
        if (member := links.member(request.path_params["token"])) is None:
            return PlainTextResponse(_NO_SUCH_LINK, 404, _HEADERS)
        if is_from_elsewhere(request.method, request.headers):
            return PlainTextResponse("Requests from other sites are refused.", 403, _HEADERS)
        try:
            response = await run_in_threadpool(endpoint, request, member, await request.body())
        except ValidationError:
            response = PlainTextResponse("That is not what this page sends. Load it again.", 422)
        except (InputError, OSError) as error:
            response = PlainTextResponse(str(error), 422)
        response.headers.update(_HEADERS)
        return response

    return respond


class _Endpoints:
    def __init__(self, runner: Runner, *, has_team: bool) -> None:
        assert runner.job.store.folder is not None
        self._folder = runner.job.store.folder
        self._desk = Desk(self._folder)
        self._screens = Screens(runner, self._desk, has_team=has_team)
        self._actions = Actions(runner, self._desk, self._screens)

    def shell(self, request: Request, member: str, body: bytes) -> Response:
        return HTMLResponse(render("shell", name=self._folder.resolve().name))

    def static(self, request: Request, member: str, body: bytes) -> Response:
        if (name := request.path_params["name"]) not in _STATIC:
            return _not_found()
        return Response(files("crowdcost.web").joinpath("static", name).read_bytes(), media_type=_STATIC[name])

    def act(self, request: Request, member: str, body: bytes) -> Response:
        actions, name, post = self._actions, request.path_params["action"], Post.model_validate_json(body)
        if name == "leave":
            actions.leave(member, post)
            return Response(status_code=204)
        if (action := (actions.for_owner if member == OWNER else actions.for_all).get(name)) is None:
            return _not_found()
        return Response(actions.reply(action, member, post).model_dump_json(), media_type="application/json")

    def picture(self, request: Request, member: str, body: bytes) -> Response:
        """The request names a task, and never a file."""
        task, column = request.path_params["task"], request.path_params["column"]
        with self._actions.lock:
            layout, may_see = self._screens.layout, self._desk.was_ordered(task)
            may_see |= member == OWNER and task < len(self._desk.store.ledger.offered)
        if not may_see or not (path := layout.picture(task, column)):
            return _not_found()
        media_type, content = read_picture(path, self._folder / layout.file.content.display.picture_folder)
        return Response(content, media_type=media_type)

    def download(self, request: Request, member: str, body: bytes) -> Response:
        """Only once the job is over: until then, both would tell what its checks have found."""
        from crowdcost.report.pages.job import job_page  # Its charts are slow to import.

        name = request.path_params["name"]
        with self._actions.lock:
            if member != OWNER or (delivered := self._desk.store.ledger.delivered) is None:
                return _not_found()
            if name == "certificate.html":
                status = status_of(self._desk.store)
                return HTMLResponse(job_page(status, status.settings))
        if (digest := {LABELS: delivered.digest, CHANGES: delivered.changes}.get(name)) is None:
            return _not_found()
        if file_digest(path := self._folder / name) != digest:
            raise InputError(f"{name} has been changed since the job wrote it. Start crowdcost label again.")
        return FileResponse(path, filename=name)


def _not_found() -> Response:
    return PlainTextResponse("There is no such thing here.", 404)
