"""Each result in sentences and tables. A command's module has its name, and `targets.py` words targets for them all.

- A plan: `plan_screen.py` lays out `plan.py`'s sentences, `plan_figures.py`'s tables and `plan_steps.py`'s commands.
  What a page's reader can change is worded as data, in `plan_phrases.py`, filled from `plan_variables.py`.
- A job: `job.py` has its status, `proof.py` what it has proven, and `new_job.py` what `init` says.
"""
