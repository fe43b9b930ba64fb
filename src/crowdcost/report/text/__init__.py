"""Each result in sentences and tables. A command's module has its name, and `targets.py` words targets for them all.
`bills.py` writes the amounts that must add up.

- A plan: `plan_screen.py` lays it out. `plan.py` words its quote, `plan_advice.py` what to buy once, `plan_option.py`
  one way to do that, and `plan_cautions.py` its warnings and assumptions. `plan_figures.py` has its tables, and
  `plan_steps.py` its commands, made of `plan_files.py`'s names and `plan_flags.py`'s flags.
- A job: `job.py` has its status, `proof.py` what it has proven, and `new_job.py` what `init` says.
  `following.py` words what it has from an earlier job, `agreement.py` how its sources compare, and `effort.py` what
  is left for unpaid experts. `labelling.py` has the sentences of the labelling page.
- Rates: `rates.py` words them for jobs and audits, and `margin.py` words a job's margin.
"""
