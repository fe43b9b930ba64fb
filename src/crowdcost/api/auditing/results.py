"""What `audit` returns: a sample to label, or what its answers show."""

from dataclasses import dataclass

import polars as pl

from crowdcost.api.auditing.classes import class_table
from crowdcost.api.result import Result
from crowdcost.core.phrases import as_given, counted, estimate
from crowdcost.report.text import targets as targets_text
from crowdcost.report.view import Block, Bullets, Table, View
from crowdcost.specification.target import Assessment

_ROWS_SHOWN = 5


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AuditSample(Result):
    """Tasks for experts to label.

    Attributes:
        tasks: task and an empty label, in random order, with the other columns of `tasks_file`.
        max_errors: With `target_error`, the most errors that still show it met; None if even none would not,
            and with costs, a recall or a precision.
    """

    tasks: pl.DataFrame
    max_errors: int | None
    notes: tuple[str, ...]
    _headline: tuple[str, ...]

    def _view(self) -> View:
        if not len(self.tasks):
            return View(self._headline, [])
        blocks: list[Block] = [Table(["task"], [[str(task)] for task in self.tasks["task"].head(_ROWS_SHOWN)])]
        if (hidden := len(self.tasks) - _ROWS_SHOWN) > 0:
            blocks.append(f"And {counted(hidden, 'more task')}. The whole sheet is in .tasks, or in the -o file.")
        return View(self._headline, [*blocks, Bullets("Notes", self.notes)])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Audit(Result):
    """The delivered error, measured on a sample.

    Attributes:
        error: `wrong` out of `size`, with the exact interval `low` to `high` for all the job's `tasks`.
            With costs it is the mean cost per task. A sample that favours some classes is weighed accordingly.
            With `expert_error`, the experts' own mistakes are taken out of it, but not out of `wrong`.
        verdict: "met", "missed" or "undecided", of all the targets together; None without any.
        targets: With costs, a recall or a precision: the `value`, `low`, `high` and `verdict` of each `measure`.
        by_class: For each `label`: the `tasks` that have it, how many were `audited`, and its `precision` and `recall`,
            each with `_low` and `_high`, or null if the sample shows none.
        top_up: If the verdict is "undecided", a sheet of further tasks that may settle it. Otherwise it has no rows.
        warnings: Signs that the answers are no random sample, or that `expert_error` is too high. With any, the
            verdict is "undecided" and there is no top-up.
    """

    error: float
    low: float
    high: float
    verdict: str | None
    wrong: int
    size: int
    tasks: int
    targets: tuple[Assessment, ...]
    by_class: pl.DataFrame
    top_up: pl.DataFrame
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    _overlooked: tuple[str, ...]

    def _view(self) -> View:
        found, target = estimate(self.error, self.low, self.high), as_given(self.settings["target_error"] or 0)
        verdicts = {
            None: f"The job's error is {found}.",
            "met": f"The job met its target of {target}: its error is {found}.",
            "missed": f"The job missed its target of {target}: its error is {found}.",
            "undecided": f"This sample cannot tell whether the job met its target of {target}: its error is {found}.",
        }
        tolerance = self.settings.get("tolerance", 0)
        audited = f"{self.wrong:,} of {counted(self.size, 'audited task')}"
        outcome = "unlike the experts' answer" if self.settings["expert_error"] else targets_text.wrong(tolerance)
        basis = f"{audited} came out {outcome}, in a job of {self.tasks:,}."
        blocks: list[Block] = [class_table(self.by_class), Bullets("Notes", self.notes)]
        if self.targets:
            held = [one for one in self.targets if one.verdict]
            found = targets_text.found([one for one in held if one.verdict == self.verdict] or self.targets)
            goal = "targets" if len(held) > 1 else "target"
            verdicts = {
                None: f"The job has {found}.",
                "met": f"The job met its {goal}: {found}.",
                "missed": f"The job missed {'a' if len(held) > 1 else 'its'} target: {found}.",
                "undecided": f"This sample cannot tell whether the job met its {goal}: {found}.",
            }
            blocks.insert(0, targets_text.table(self.targets, tolerance))
        return View([*self.warnings, verdicts[self.verdict], basis, *self._overlooked, *self._next_step()], blocks)

    def _next_step(self) -> list[str]:
        step = (
            f"To go on at the same risk, have experts label {counted(len(self.top_up), 'more task')}: -o FILE writes "
            "them (.top_up in Python). Then give --answers for each sheet, oldest first. Do not merge the sheets."
        )
        return [step] if len(self.top_up) else []
