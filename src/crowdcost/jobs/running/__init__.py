"""Buy through connectors, in place of the user's own `ask` and `tell`.

- `run`: the loop that collects answers, orders the next round, and sends it.
- `approvals`: asks the user before money is committed.
- `account`: what a connector can do to the job. `calls` records those that are paid as they are made.
- `waiting`: repeats the run while people are at work.
"""
