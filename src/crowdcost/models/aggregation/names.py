"""What sentences and tables call the methods. Flags and JSON have the keys."""

_NAMES = {
    "auto": "automatic weighting",
    "majority": "majority vote",
    "weighted": "weighted vote",
    "one-coin": "the one-coin model",
    "dawid-skene": "the Dawid-Skene model",
    "mace": "the MACE model",
    "glad": "the GLAD model",
}


def method_words(method: str) -> str:
    """A user's own method goes by the name of its class."""
    return _NAMES.get(method, method)
