"""Web pages that work offline and run no script. `page.py` fills a template, and `result.py` lays out a result's view.

- A plan's: `plan.py`, with the quoted job (`plan_job.py`) and the command that makes it again (`plan_rerun.py`).
- A job's: `job.py`, with the arithmetic (`job_proof.py`) and the figures that `verify` reads (`job_figures.py`).
"""
