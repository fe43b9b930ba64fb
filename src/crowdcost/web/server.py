"""Serve a job's page, for as long as its runner is kept."""

import errno
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Thread

import uvicorn

from crowdcost.core.errors import InputError
from crowdcost.jobs.folder.job_file import JOB_FILE
from crowdcost.jobs.loaded_job import LoadedJob
from crowdcost.web.access import OWNER, Links
from crowdcost.web.app import application
from crowdcost.web.runner import Runner

_LOOPBACK = "127.0.0.1"
_THIS_MACHINE = (_LOOPBACK, "localhost")
_GRACE = 3  # Seconds that requests under way get at the end.


@dataclass(frozen=True, kw_only=True)
class Served:
    """`links` are by member. `opener` is one that works once, and leads to the owner's."""

    runner: Runner
    links: dict[str, str]
    opener: str


@contextmanager
def serving(
    folder: Path,
    say: Callable[[str], None],
    *,
    team: Sequence[str] = (),
    host: str | None = None,
    port: int = 0,
    agrees_to_all: bool = False,
) -> Iterator[Served]:
    """Only with a `team` can other machines connect, under the name `host`. A `port` of 0 is any that is free.

    Nothing is ordered until the runner is kept.
    """
    links = Links(team)
    runner = Runner(_opened(folder), say, agrees_to_all=agrees_to_all)
    host = (host or socket.gethostname()) if team else _LOOPBACK
    app = application(runner, links, [*_THIS_MACHINE, host])
    # A log of requests would hold the secret links.
    config = uvicorn.Config(
        app, log_level="error", access_log=False, proxy_headers=False, ws="none", timeout_graceful_shutdown=_GRACE
    )
    server = uvicorn.Server(config)
    with runner.job.store.only_page(), _listening(_LOOPBACK if host in _THIS_MACHINE else "", port) as listener:
        port = listener.getsockname()[1]
        thread = Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield Served(
                runner=runner,
                links={
                    name: f"http://{_LOOPBACK if name == OWNER else host}:{port}/{token}/"
                    for name, token in links.tokens.items()
                },
                opener=f"http://{_LOOPBACK}:{port}/open/{links.opener}",
            )
        finally:
            runner.stop()
            server.should_exit = True
            thread.join()


def _opened(folder: Path) -> LoadedJob:
    job = LoadedJob.open(folder)
    if job.file is None:
        raise InputError(f"{folder} has no {JOB_FILE}, so its tasks cannot be shown. It was made in Python: use that.")
    if job.file.settings.page is None:
        raise InputError(
            f'Nobody answers this job on the page. To do so yourself, set kind = "page" for the experts in '
            f"{folder / JOB_FILE}. Their open orders move to the page, so call off any sheet that is out."
        )
    job.apply_changes()
    return job


def _listening(address: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((address, port))
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise
        raise InputError(f"The port {port} is in use. Choose another, or leave --port out.") from None
    # asyncio does this only for sockets of its own making. Without it, each reply can wait 40 ms for the browser.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
