"""The rules that turn what the readers found into one set of labels. Start at `assembly.py`."""
