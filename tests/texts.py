"""Simulated texts that tell their class."""

import numpy as np
import polars as pl

WORDS = {
    "billing": "invoice charged refund payment card price overcharged receipt subscription fee discount tax coupon",
    "delivery": "parcel courier late tracking address shipped missing doorstep delayed package driver customs depot",
    "product": "broken size colour battery screen quality zip stitching faulty scratched manual cable button",
}
FILLER = "hello my the order is was please help I have a problem with again today still and it not thanks about why"


def messages(size, seed=0, stray=0.12):
    """A `task`, its `text` and its true `label`. A share of the telling words `stray` in from any class."""
    rng, classes = np.random.default_rng(seed), list(WORDS)
    label = rng.choice(classes, size, p=[0.5, 0.3, 0.2])

    def text(own):
        topics = [rng.choice(classes) if rng.random() < stray else own for _ in range(rng.integers(1, 5))]
        words = [*(rng.choice(WORDS[topic].split()) for topic in topics), *rng.choice(FILLER.split(), 6)]
        return " ".join(rng.permutation(words))

    return pl.DataFrame({"task": range(1, size + 1), "text": [text(own) for own in label], "label": label})
