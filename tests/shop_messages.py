"""Simulated messages to a shop, which a person can read and label. Running this writes the examples' files."""

from pathlib import Path

import numpy as np
import polars as pl

# A sentence takes one of each list's phrases. The topics share their subjects, and many of their words.
SENTENCES = {
    "billing": [
        ["I was charged", "You billed me", "My card was debited", "I had to pay", "The invoice has me down"],
        [
            "twice",
            "too much",
            "the old price",
            "an extra fee",
            "tax again",
            "in the wrong currency",
            "for two",
            "in full",
        ],
        [
            "for the {item}.",
            "for my {item}, despite my coupon.",
            "although I sent the {item} back.",
            "for the {item}. Why?",
        ],
    ],
    "delivery": [
        ["My {item}", "The {item} that I ordered", "The parcel with my {item}", "The {item} from last week"],
        [
            *["has not arrived", "is stuck at the depot", "went to the wrong address", "was left in the rain"],
            *["is still on its way", "got lost", "is held by customs", "was sent back", "never came", "is late again"],
        ],
        ["", "and tracking shows nothing", "although I paid for it", "and nobody told me", "says the courier"],
    ],
    "product": [
        ["My {item}", "The {item} that I ordered", "The new {item}", "The {item} from last week"],
        [
            *["has stopped working", "is the wrong size", "came with a part missing", "smells odd", "is too small"],
            *[
                "fell apart",
                "has a crack",
                "looks nothing like the photo",
                "arrived scratched",
                "is not what I paid for",
            ],
        ],
        ["", "and I hardly used it", "although it was not cheap", "and the manual is no help", "as my photos show"],
    ],
}
ITEMS = [
    "lamp",
    "kettle",
    "jacket",
    "backpack",
    "chair",
    "blender",
    "watch",
    "tent",
    "radio",
    "printer",
    "mirror",
    "heater",
    "scarf",
    "camera",
    "toaster",
]
OPENINGS = ["", "", "Hello.", "Hi there!", "Good morning.", "This is my second message.", "Sorry to bother you."]
CLOSINGS = ["", "", "Please help.", "Thanks!", "What can I do?", "Can you look into it?", "I am not happy."]
ASIDES = ["By the way:", "Less urgent:", "And last year:"]
HAS_ASIDE = 0.15  # Such a message also touches another topic, which makes it hard for a learner.


def messages(size, seed=0):
    rng, topics = np.random.default_rng(seed), list(SENTENCES)

    def sentence(topic):
        phrases = " ".join(filter(None, (rng.choice(own) for own in SENTENCES[topic]))).format(item=rng.choice(ITEMS))
        return phrases if phrases[-1] in ".?" else f"{phrases}."

    def text(topic):
        aside = [rng.choice(ASIDES), sentence(rng.choice(topics))] if rng.random() < HAS_ASIDE else []
        return " ".join(filter(None, [rng.choice(OPENINGS), sentence(topic), *aside, rng.choice(CLOSINGS)]))

    label = rng.choice(topics, size, p=[0.5, 0.3, 0.2])
    return pl.DataFrame({"task": range(1, size + 1), "text": [text(topic) for topic in label], "label": label})


if __name__ == "__main__":
    examples, table = Path(__file__).parents[1] / "examples", messages(3_000)
    table["task", "text"].write_csv(examples / "messages.csv")
    table["task", "label"].write_csv(examples / "messages-truth.csv")
