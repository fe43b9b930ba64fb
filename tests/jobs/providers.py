"""Simulated servers with the quirks that each provider documents, or that its users report."""

import json
import re
import zlib
from urllib.parse import parse_qs, urlsplit

from jobs.provider import INPUT_PRICE, OUTPUT_PRICE, Provider, completion, error, room_in


class Thinker(Provider):
    """Thinks for 150 to 3,000 tokens before it answers, and about one task in twenty for 9,000."""

    def thought(self, task):
        luck = zlib.crc32(task.encode())
        return 9_000 if luck % 20 == 0 else 150 + luck % 2_850

    def dressed(self, reply, task, body):
        read, needed = reply["usage"]["prompt_tokens"], self.thought(task) + self.written
        if needed > room_in(body):
            return self.cut_off(read, room_in(body))
        reply["usage"] = completion("", usage=(read, needed))["usage"]
        return reply

    def cut_off(self, read, room):
        return completion("", reason="length", usage=(read, room))


class OpenAI(Thinker):
    """A reasoning model. Its queue takes batches of up to `queue` tokens."""

    queue = 10**9

    def refusal(self, task, body):
        if "max_tokens" in body:
            message = "Unsupported parameter: 'max_tokens' is not supported with this model."
            return error(400, f"{message} Use 'max_completion_tokens' instead.", "unsupported_parameter")
        if "temperature" in body:
            return error(400, "Unsupported value: 'temperature' does not support 0 with this model.")
        if "logprobs" in body:
            return error(403, "You are not allowed to request logprobs from this model")
        return None

    def answer(self, method, path, content):
        reply = super().answer(method, path, content)
        if (method, path) == ("POST", "/v1/batches") and self.is_too_large(self.batches[-1]["input_file_id"]):
            message = f"Enqueued token limit reached for small-1 in organization org-1. Limit: {self.queue:,} enqueued"
            errors = [{"code": "token_limit_exceeded", "message": f"{message} tokens. Please try again later."}]
            self.batches[-1] = self.batches[-1] | {"status": "failed", "errors": {"data": errors}}
        return reply

    def is_too_large(self, file):
        return sum(len(json.dumps(line["body"]["messages"])) // 4 for line in self.files[file]) > self.queue


class Anthropic(Provider):
    """Passes over log-probabilities without a word, takes no temperature, and is now and then overloaded."""

    def refusal(self, task, body):
        if "temperature" in body:
            return error(400, "`temperature` is deprecated for this model.")
        return error(529, "Overloaded") if len(self.requests) % 17 == 0 else None

    def dressed(self, reply, task, body):
        reply["choices"][0]["logprobs"] = None
        return reply


class Gemini(Thinker):
    """Its errors are lists, and its thoughts show only in the total."""

    def refusal(self, task, body):
        message = 'Invalid JSON payload received. Unknown name "logprobs": Cannot find field.'
        return self.error(400, message) if "logprobs" in body else None

    @staticmethod
    def error(status, message, *details):
        return status, [{"error": {"code": status, "message": message, "details": details}}], {}

    def cut_off(self, read, room):
        reply = super().cut_off(read, room)
        del reply["choices"][0]["message"]["content"]
        return reply

    def dressed(self, reply, task, body):
        reply = super().dressed(reply, task, body)
        reply["usage"]["completion_tokens"] = self.written * (reply["choices"][0]["finish_reason"] == "stop")
        return reply

    def charge(self, usage):
        return super().charge(usage | {"completion_tokens": usage["total_tokens"] - usage["prompt_tokens"]})


class Azure(OpenAI):
    """The dated interface. A deployment that `is_for_batches` takes no live call, and a full queue refuses at once."""

    is_for_batches = False

    def __init__(self, truth):
        super().__init__(truth)
        self.url = f"{self.url.removesuffix('/v1')}/openai/deployments/small-1?api-version=2024-10-21"
        self.processed = set()

    def key_in(self, headers):
        return headers["api-key"]

    def answer(self, method, path, content):
        address = urlsplit(path)
        if parse_qs(address.query).get("api-version") != ["2024-10-21"]:
            return error(404, "Resource not found")
        match method, address.path.split("/")[1:]:
            case "POST", ["openai", "deployments", "small-1", "chat", "completions"] if self.is_for_batches:
                message = "The chatCompletion operation does not work with the specified model, small-1."
                return error(400, message, "OperationNotSupported")
            case "POST", ["openai", "deployments", "small-1", "chat", "completions"]:
                return self.chat(json.loads(content))
            case "POST", ["openai", "files"]:
                assert re.findall(rb'"url": "(.*?)"', content)[0] == b"/chat/completions"
                return 200, super().answer(method, "/v1/files", content)[1] | {"status": "pending"}, {}
            case "GET", ["openai", "files", name]:
                self.processed.add(name)
                return 200, {"id": name, "status": "processed"}, {}
            case "POST", ["openai", "batches"]:
                return self._create(content)
        return super().answer(method, path.replace("/openai/", "/v1/"), content)

    def _create(self, content):
        body = json.loads(content)
        if body["endpoint"] != "/chat/completions" or body["input_file_id"] not in self.processed:
            return error(400, "Invalid request.")
        if self.is_too_large(body["input_file_id"]):
            message = f"The number of enqueued tokens has surpassed the configured limit of {self.queue // 1000}K"
            return error(400, message, "token_limit_exceeded")
        return super().answer("POST", "/v1/batches", content)


class OpenRouter(Provider):
    """Says what a call cost, which depends on the host that served it. A host's failure comes under a status of 200."""

    def dressed(self, reply, task, body):
        reply["usage"]["cost"] = super().charge(reply["usage"]) * (0.3 + zlib.crc32(task.encode()) % 10 / 10)
        if task.endswith("7") and not self.billed[task]:
            reply["choices"][0] |= {
                "finish_reason": "error",
                "error": {"code": 502, "message": "Provider disconnected"},
            }
        return reply

    def charge(self, usage):
        return usage["cost"]


class DeepSeek(Thinker):
    """Takes no schema, shows its drafts, and has a field of its own for its cache."""

    CACHED_PRICE = 1

    def refusal(self, task, body):
        return error(400, "This response_format type is unavailable now") if "response_format" in body else None

    def dressed(self, reply, task, body):
        reply = super().dressed(reply, task, body)
        draft = {"bad": "good", "good": "bad"}[self.opinion(task)[0]]
        reply["choices"][0]["message"]["reasoning_content"] = json.dumps({"label": draft})
        reply["usage"]["prompt_cache_hit_tokens"] = 20
        return reply

    def charge(self, usage):
        hits, misses = usage["prompt_cache_hit_tokens"], usage["prompt_tokens"] - usage["prompt_cache_hit_tokens"]
        return (hits * self.CACHED_PRICE + misses * INPUT_PRICE + usage["completion_tokens"] * OUTPUT_PRICE) / 1e6


class Ollama(Provider):
    """Cuts a prompt to its `window`, and answers all the same."""

    window = 2_048

    def dressed(self, reply, task, body):
        reply["usage"] = completion("", usage=(min(reply["usage"]["prompt_tokens"], self.window), self.written))[
            "usage"
        ]
        return reply | {"system_fingerprint": "fp_ollama"}
