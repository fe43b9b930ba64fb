"""What a job's answers have cost."""

import math

import numpy as np

from crowdcost.core.labels import Flags, Floats, Offsets

_SAME_AMOUNT = 1e-9  # Sums of prices that differ by this part differ only by rounding.


def rounded(amount: float) -> float:
    """Without the dust that sums of prices gather, which could seem to pass a budget."""
    return float(f"{amount:.12g}")


class Accounts:
    """By source: the `labels` bought, the money `spent`, and the `surcharge`, which is the part beyond their prices."""

    def __init__(self, sources: int) -> None:
        self.labels, self.spent, self.surcharge = np.zeros(sources, np.int64), np.zeros(sources), np.zeros(sources)

    @property
    def total(self) -> float:
        return rounded(self.spent.sum())

    @property
    def mean_surcharge(self) -> Floats:
        mean: Floats = np.maximum(self.surcharge, 0) / np.maximum(self.labels, 1)
        return mean

    def add(self, source: Offsets, has_label: Flags, cost: Floats, price: Floats, sign: int = 1) -> None:
        """An answer per row. A `sign` of -1 takes them off the bill."""
        for code in np.unique(source):
            own = source == code
            paid, expected = math.fsum(cost[own].tolist()), math.fsum(price[own & has_label].tolist())
            self.labels[code] += sign * int(has_label[own].sum())
            balance = self.spent[code] + sign * paid
            self.spent[code] = 0 if balance < _SAME_AMOUNT * paid else balance
            if not math.isclose(paid, expected, rel_tol=_SAME_AMOUNT):
                self.surcharge[code] += sign * (paid - expected)
