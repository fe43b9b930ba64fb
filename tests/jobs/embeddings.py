"""Tasks whose class only their vectors tell, and a simulated embeddings endpoint that keeps its own bill."""

import json
import zlib
from collections import Counter

import numpy as np
import polars as pl
from jobs.provider import KEY, error
from loopback import CUT, Loopback

import crowdcost as cc

MODEL, PRICE, SIZE, LENGTH = "embed-1", 100, 400, 24
EXPERTS = cc.Source("experts", price=1, expert=True)


def label_of(text):
    return zlib.adler32(str(zlib.crc32(text.encode())).encode()) % 2


def vector_of(text):
    vector = np.random.default_rng(zlib.crc32(text.encode())).normal(size=LENGTH)
    vector[:4] += 6 * label_of(text)
    return vector.round(4)


def tasks_of(size=SIZE, first=0):
    numbers = range(first, first + size)
    return pl.DataFrame({"task": [f"t{n:04}" for n in numbers], "text": [f"Picture number {n}" for n in numbers]})


def vectors_of(tasks):
    return np.array([vector_of(text) for text in tasks["text"]])


def truth_of(tasks):
    return tasks.select("task", label=pl.Series([label_of(text) for text in tasks["text"]]))


def new_job(tasks, **settings):
    return cc.Job(tasks, **{"classes": [0, 1], "sources": [EXPERTS], "target_error": 0.1, "seed": 0, **settings})


def finish(job, tasks):
    while (order := job.ask()) is not None:
        job.tell(order.join(truth_of(tasks), on="task"))
    return job.result()


def experts(task):
    return label_of(task["text"])


class Embeddings(Loopback):
    """It has OpenAI's limits, unless they are changed. `mishap(number, texts)` may return an `error`, or `CUT`, which
    is billed. `dressed` may change the usual reply.
    """

    def __init__(self):
        super().__init__()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.mishap, self.dressed = lambda number, texts: None, lambda reply: reply
        self.most_texts, self.most_tokens, self.most_in_all = 2_048, 8_192, 300_000
        self.tokens_in = lambda text: len(text.split())
        self.requests, self.billed, self.bill = [], Counter(), 0.0

    def keys(self, **more):
        return {"model": MODEL, "base_url": self.url, "api_key_env": "LLM_KEY", "input_price": PRICE, **more}

    def reply(self, method, path, headers, content):
        if (key := headers.get("Authorization", "").removeprefix("Bearer ")) != KEY:
            return error(401, f"Incorrect API key provided: {key}.", "invalid_api_key")
        body = json.loads(content)
        texts, tokens = body["input"], list(map(self.tokens_in, body["input"]))
        with self.lock:
            self.requests.append(body)
            number = len(self.requests)
        if path != "/v1/embeddings" or body["model"] != MODEL:
            return error(404, f"The model `{body['model']}` does not exist.", "model_not_found")
        if len(texts) > self.most_texts or not all(texts):
            return error(400, "'$.input' is invalid.")
        if max(tokens) > self.most_tokens:
            return error(400, f"This model's maximum context length is {self.most_tokens} tokens.")
        if sum(tokens) > self.most_in_all:
            return error(400, f"Requested {sum(tokens)} tokens, max {self.most_in_all} tokens per request")
        if isinstance(mishap := self.mishap(number, texts), tuple):
            return mishap
        with self.lock:
            self.billed.update(texts)
            self.bill += sum(tokens) * PRICE / 1e6
        data = [{"index": place, "embedding": vector_of(text).tolist()} for place, text in enumerate(texts)]
        usage = {"prompt_tokens": sum(tokens), "total_tokens": sum(tokens)}
        return CUT if mishap is CUT else (200, self.dressed({"data": data, "usage": usage}), {})
