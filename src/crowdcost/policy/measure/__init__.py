"""The policy that narrows a job's rates to a margin. `policy.py` is the way in.

1. `panel.py` chooses the sources that save more of the experts' answers than they cost, and for how many tasks.
   `steadiness.py` leaves out one that has changed since the pilot.
2. `guessing.py` makes each task's guess from their labels and its content, with no part for its own answer.
3. `sizing.py` finds how many more answers each group needs, and for which tasks.

No choice here can bias a rate, as long as the chances that it records are the ones that it used.
"""
