"""How long the labelling page makes its user wait, through a whole job in Chromium.

    python benchmarks/labelling.py 20000 --classes 77 [--target-error 5%] [--model] [--cold]
    python benchmarks/labelling.py FOLDER

A number stands for so many simulated texts, and a FOLDER is a set as in learning.py. A script in the page gives each
true label by keyboard, and times it from the key until the next task is painted. With --model, a simulated one on
this machine answers at once, and is wrong on a random 8%. Waits for its calls are then counted apart. --cold starts
with no compiled kernels, and takes 2 s for each answer of the first round, as a quick person would.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import zlib
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import numpy as np
import polars as pl
from learning import read_or_simulated
from playwright.sync_api import sync_playwright

# It returns the milliseconds of each wait, by what was waited for.
MODEL_ERROR = 0.08
USER = """async ({labels, firstPause}) => {
  const screen = document.getElementById("screen"), waits = {task: [], round: [], calls: []};
  const kind = () => screen.dataset.key.split("-")[0];
  const pause = (time) => new Promise((done) => setTimeout(done, time));
  const changed = () => new Promise((done) => new MutationObserver((_, own) => (own.disconnect(), done()))
    .observe(screen, {attributeFilter: ["data-key"]}));
  const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const press = (key, ctrlKey) =>
    document.activeElement.dispatchEvent(new KeyboardEvent("keydown", {key, ctrlKey, bubbles: true, cancelable: true}));
  while (kind() !== "end") {
    let key = "Enter", awaited = "task";
    if (kind() === "task") {
      const name = labels[screen.dataset.key.split("-")[1]], box = screen.querySelector("[type=search]");
      if (box) box.value = name, box.dispatchEvent(new Event("input", {bubbles: true}));
      else key = screen.querySelector(`.choices [value="${name}"]`).dataset.key;
      await (waits.round.length ? painted() : pause(firstPause));
    }
    const start = performance.now(), next = changed();
    press(key, kind() === "review");
    await next;
    while (["working", "waiting"].includes(kind())) {
      awaited = kind() === "waiting" || awaited === "calls" ? "calls" : "round";
      await changed();
    }
    await painted();
    waits[awaited].push(performance.now() - start);
    if (awaited !== "task") await pause(450);
  }
  return waits;
}"""


def model_server(label_of: dict[str, str]) -> ThreadingHTTPServer:
    classes = sorted(set(label_of.values()))

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm, wbufsize = "HTTP/1.1", True, -1

        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            text = re.sub(r"</?text>", "", body["messages"][-1]["content"]).strip()
            luck = zlib.crc32(text.encode())
            label = classes[luck % len(classes)] if luck % 1_000 < 1_000 * MODEL_ERROR else label_of[text]
            choice = {"message": {"content": json.dumps({"label": label})}, "finish_reason": "stop"}
            reply = json.dumps({"choices": [choice], "usage": {"prompt_tokens": 99, "completion_tokens": 9}}).encode()
            self.send_response_only(200)
            self.send_header("Content-Length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    Thread(target=server.serve_forever, daemon=True).start()
    return server


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("set")
    parser.add_argument("--classes", type=int, default=4, help="of simulated texts")
    parser.add_argument("--target-error", default="5%")
    parser.add_argument("--model", action="store_true")
    parser.add_argument("--cold", action="store_true")
    args = parser.parse_args()
    market = read_or_simulated(args.set, args.classes)
    data = market.tasks().with_columns(label=market.truth)
    # The ledger numbers tasks in the order of their ids as text.
    data = data.with_columns(pl.col("task").cast(pl.String), label=pl.format("class {}", "label")).sort("task")
    flags = ["--classes", ",".join(data["label"].unique().sort()), "--target-error", args.target_error, "--seed", "0"]
    if args.model:
        server = model_server({text.strip(): label for text, label in data["text", "label"].rows()})
        flags += ["--model", f"http://127.0.0.1:{server.server_port}/v1:simulated"]

    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        data["task", "text"].write_csv(Path(folder, "texts.csv"))
        page = (
            stack.enter_context(sync_playwright()).chromium.launch(executable_path=shutil.which("chromium")).new_page()
        )
        caches = {"NUMBA_CACHE_DIR": f"{folder}/kernels"} if args.cold else {}
        start = time.perf_counter()
        command = subprocess.Popen(
            [sys.executable, "-m", "crowdcost", "label", "texts.csv", *flags],
            cwd=folder,
            env=os.environ | caches,
            stdout=subprocess.PIPE,
            text=True,
        )
        stack.callback(command.kill)
        page.goto(command.stdout.readline().split()[-1])
        page.wait_for_selector("#task", timeout=60_000)
        first_task = time.perf_counter() - start
        page.wait_for_timeout(450)
        waits = page.evaluate(USER, {"labels": data["label"].to_list(), "firstPause": 2_000 * args.cold})

    print(f"first task: {first_task:.1f} s")
    for name, own in waits.items():
        if own:
            median, high, most = np.quantile(own, [0.5, 0.99, 1])
            print(f"{len(own):,} waits for {name}: median {median:.0f} ms, 99% {high:.0f} ms, longest {most:.0f} ms")


if __name__ == "__main__":
    main()
