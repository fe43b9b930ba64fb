"""The error that a policy will leave, with an interval.

- `forecaster.py` runs it on jobs simulated from a `scenario.py`. `readings.py` and `scoring.py` judge the labels, and
  `baseline.py` takes the luck out.
- `cascades.py` runs priced sources on the real gold instead, and `counted.py` counts their errors.
- Both give a `projection.py`, which holds a `curve.py` for each target.
- `measured.py`, `uniformity.py` and `crossover.py` find what is said beside a forecast.
"""
