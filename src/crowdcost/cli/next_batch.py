"""`crowdcost next`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from crowdcost.cli.flags import (
    NO_TARGET_FLAGS,
    Count,
    Currency,
    Fee,
    Json,
    OptionalAmount,
    OptionalCount,
    OptionalRate,
    OptionalUnitPrice,
    Output,
    Prices,
    Rate,
    Seed,
    TargetFlags,
)
from crowdcost.cli.inputs import AS_FOUND, Reading, load
from crowdcost.cli.output import make_way, notice, save, show
from crowdcost.core.errors import InputError
from crowdcost.core.phrases import counted

if TYPE_CHECKING:
    import polars as pl

    from crowdcost.api.next_batch import Batch
    from crowdcost.core.labels import Labels


def run(
    *files: str,
    reading: Reading = AS_FOUND,
    output: Output = None,
    label_studio: str | None = None,
    size: OptionalCount = None,
    exclude: Annotated[tuple[str, ...], Parameter(show_default=False)] = (),
    tasks_file: str | None = None,
    expert_share: str | None = None,
    targets: TargetFlags = NO_TARGET_FLAGS,
    budget: OptionalAmount = None,
    price: OptionalUnitPrice = None,
    prices: Prices = None,
    source: str | None = None,
    share: OptionalRate = None,
    turn: Count = 1,
    fee: Fee = 0.0,
    currency: Currency = "$",
    max_overlap: OptionalCount = None,
    method: str = "auto",
    level: Rate = 0.9,
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Which tasks get another label, or an expert?

    Keeps no state: export all the labels so far, run this, upload the list, and repeat until it says to stop.
    With --gold and a target, it stops once held-out gold shows the target met.

    For example:

        crowdcost next labels.csv --size 500 --budget 6000 --price 0.05 -o round.csv
        crowdcost next labels.csv --gold gold.csv --prices prices.csv -o round.csv
        crowdcost next labels.csv --expert-share 20% -o for-experts.csv

    Args:
        files: All the labels so far.
        output: Write the list to this .csv, .tsv, .xlsx, .parquet or .jsonl file, or to .json for Label Studio.
        label_studio: The address of the Label Studio project that the labels came from. Each listed task is opened
            there for one person who is new to it. The token goes in LABEL_STUDIO_API_KEY.
        size: The most tasks to list. By default a quarter of the job, or all with under two labels if those are more.
        exclude: A file of tasks not to list, such as the pilot or a batch that is still out, or one task's id.
            Repeat for several.
        tasks_file: All the job's tasks. Adds those with no label yet, and its other columns go into the output.
        expert_share: List this share of the tasks outside --exclude for experts: the least confident, less those
            already answered. With questions it can be each one's own, as in q1=5%,q2=20%.
        budget: Stop at this spend on crowd labels over the whole job, those already bought included.
        price: The price of one crowd label.
        source: With prices: ask only this source, as a step of a plan does.
        share: The share of the tasks outside --exclude that --source is to answer: those in most doubt. Default: all.
        turn: For a --source that is a pool: 2 for its second label on a task, and so on.
        max_overlap: List no task that already has this many labels.
        method: The method that will give the final labels.
        level: The coverage of the interval for the error.
    """
    from crowdcost.api.next_batch import next_batch
    from crowdcost.connectors.label_studio.reopening import Reopening
    from crowdcost.formats.output.sheets import write_label_studio
    from crowdcost.formats.output.writing import check_output
    from crowdcost.formats.task_lists import read_tasks, with_tasks

    inputs = reading.paths(files, *exclude, tasks_file, prices, targets.costs)
    for_label_studio = output is not None and Path(output).suffix.lower() == ".json"
    project = None if label_studio is None else Reopening.at(label_studio)
    if project and (expert_share is not None or for_label_studio):
        raise InputError("--label-studio reopens tasks for the crowd. Leave out --expert-share, and -o with .json.")
    if output is not None:
        check_output(output, inputs=inputs, table=not for_label_studio)
    labels, listed = load(files, reading), None
    if tasks_file is not None:
        listed, before = read_tasks(tasks_file, reading.options()), labels._votes.tasks
        labels = with_tasks(labels, listed)
        notice(f"Read {counted(len(listed), 'task')} from {tasks_file}; {labels._votes.tasks - before:,} are new.")
    batch = next_batch(
        labels,
        exclude=_excluded(exclude, files, labels._ids.tasks, reading),
        size=size,
        expert_share=expert_share,
        budget=budget,
        price=price,
        prices=prices,
        source=source,
        share=share,
        turn=turn,
        fee=fee,
        currency=currency,
        max_overlap=max_overlap,
        method=method,
        level=level,
        seed=seed,
        **targets.keywords(),
    )
    if (project or for_label_studio) and "source" in batch.tasks and batch.tasks["source"].n_unique() > 1:
        raise InputError("A list for Label Studio cannot say whom to ask. Choose one --source, or write a table.")
    if output is not None:
        if not for_label_studio:
            save(_sheet(batch, output, labels, listed), output, inputs=inputs)
        else:
            make_way(output, ["data"])  # An export has annotations too.
            if blank := write_label_studio(labels, batch.tasks["task"], output, inputs=inputs):
                tasks = counted(blank, "task")
                notice(f"Workers would have nothing to look at in {tasks}. Add the data with --tasks-file.")
        notice(f"Wrote {counted(len(batch.tasks), 'task')} to {output}.")
    if for_label_studio and expert_share is None and (seen := int((batch.tasks["overlap"] > 0).sum())):
        notice(
            f"Warning: Label Studio offers an imported task to anyone, and a worker's second label on a task adds "
            f"nothing. That concerns {counted(seen, 'task')} here. Give the file only to new people, or use "
            "--label-studio PROJECT_URL in its place, which keeps the earlier ones out."
        )
    for line in project.order(labels, batch.tasks) if project and len(batch.tasks) else ():
        notice(line)
    show(batch, as_json=json)


def _excluded(words: tuple[str, ...], files: tuple[str, ...], tasks: "pl.Series", reading: Reading) -> list[object]:
    """Each word is a task's id or else a file, so that a mistyped file name is an error."""
    import polars as pl

    from crowdcost.core.labels import UNKNOWN
    from crowdcost.formats.cleaning.matching import find_ids
    from crowdcost.formats.task_lists import read_tasks

    ids: list[object] = []
    for word, code in zip(words, find_ids(pl.Series(words, dtype=pl.String), tasks), strict=True):
        if code != UNKNOWN:
            ids.append(word)
        elif word in files:  # It holds labels, perhaps as a platform's export.
            ids += replace(reading, gold=(), expert=()).labels_in([word])._ids.tasks.cast(pl.String).to_list()
        else:
            ids += read_tasks(word, reading.options())["task"].cast(pl.String).to_list()
    return ids


def _sheet(batch: "Batch", output: str, labels: "Labels", listed: "pl.DataFrame | None") -> "pl.DataFrame":
    import polars as pl

    from crowdcost.formats.output.sheets import SOURCE_KEY, answer_sheet, with_data
    from crowdcost.specification.questionnaire import Questionnaire

    sheet = batch.tasks
    if batch.settings["expert_share"] is not None:
        sheet = answer_sheet(sheet["task"], labels._answer_columns)
    elif Path(output).suffix.lower() in (".csv", ".tsv", ".xlsx"):  # A cell cannot hold a list.
        sheet = sheet.with_columns(pl.col("workers").cast(pl.List(pl.String)).list.join("|"))
    asked = Questionnaire({name: own.classes for name, own in labels._by_question.items()}, labels._are_tags)
    # A task's own `source`, such as a text to translate, keeps its name.
    sheet = with_data(sheet.rename({"source": SOURCE_KEY}, strict=False), listed, asked.holds_classes)
    return sheet if "source" in sheet else sheet.rename({SOURCE_KEY: "source"}, strict=False)
