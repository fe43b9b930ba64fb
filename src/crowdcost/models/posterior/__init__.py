"""What the experts would answer for a task, given all that is known of it.

`signals.py` turns each kind of evidence into features. `logit.py` weighs those, by the known answers that
`examples.py` picks. `posterior.py` puts the three together, and `joint.py` does so for several questions.
"""
