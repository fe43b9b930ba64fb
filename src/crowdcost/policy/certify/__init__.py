"""The policy that gets a job its certificate. `policy.py` is the way in, and a usual round has four stages.

1. Fit (`fitted_model.py`): what the answers so far say of each task and each source. `evidence.py` lays them out,
   `content.py` learns from what the tasks say, and `drift.py` looks for a source that has become worse.
2. Forecast (`cost_forecast.py`): the sources to ask, the stop rules and the quote.
   - `allowances.py` and `error_budget.py` share out the errors that the targets allow.
   - `panel.py` chooses the sources, and `lookahead.py` imagines each task's further labels, by `ranking.py`.
   - `frontier.py` finds what labels cost for each number of errors, and `checking.py` what the proof then costs.
   - `aiming.py` takes the point at which the two cost least together.
   - `learning_curve.py` foresees what further answers will teach the learner.
3. Choose (`choosing.py`, by `steering.py`): which tasks get labels, which go to the experts, and which are done.
   While the learner still gains, `teaching.py` buys in batches.
4. Accept (`accepting.py`): freeze the labels of those that are done, and toss their coins for spot checks.

`pilot.py` orders what comes before the first fit, and `rounds.py` shares out the rounds. `unproven.py` serves a job
with no experts or too little money, and `corrections.py` one that has ended short of its targets.
`benchmarks/ablations.py` measures what each heuristic is worth.
"""
