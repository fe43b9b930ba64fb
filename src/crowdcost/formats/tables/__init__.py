"""From a file or frame to rows under named columns: one module per kind of file. Start at `opening.py`."""
