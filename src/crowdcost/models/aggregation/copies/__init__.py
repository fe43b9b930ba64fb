"""Workers who repeat one another's labels, and so share one voice. Start at `search.py`.

- `pairs.py` finds the pairs who hardly ever differ, in a crowd of any size, and `records.py` says how often honest
  workers in their place would.
- `panel.py` adds looser copies, where a few judges see the same tasks and every pair can be compared.
- `groups.py` is the result, and what it does to labels.
"""
