"""Stop rules for the tests of the proof."""

from crowdcost.proof.stop_rule import Stage, StopRule


def rule_for(allowed, stop_at, risk):
    """The cheapest of one stage."""
    return StopRule.cheapest(allowed, [stop_at], [1], risk)


def one_stage(allowed, rate, stop_at, risk):
    return StopRule(allowed, (Stage(rate, stop_at),), risk)


def rate_of(rule):
    (stage,) = rule.stages
    return stage.rate


def one_error_later(rule):
    """A broken rule."""
    return one_stage(rule.allowed, rate_of(rule), rule.stop_at + 1, rule.risk)
