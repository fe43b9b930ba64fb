"""Methods that combine a task's labels into one. Start at `methods.py`, which has their table and runs them.

- `em.py` is the one loop that fits them. `auto/`, `majority.py`, `one_coin.py`, `dawid_skene.py`, `mace.py` and
  `glad.py` are the models, and `custom.py` runs a user's own. `names.py` has what sentences call them.
- `copies/` finds the workers who repeat each other, whom `auto` and `crosscheck.py` count as one.
- With gold, `correction.py` fits a posterior on top of a model, or else `calibration.py` mends its confidence. Both
  are tested on answers that `holding_out.py` hides.
- `decisions.py` turns probabilities into labels, and `balancing.py` finds the loss to do that by.
"""
