"""The public functions and their results. Each checks its arguments, calls the layers below, and builds a result.

A function's module has its name. They share `result.py`, the base of every result; `questions.py`, to work on each
question; and the checks in `targets.py`, `pricing.py`, `pilot.py` and `terms.py`. `job.py` has `Job`,
and `job_start.py` what that starts from.
"""
