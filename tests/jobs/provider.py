"""A simulated OpenAI-compatible server on loopback. It keeps its own bill, and can be told to misbehave."""

import json
import math
import re
import time
import zlib
from collections import Counter
from urllib.parse import parse_qs, urlsplit

import polars as pl
import pytest
from loopback import CUT, Loopback

KEY, MODEL = "sk-test-0123456789abcdef", "small-1"
INPUT_PRICE, OUTPUT_PRICE = 10, 40
SIZE = 40


def is_whole(status, provider, size=SIZE):
    """Every task was bought once, and the ledger has the server's own bill."""
    counts = status.sources["labels"].sum(), len(provider.billed), provider.billed.total()
    return status.state == "done" and counts == (size,) * 3 and status.spent == pytest.approx(provider.bill)


def error(status, message, code=None, **headers):
    return status, {"error": {"message": message, "type": "error", "code": code}}, headers


def room_in(body):
    return body.get("max_tokens") or body["max_completion_tokens"]


def completion(text, *, tokens=None, reason="stop", usage=(50, 5), **message):
    """`tokens` are pairs of a text and its chance."""
    logprobs = tokens and {"content": [{"token": token, "logprob": math.log(chance)} for token, chance in tokens]}
    return {
        "choices": [{"message": {"content": text, **message}, "finish_reason": reason, "logprobs": logprobs}],
        "usage": usage and {"prompt_tokens": usage[0], "completion_tokens": usage[1], "total_tokens": sum(usage)},
    }


class Provider(Loopback):
    """`mishap(number, task, body)` may return another reply: a completion, an `error`, or `CUT`, which is billed."""

    def __init__(self, truth, latency=0.0):
        super().__init__()
        self.truth, self.latency, self.url = truth, latency, f"http://127.0.0.1:{self.server_port}/v1"
        self.mishap = lambda number, task, body: None
        self.key, self.written = KEY, 5
        self.requests, self.headers, self.billed, self.bill = [], [], Counter(), 0.0
        self.busy = self.busiest = 0
        self.files, self.batches = {}, []

    def reply(self, method, path, headers, content):
        self.headers.append(headers)
        if self.key and (key := self.key_in(headers)) != self.key:
            return error(401, f"Incorrect API key provided: {key}.", "invalid_api_key")
        return self.answer(method, path, content)

    def key_in(self, headers):
        return headers.get("Authorization", "").removeprefix("Bearer ")

    def refusal(self, task, body):
        """A provider's own error for this request, if it has one."""

    def dressed(self, reply, task, body):
        """The usual completion, with a provider's own quirks."""
        return reply

    def charge(self, usage):
        return (usage["prompt_tokens"] * INPUT_PRICE + usage["completion_tokens"] * OUTPUT_PRICE) / 1e6

    def source(self, name="small", **keys):
        """Its table in `job.toml`. A key that is None is left out."""
        keys = {
            "kind": "llm",
            "model": MODEL,
            "base_url": self.url,
            "api_key_env": "LLM_KEY",
            "prompt": "Good or bad? {text}",
            "input_price": INPUT_PRICE,
            "output_price": OUTPUT_PRICE,
            **keys,
        }
        lines = [f"{key} = {json.dumps(value)}\n" for key, value in keys.items() if value is not None]
        return f"[sources.{name}]\n{''.join(lines)}"

    def folder(self, path, top="", size=None, columns=None, **keys):
        """A job with this model. Unless that is the expert, the experts work from files."""
        path.mkdir()
        tasks = list(self.truth)[:size]
        columns = {"task": tasks, "text": [f"Review {task}" for task in tasks], **(columns or {})}
        pl.DataFrame(columns).write_csv(path / "tasks.csv")
        experts = "" if keys.get("expert") else '[sources.experts]\nkind = "files"\nprice = 1.0\nexpert = true\n'
        (path / "job.toml").write_text(
            f'tasks = "tasks.csv"\nclasses = ["bad", "good"]\ntarget_error = "8%"\nrounds = 5\n{top}\n'
            f"{self.source(**keys)}{experts}"
        )
        return path

    def chat(self, body, share=1):
        prompt = json.dumps(body["messages"])
        task = re.search(r"t\d{4,}", prompt)[0]
        with self.lock:
            self.requests.append(body)
            number = len(self.requests)
            self.busy += 1
            self.busiest = max(self.busiest, self.busy)
        if body["model"] != MODEL:
            reply = error(404, f"The model `{body['model']}` does not exist.", "model_not_found")
        else:
            time.sleep(self.latency)
            reply = self.refusal(task, body) or self.mishap(number, task, body)
        usual = self.dressed(self._answer(task, body, len(prompt) // 4), task, body)
        with self.lock:
            self.busy -= 1
            if not isinstance(reply, tuple):
                usage = (reply if isinstance(reply, dict) else usual)["usage"] or usual["usage"]
                self.billed[task] += 1
                self.bill += share * self.charge(usage)
        return reply if reply is CUT or isinstance(reply, tuple) else (200, reply or usual, {})

    def opinion(self, task):
        """A label and its chance. It errs on one task in ten, and is less sure of those."""
        luck = zlib.crc32(task.encode()) % 100
        return self.truth[task] if luck >= 10 else {"bad": "good", "good": "bad"}[self.truth[task]], 0.5 + luck / 200

    def _answer(self, task, body, read):
        """It follows the instruction, whether or not there is a schema."""
        (label, chance), instruction = self.opinion(task), body["messages"][0]["content"]
        tokens = [(label, chance)]
        if "JSON" in instruction:
            further = f', "confidence": {chance}' * ('"confidence"' in instruction)
            further += f', "reason": "It is not bad or good, but {task}."' * ('"reason"' in instruction)
            tokens = [('{"label": "', 0.9), *tokens, (f'"{further}}}', 0.9)]
        text, written = "".join(token for token, _ in tokens), min(self.written, room_in(body))
        return completion(text, tokens=tokens if body.get("logprobs") else None, usage=(read, written))

    def answer(self, method, path, content):
        if (method, path) == ("POST", "/v1/chat/completions"):
            return self.chat(json.loads(content))
        address = urlsplit(path)
        match method, address.path.split("/")[1:]:
            case "POST", ["v1", "files"]:
                lines = [json.loads(line) for line in content.splitlines() if line.startswith(b'{"custom_id"')]
                return 200, {"id": self._stored(lines)}, {}
            case "GET", ["v1", "files", name, "content"]:
                return 200, b"".join(json.dumps(row).encode() + b"\n" for row in self.files[name]), {}
            case "POST", ["v1", "batches"]:
                self.batches.append(
                    {"id": f"batch-{len(self.batches)}", "status": "in_progress", **json.loads(content)}
                )
                return 200, self.batches[-1], {}
            case "GET", ["v1", "batches"]:  # Newest first, in pages of two.
                ids = [batch["id"] for batch in self.batches]
                end = ids.index(after[0]) if (after := parse_qs(address.query).get("after")) else len(ids)
                return 200, {"data": self.batches[:end][::-1][:2], "has_more": end > 2}, {}
            case "GET", ["v1", "batches", name] if found := [one for one in self.batches if one["id"] == name]:
                return 200, found[0], {}
        return error(404, "Not Found")

    def finish(self, status="completed", calls=None):
        """End the last batch after so many calls. Answers come in another order, and failures in a second file."""
        batch, good, bad = self.batches[-1], [], []
        for number, line in enumerate(self.files[batch["input_file_id"]]):
            row = {"custom_id": line["custom_id"], "response": None, "error": {"code": "batch_expired"}}
            code = None
            if calls is None or number < calls:
                code, body, _ = self.chat(line["body"], share=0.5)
                row |= {"response": {"status_code": code, "body": body}, "error": None}
            (good if code == 200 else bad).insert(0, row)
        batch |= {
            "status": status,
            "output_file_id": self._stored(good) if good else None,
            "error_file_id": self._stored(bad) if bad else None,
            "request_counts": {"completed": len(good), "failed": len(bad), "total": len(good) + len(bad)},
        }

    def _stored(self, rows):
        self.files[name := f"file-{len(self.files)}"] = rows
        return name
