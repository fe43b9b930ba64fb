"""From a plain table to the labels in it, whether it has a row per label or per task. Start at `detection.py`."""
