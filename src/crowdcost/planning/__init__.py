"""Advice on what to buy, and on labels that are bought by hand. Nothing here spends money.

- For `plan`, start at `planner.py`. `terms.py` has its options. `pilots.py` fits the pilot, `purchases.py` forecasts
  each policy through `forecasting/`, `options.py` prices those, and `advice.py` chooses. `quoting.py` quotes a job,
  and `nearby_quotes.py` the same job at other targets, for the page.
- Beside the choice: `textbook.py` has the papers' formulas, `gold_need.py` what more gold would settle, and
  `class_errors.py` the error by class. `balance.py` and `expert_shares.py` serve several targets and questions.
- `forecast` is `overlaps.py`, and `backtest` is `backtest.py`, which replays purchases on `trials.py`
  and the quoted job on `job_trials.py`.
- `next` is `next_batch.py`, with `stopping.py`. `workers` is `workers.py`, with `source_gains.py`.
- `train` is `training/`, and `bounds` is `bounds.py`.
"""
