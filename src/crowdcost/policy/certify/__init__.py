"""The policy that gets a job its certificate. `policy.py` is the way in, and a usual round has four stages.

1. Fit (`fitted_model.py`): what the answers so far say of each task and each source. `evidence.py` lays them out,
   and `drift.py` looks for a source that has become worse.
2. Forecast (`cost_forecast.py`): the sources to ask, the stop rules and the quote. `lookahead.py` imagines each task's
   further labels, `frontier.py` finds where to stop buying them, and `costs.py` chooses the stop rules, and so
   the rate of spot checks. `panel.py` chooses the sources, and `allowances.py` and `error_budget.py` share out the
   errors that the targets allow.
3. Choose (`steering.py`, `proving.py`): which tasks get labels, which go to the experts, and which are done.
4. Accept (`proof/certificate.py`): freeze the labels of those that are done, and toss their coins for spot checks.

`pilot.py` orders what comes before the first fit. `unproven.py` serves a job with no experts or too little money.
"""
