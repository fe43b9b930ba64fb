"""What to buy next.

- `orders.py` has what a policy sees and returns, and `loop.py` runs any policy on any of the `markets/`.
- `certify/` is a job's policy. `history.py` adds a job's rounds to the state, and `defaults.py` has its usual settings.
- `measure/` is the policy for a margin on the rates.
- `strategies/` are the simple policies that a plan compares. `urgency.py` ranks tasks for the adaptive one.
- A cascade of priced sources steers by `priced.py` and `source_model.py`.
- `source_choice.py` is the search among sources, for jobs and cascades alike.
"""
