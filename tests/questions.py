"""A simulated crowd that answers three questions about each task. Run it to write the example files."""

from pathlib import Path

import numpy as np
import polars as pl

# The classes, their shares, and the log-odds that a label is right.
QUESTIONS = {
    "language": (["en", "other"], [0.9, 0.1], 5.5),
    "tone": (["kind", "neutral", "rude"], [0.3, 0.5, 0.2], 1.2),
    "stars": ([1, 2, 3, 4, 5], [0.2] * 5, 1.7),
}
TAGS = {"adult": (["", "adult"], [0.85, 0.15], 3.0), "spam": (["", "spam"], [0.7, 0.3], 2.0)}
JUDGES = {"small": (0.002, 0.0), "medium": (0.01, 0.8), "large": (0.05, 1.8)}  # A price, and a gain in the log-odds.
JUDGE_PRICES = {name: price for name, (price, _) in JUDGES.items()}


def simulated(questions=QUESTIONS, tasks=200, overlap=5, workers=40, seed=0):
    """The true answers, and the crowd's. A hard task is hard on every question."""
    rng = np.random.default_rng(seed)
    worker = rng.random((tasks, workers)).argsort(axis=1)[:, :overlap]
    ease = rng.normal(0, 0.7, (tasks, 1)) + rng.normal(0, 0.5, workers)[worker]
    truth = {"task": np.arange(tasks)}
    crowd = {"task": truth["task"].repeat(overlap), "worker": [f"w{number}" for number in worker.ravel()]}
    for name, (classes, shares, odds) in questions.items():
        true = rng.choice(len(classes), (tasks, 1), p=shares)
        is_wrong = rng.logistic(size=worker.shape) > odds + ease + rng.normal(0, 0.7, (tasks, 1))
        given = (true + is_wrong * rng.integers(1, len(classes), worker.shape)) % len(classes)
        truth[name], crowd[name] = (np.array(classes)[one.ravel()] for one in (true, given))
    return pl.DataFrame(truth), pl.DataFrame(crowd)


def judged(questions=QUESTIONS, tasks=200, seed=0):
    """The true answers, and those of priced judges, who tend to fail on the same tasks and in the same way."""
    rng = np.random.default_rng(seed)
    ease = rng.normal(0, 0.7, (tasks, 1)) + [gain for _, gain in JUDGES.values()]
    truth = {"task": np.arange(tasks)}
    answers = {"task": truth["task"].repeat(len(JUDGES)), "worker": list(JUDGES) * tasks}
    for name, (classes, shares, odds) in questions.items():
        true = rng.choice(len(classes), (tasks, 1), p=shares)
        is_wrong = rng.logistic(size=ease.shape) > odds + ease + rng.normal(0, 0.7, (tasks, 1))
        given = (true + is_wrong * rng.integers(1, len(classes), (tasks, 1))) % len(classes)
        truth[name], answers[name] = (np.array(classes)[one.ravel()] for one in (true, given))
    return pl.DataFrame(truth), pl.DataFrame(answers)


def as_tags(frame):
    text = pl.concat_list(*TAGS).list.filter(pl.element() != "").list.join("|").replace("", "none")
    return frame.with_columns(label=text).drop(*TAGS)


if __name__ == "__main__":
    for name, frame in zip(("questions-gold.csv", "questions.csv"), simulated(), strict=True):
        frame.write_csv(Path(__file__).parents[1] / "examples" / name)
