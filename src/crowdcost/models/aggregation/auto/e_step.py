"""What `auto` believes of each task, and the counts that follow from it."""

import math
from typing import TypeAlias

import numpy as np

from crowdcost.core.kernels import helper, kernel
from crowdcost.core.labels import UNKNOWN, Codes, Floats, Grouped

Arrays: TypeAlias = tuple[Floats, ...]
# Each task's gold and expert answer, and what each label counts for; that is empty if all count in full.
_Sides: TypeAlias = tuple[Codes, Codes, Floats]

# With more classes than this, the fit looks only at those that got a vote on the task.
_MOST_SCANNED = 32
# With fewer labels than this, a free choice of the true class can explain any agreement.
_LEAST_TO_SHOW_DEPENDENCE = 4
# The share of belief that follows the weighted votes grows with dependence, up to a limit.
_HEDGE_PER_DEPENDENCE, _MOST_HEDGE = 4.0, 0.25
_LEAST_WEIGHT = 0.01
# Fitted matrices can explain a common class's slips as a rare class, so some evidence is always at face value.
_MOST_FROM_MATRICES = 0.85


@kernel
def sweep(
    rows: Grouped, sides: _Sides, model: Arrays, dependence: float, is_adaptive: bool, statistics: Arrays, out: Floats
) -> None:
    """Fill `out` with probabilities if it has rows; else add to the statistics, which `Auto` describes."""
    (starts, worker, label), (gold, expert, voices) = rows, sides
    has_copies = len(voices) > 0
    recall, log_chance, log_miss, weight, log_shares = model
    counts, by_worker, by_class, residuals = statistics
    classes, fitting = len(log_shares), len(out) == 0
    own_sheets, sparse = len(log_miss) == 0, fitting and classes > _MOST_SCANNED
    hedge = _HEDGE_PER_DEPENDENCE * dependence if _HEDGE_PER_DEPENDENCE * dependence < _MOST_HEDGE else _MOST_HEDGE
    # Class `candidate[j]` is held at place `j` of the arrays below, and `place` is the way back.
    # Unsigned indices spare numba its test for negative ones.
    candidate, place = np.empty(classes, np.uint32), np.empty(classes, np.uint32)
    evidence, face_value, support, belief = np.empty(classes), np.empty(classes), np.empty(classes), np.empty(classes)
    for k in range(classes):
        candidate[k], place[k] = k, k

    for task in range(len(gold)):
        first, last = starts[task], starts[task + 1]
        overlap = last - first
        is_gold = fitting and gold[task] != UNKNOWN
        known = gold[task] if is_gold else expert[task] if fitting else UNKNOWN
        if is_gold:
            by_class[1, known] += 1
        if fitting and overlap == 0:
            continue

        size = classes
        if sparse:
            size = 0
            for row in range(first, last + (known != UNKNOWN)):
                k = label[row] if row < last else known
                if place[k] >= size or candidate[place[k]] != k:
                    candidate[size], place[k] = k, size
                    size += 1

        for j in range(size):
            evidence[j], face_value[j], support[j] = 0.0, 0.0, 0.0
        all_weight, heard = 1e-300, 0.0
        for row in range(first, last):
            who, given, voice = np.uint32(worker[row]), np.uint32(label[row]), voices[row] if has_copies else 1.0
            heard += voice
            if own_sheets:
                for j in range(size):
                    evidence[j] += voice * log_chance[who, given, j]
            else:
                for j in range(size):
                    evidence[j] += voice * (log_chance[0, given, candidate[j]] + log_miss[who, candidate[j]])
                evidence[place[given]] += voice * (math.log(recall[who, given]) - log_miss[who, given])
            face_value[place[given]] += voice * weight[who]
            vote_weight = voice * (weight[who] if weight[who] > _LEAST_WEIGHT else _LEAST_WEIGHT)
            support[place[given]] += vote_weight
            all_weight += vote_weight

        is_typical = known == UNKNOWN and not is_adaptive
        if len(residuals) and (heard > 1.5 if is_gold else is_typical and heard > _LEAST_TO_SHOW_DEPENDENCE - 0.5):
            # Were votes independent given the class, two workers' surprises would have a mean product of zero.
            for j in range(size):
                belief[j] = (0.0 if j == place[known] else -math.inf) if is_gold else evidence[j]
                belief[j] += log_shares[candidate[j]]
            _softmax(belief, size)
            for j in range(size):
                if belief[j] > 1e-3:
                    surprises, squares = 0.0, 0.0
                    for row in range(first, last):
                        surprise = (label[row] == candidate[j]) - recall[worker[row], candidate[j]]
                        voice = voices[row] if has_copies else 1.0
                        surprises += voice * surprise
                        squares += voice * surprise * surprise
                    residuals[0] += belief[j] * (surprises * surprises - squares) / (heard - 1)
                    residuals[1] += belief[j] * squares
            residuals[2] += heard

        if known != UNKNOWN:
            for j in range(size):
                belief[j] = candidate[j] == known
        else:
            source_model = 1 / (1 + (heard - 1) * dependence)
            # Dependent votes count as fewer. The fit leaves that out, or the commonest class would swallow the rest.
            tempering, part = 1.0 if fitting else source_model, _MOST_FROM_MATRICES * source_model
            for j in range(size):
                belief[j] = tempering * (part * evidence[j] + (1 - part) * face_value[j]) + log_shares[candidate[j]]
            _softmax(belief, size)
            for j in range(size):
                belief[j] += hedge * (support[j] / all_weight - belief[j]) if overlap else 0.0
            if not fitting:
                for k in range(classes):
                    out[task, k] = belief[k]
                continue
            for j in range(size):
                by_class[0, candidate[j]] += belief[j]
        if heard < 1.5 and not is_gold:
            continue  # A lone voice would only confirm itself: see `em.informative`.

        for j in range(size):
            by_class[2, candidate[j]] += heard * belief[j] * belief[j]
        for row in range(first, last):
            who, given, voice = np.uint32(worker[row]), np.uint32(label[row]), voices[row] if has_copies else 1.0
            right = belief[place[given]]
            by_class[3, given] += voice * right * right
            if own_sheets:
                for j in range(size):
                    counts[who, given, j] += voice * belief[j]
            else:
                by_worker[0, who, given] += voice * right
                for j in range(size):
                    counts[0, given, candidate[j]] += voice * belief[j]
                    by_worker[1, who, candidate[j]] += voice * belief[j]


@helper
def _softmax(scores: Floats, size: int) -> None:
    top, total = -math.inf, 0.0
    for j in range(size):
        top = scores[j] if scores[j] > top else top
    for j in range(size):
        scores[j] = math.exp(scores[j] - top)
        total += scores[j]
    for j in range(size):
        scores[j] *= 1 / total
