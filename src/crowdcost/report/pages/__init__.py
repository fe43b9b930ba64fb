"""Web pages that work offline. `page.py` fills a template, and `result.py` makes a page with nothing to adjust.

- A plan's: `plan.py`, with its form (`plan_form.py`), the table that its script picks from (`plan_model.py`), and the
  command that makes it again (`plan_rerun.py`).
- A job's: `job.py`, with the arithmetic (`job_proof.py`) and the figures that `verify` reads (`job_figures.py`).
"""
