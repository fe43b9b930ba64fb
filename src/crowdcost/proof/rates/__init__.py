"""The share of tasks that the experts would give each class, from a sample. `docs/rates.md` has the method.

- `design.py`: the chance that each task had of going to the experts, and the guess at its class.
- `estimator.py`: the guesses' mean, corrected by their errors on the sample.
- `score_interval.py`: how far that may be off, also where the sample shows few errors or none.
- `drawing.py`: the designs of spot checks, of a job's own sample, and of one that a user brings.
- `grouping.py` finds the columns of groups and items, and `groups.py` has them by task.
- `tables.py`: every group's rates and mean grades, and the differences between groups.
- `findings.py`: those tables as a result has them.
"""
