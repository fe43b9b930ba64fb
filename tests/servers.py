"""Real servers on loopback, for the optional tests. Each is started afresh, with telemetry and version checks off."""

import os
import secrets
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import httpx2
import pytest

_OFFLINE = {"COLLECT_ANALYTICS": "false", "LATEST_VERSION_CHECK": "false", "SENTRY_DSN": "", "FRONTEND_SENTRY_DSN": ""}


def needs(*variables):
    missing = [name for name in variables if not os.environ.get(name)]
    return pytest.mark.skipif(bool(missing), reason=f"needs a real server: set {', '.join(missing)}")


@contextmanager
def _serving(command, folder, environment, health="health"):
    """Yields the address once the server is well. `PORT` in the command or the environment stands for its port."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url, command = f"http://127.0.0.1:{port}", [str(port) if word == "PORT" else word for word in command]
    environment = {name: value.replace("PORT", str(port)) for name, value in environment.items()}
    environment |= {"HOME": str(folder), "PATH": os.environ["PATH"]}
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, env=environment, stdout=log, stderr=log) as server,
    ):
        try:
            for _ in range(900):
                assert server.poll() is None, (folder / "log").read_text()
                with suppress(httpx2.TransportError):
                    if httpx2.get(f"{url}/{health}", follow_redirects=True, trust_env=False).is_success:
                        break
                time.sleep(1)
            yield url
        finally:
            server.terminate()


def llama_server(folder):
    command = [os.environ["LLAMA_SERVER"], "--model", os.environ["LLAMA_MODEL"], "--host", "127.0.0.1"]
    return _serving([*command, "--ctx-size", "2048", "--threads", "1", "--offline", "--port", "PORT"], folder, {})


@contextmanager
def ollama(folder, window):
    """It has the model of `llama_server` under the name `local`."""
    environment = {"OLLAMA_HOST": "127.0.0.1:PORT", "OLLAMA_CONTEXT_LENGTH": str(window), "OLLAMA_NO_CLOUD": "1"}
    with _serving([os.environ["OLLAMA"], "serve"], folder, environment, "api/version") as url:
        (folder / "Modelfile").write_text(f"FROM {Path(os.environ['LLAMA_MODEL']).resolve()}\n")
        command = [os.environ["OLLAMA"], "create", "local", "--file", folder / "Modelfile"]
        subprocess.run(command, env={"HOME": str(folder), "OLLAMA_HOST": url}, check=True, capture_output=True)
        yield url


@contextmanager
def label_studio(folder):
    """Yields its `url`, its `owner`, that one's access `token`, four other `people`, and a `newcomer` on call."""
    command = [os.environ["LABEL_STUDIO"], "start", "--no-browser", "--data-dir", folder]
    with _serving([*command, "--internal-host", "127.0.0.1", "--port", "PORT"], folder, _OFFLINE) as url:
        yield signed_up(url)


def signed_up(url):
    def newcomer():
        return Account.signed_up(url, f"{secrets.token_hex(4)}@example.com")

    owner, *people = (newcomer() for _ in range(5))
    token = owner.call("token/", {})["token"]
    return SimpleNamespace(url=url, owner=owner, token=token, people=people, newcomer=newcomer)


class Account:
    """A scripted person, who works through the queue of a Label Studio as its own pages do."""

    def __init__(self, http):
        self.http = http
        self.id, self.email = map(self.call("current-user/whoami").get, ("id", "email"))

    @classmethod
    def signed_up(cls, url, email):
        http = httpx2.Client(base_url=url, timeout=120, trust_env=False)
        http.get("/user/signup/")
        form = {"email": email, "password": secrets.token_hex(12), "csrfmiddlewaretoken": http.cookies["csrftoken"]}
        assert http.post("/user/signup/", data=form).is_redirect
        return cls(http)

    def call(self, path, body=None, method=None):
        reply = self.http.request(method or ("GET" if body is None else "POST"), f"/api/{path}", json=body)
        assert reply.is_success, reply.text
        return reply.json() if reply.content else None

    def next_task(self, project):
        reply = self.http.get(f"/api/projects/{project}/next/")
        return None if reply.status_code == 404 else reply.raise_for_status().json()

    def answer(self, task, label, **extra):
        """No label is a skip."""
        return self.call(f"tasks/{task}/annotations/", {"result": result(label), "was_cancelled": not label, **extra})

    def work(self, project, judge, most=None):
        """Answer all that is offered. Returns those tasks."""
        seen = []
        while len(seen) != most and (task := self.next_task(project)):
            self.answer(task["id"], judge(task["data"]))
            seen.append(task)
        return seen


def result(label, question="label"):
    """`label` may also be a list of choices, or a dict of labels by question."""
    if isinstance(label, dict):
        return [entry for name, own in label.items() for entry in result(own, name)]
    value = {"choices": label if isinstance(label, list) else [label]}
    return [{"from_name": question, "to_name": "text", "type": "choices", "value": value}] * bool(label)
