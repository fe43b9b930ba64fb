"""A simulated Label Studio Community on loopback, after the source of 1.23. It can be told to misbehave."""

import json
import ssl
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from itertools import count
from urllib.parse import parse_qsl, urlsplit

import httpx2
import polars as pl
from loopback import Loopback
from servers import Account

import crowdcost as cc

_PROJECT = {
    "description": "",
    "maximum_annotations": 1,
    "overlap_cohort_percentage": 100,
    "skip_queue": "REQUEUE_FOR_OTHERS",
    "show_collab_predictions": True,
    "evaluate_predictions_automatically": False,
    "model_version": "",
}
_NO_CERTIFICATES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Loading the usual ones is slow.


def refusal(status, detail="No.", **headers):
    return status, {"status_code": status, "detail": detail}, headers


def table(studio, name="team", **keys):
    keys = {"kind": "label-studio", "base_url": studio.url, "price": 1.0, **keys}
    return f"[sources.{name}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())


def folder_with(path, sources, size=10, columns=None, top="", classes=("bad", "good")):
    path.mkdir()
    tasks = [f"t{number:04}" for number in range(size)]
    columns = {"task": tasks, "text": [f"Review {task}" for task in tasks], **(columns or {})}
    pl.DataFrame(columns).write_csv(path / "tasks.csv")
    settings = f'tasks = "tasks.csv"\nclasses = {json.dumps(classes)}\ntarget_error = "30%"\nrounds = 5\n{top}\n'
    (path / "job.toml").write_text(settings + sources)
    return path


def project_of(folder, name="team"):
    return cc.Job.open(folder)._job.store.ledger.links[name]["project"]


def tasks_of(studio, project):
    return studio.owner.call(f"tasks/?project={project}&fields=all&page_size=1000")["tasks"]


class Studio(Loopback):
    """`mishap(method, path, act)` stands in for each request with a token, and may `act` on it. `now` is its clock."""

    token = "head.personal-0123456789.signature"

    def __init__(self):
        super().__init__()
        self.url, self.now = f"http://127.0.0.1:{self.server_port}", datetime(2030, 1, 1, tzinfo=UTC)
        self.mishap = lambda method, path, act: act()
        self.legacy, self.passes, self.requests, self.listed = None, {}, [], 0
        self.projects, self.tasks, self._ids = {}, {}, count(1)
        self.versions = {"release": "1.23.2", "label-studio-os-backend": {}, "edition": "Community"}

    def __enter__(self):
        super().__enter__()
        self._users = count(1)
        self.owner, *self.people = (self.newcomer() for _ in range(5))
        return self

    def newcomer(self):
        options = {"base_url": self.url, "trust_env": False, "verify": _NO_CERTIFICATES, "timeout": 120}
        return Account(httpx2.Client(headers={"User": str(next(self._users))}, **options))

    def reply(self, method, path, headers, content):
        address, body = urlsplit(path), json.loads(content or "null")
        path, query = address.path.removeprefix("/api/").strip("/"), dict(parse_qsl(address.query))

        def act():
            with self.lock:
                self.now += timedelta(milliseconds=1)
                status, found, _ = self._answer(method, path, query, body, headers)
                return status, json.dumps(found).encode(), {"Date": format_datetime(self.now, usegmt=True)}

        if "User" in headers:
            return act()
        self.requests.append((method, path))
        return self.mishap(method, path, act)

    def _answer(self, method, path, query, body, headers):
        if path == "token/refresh":
            if body["refresh"] != self.token:
                return refusal(401, f"Token is invalid: {body['refresh']}")
            self.passes[access := f"pass-{next(self._ids)}-secret"] = self.now + timedelta(seconds=300)
            return 200, {"access": access}, {}
        kind, _, key = headers.get("Authorization", "").partition(" ")
        is_known = self.passes.get(key, self.now) > self.now if kind == "Bearer" else key == self.legacy
        if not is_known and "User" not in headers:
            return refusal(401, "Authentication credentials were not provided.")
        try:
            parts = [int(part) if part.isdigit() else part for part in path.split("/")]
            return 200, self._act(method, parts, query, body, int(headers.get("User", 1))), {}
        except LookupError:
            return refusal(404, "Not found.")

    def _act(self, method, parts, query, body, user):
        match method, parts:
            case "GET", ["current-user", "whoami"]:
                return {"id": user, "email": f"user{user}@example.com", "active_organization": 1}
            case "GET", ["version"]:
                return self.versions
            case "DELETE", ["users", number]:  # Their annotations stay, with no author and no sign of a change.
                for one in (one for task in self.tasks.values() for one in task["annotations"]):
                    one |= {"completed_by": None, "created_username": ""} if one["completed_by"] == number else {}
            case "DELETE", ["organizations", _, "memberships", _]:  # A member who is removed keeps their name.
                pass
            case "GET", ["projects"]:  # Newest first, in pages of two.
                found = [one for one in self.projects.values() if query["title"].lower() in one["title"].lower()]
                end = 2 * int(query["page"])
                return {"results": found[::-1][end - 2 : end], "next": "more" if end < len(found) else None}
            case "POST", ["projects"]:
                number = next(self._ids)
                self.projects[number] = {**_PROJECT, **body, "id": number, "created_at": self._stamp()}
                return self.projects[number]
            case "GET", ["projects", number]:
                return {**self.projects[number], "task_number": len(self._of(number))}
            case "PATCH", ["projects", number]:
                self.projects[number] |= body
                for task in self._of(number) if "maximum_annotations" in body else ():
                    task["overlap"] = body["maximum_annotations"]
                    self._recount(task)
            case "DELETE", ["projects", number]:
                del self.projects[number]
            case "POST", ["projects", number, "import"]:
                ids = [self._import(self.projects[number], record) for record in body]
                return {"task_ids": ids} if self.versions.get("edition") == "Community" else {"import": next(self._ids)}
            case "GET", ["projects", number, "next"]:
                return [task for task in self._of(number) if self._is_offered(task, user)][:1].pop()
            case "GET", ["projects", number, "export"]:
                return self._of(number)
            case "GET", ["tasks"]:
                return self._page(query)
            case "PATCH", ["tasks", number]:
                self.tasks[number] |= {**body, "updated_at": self._stamp()}
            case "DELETE", ["tasks", number]:
                del self.tasks[number]
            case "POST", ["tasks", number, "annotations"]:
                own = {"id": next(self._ids), "completed_by": user, "created_username": f" user{user}@example.com, 1"}
                self.tasks[number]["annotations"].append(annotation := {"ground_truth": False, **own, **body})
                self._touch(self.tasks[number], annotation)
                return annotation
            case "PATCH" | "DELETE", ["annotations", number]:
                ((task, one),) = [(t, a) for t in self.tasks.values() for a in t["annotations"] if a["id"] == number]
                one.update(body) if body else task["annotations"].remove(one)
                self._touch(task, one)
            case _:
                raise LookupError
        return {}

    def _import(self, project, record):
        """It is not idempotent, and passes over a task's own overlap."""
        number = next(self._ids)
        self.tasks[number] = {
            "id": number,
            "project": project["id"],
            "data": record["data"],
            "meta": record.get("meta", {}),
            "overlap": project["maximum_annotations"],
            "is_labeled": False,
            "annotations": [],
            "updated_at": self._stamp(),
        }
        return number

    def _page(self, query):
        tasks = self._of(int(query["project"]))
        for item in json.loads(query["query"])["filters"]["items"] if "query" in query else ():
            assert item["operator"] == "greater"
            tasks = [task for task in tasks if task[item["filter"].removeprefix("filter:tasks:")] > item["value"]]
        page, fields = tasks[: int(query["page_size"])], query.get("include")
        self.listed += len(page)
        page = [{key: task[key] for key in task if not fields or key in fields.split(",")} for task in page]
        return {"total": len(tasks), "tasks": page}

    def _of(self, project):
        return [task for task in self.tasks.values() if task["project"] == project]

    def _stamp(self):
        return f"{self.now:%Y-%m-%dT%H:%M:%S.%fZ}"

    def _touch(self, task, annotation):
        task["updated_at"] = annotation["updated_at"] = self._stamp()
        self._recount(task)

    def _recount(self, task):
        people = {one["completed_by"] for one in task["annotations"] if not one["was_cancelled"]}
        task["is_labeled"] = len(people) >= task["overlap"]

    def _is_offered(self, task, user):
        takes = sum(not one["was_cancelled"] and not one["ground_truth"] for one in task["annotations"])
        is_new = all(one["completed_by"] != user for one in task["annotations"])
        return is_new and not task["is_labeled"] and takes < task["overlap"]
