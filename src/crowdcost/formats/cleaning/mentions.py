"""Where a text names a class, and what stands on either side of the name."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from typing import NamedTuple

from crowdcost.formats.cleaning.reply_words import GRAMMAR

# Bounds on the work per word. A longer name is still found where it is the whole reply.
MOST_WORDS_IN_NAME = 8
_CONTEXT = 30

# Chinese and Japanese have no spaces, so there each character counts as a word. A date or a range is one word.
_WORD = re.compile(r"[\u3040-\u9fff]|\d+(?:[-/:\u2013]\d+)+|[^\W_\u3040-\u9fff]+(?:['.][^\W_]+)*[+#]*")
_MARKUP = re.compile(r"[*_\"'`$\[\]{}]|\\boxed")
# In `Option B`, the first word is part of the name.
_TITLE = re.compile(r"\b(?:option|choice|an?) \(?\Z", re.IGNORECASE)


class Mention(NamedTuple):
    """`before` and `after` are the nearest characters of its line, without emphasis, quotes or apostrophes."""

    key: str
    start: int
    before: str
    after: str


def mentions(text: str, classes: Collection[str]) -> Iterator[Mention]:
    """Each class that a text names anywhere. `classes` holds `class_key`s."""
    text = unicodedata.normalize("NFKC", text)
    spans = [word.span() for word in _WORD.finditer(text)]
    done = 0
    for first, (start, word_end) in enumerate(spans):
        if start < done:
            continue
        for _, end in reversed(spans[first : first + MOST_WORDS_IN_NAME]):
            key = text[start:end].casefold()
            if key in classes and not (end == word_end and GRAMMAR.match(text, start)):
                before = text[max(start - _CONTEXT, 0) : start].rpartition("\n")[2]
                after = text[end : end + _CONTEXT].partition("\n")[0]
                yield Mention(key, start, _TITLE.sub("", _MARKUP.sub("", before)), _MARKUP.sub("", after))
                done = end
                break
