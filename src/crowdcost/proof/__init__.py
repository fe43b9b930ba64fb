"""What spot checks and samples prove of labels. Nothing here trusts a model, so no model can make it false.

- `stop_rule.py`: the rule that spot checks follow. Which is cheapest is for `policy/certify/checking.py` to say: the
  proof holds for any.
- `pooled_rules.py`: the rules for a mean cost, which bound its kinds of error together.
- `certificate.py`: the coins that pick spot checks among frozen labels, and the risk that a job has left.
- `error_kinds.py`: which errors are counted, and how each target follows from the counts.
- `reference.py`: what the experts' answers count for, when some were revised or declined.
- `standing.py`: the bound that all of those give, as a job stands.
- `rates/`: the share of each class, which is measured and not proven.
- `audit/`: the error of labels that no job made.
"""
