"""`crowdcost audit`."""

from dataclasses import replace
from typing import Annotated

from cyclopts import Parameter

from crowdcost.cli.flags import NO_TARGET_FLAGS, Json, OptionalCount, Output, Rate, Seed, TargetFlags
from crowdcost.cli.inputs import AS_FOUND, Reading, load
from crowdcost.cli.output import notice, save, show
from crowdcost.core.phrases import counted


def run(
    *files: str,
    reading: Reading = AS_FOUND,
    output: Output = None,
    answers: list[str] | None = None,
    targets: TargetFlags = NO_TARGET_FLAGS,
    size: OptionalCount = None,
    expected_error: str | None = None,
    tasks_file: str | None = None,
    rates: Annotated[bool, Parameter(show_default=False)] = False,
    group: str | None = None,
    pair: str | None = None,
    expert_error: Rate = 0.0,
    method: str = "auto",
    level: Rate = 0.9,
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Did the finished job meet its target?

    First draw a random sample, and have experts label it. Then pass their answers, for the error and its interval,
    and each class's recall and precision. The targets set the sample and the verdict: give the same ones both times.
    If the sample cannot tell, top it up: -o then writes more tasks, and none that was asked before.
    If experts made some of the final labels, give their answers as --expert each time, and they are not asked again.

    For example:

        crowdcost audit final.csv --target-error 12% -o sample.csv
        crowdcost audit final.csv --target-error 12% --answers sample.csv -o more.csv
        crowdcost audit final.csv --target-error 12% --answers sample.csv --answers more.csv
        crowdcost audit final.csv --target-recall spam=90% -o sample.csv
        crowdcost audit judges.csv --answers people.csv --tasks-file tasks.csv --group system

    Args:
        files: The final labels that `aggregate -o` wrote, or raw labels such as a pilot.
        output: Write the sample, or with --answers its top-up, to this .csv, .tsv, .xlsx, .parquet or .jsonl file.
        answers: The sample, with the experts' labels filled in. Repeat it for each top-up, oldest first.
        size: Draw this many tasks instead.
        expected_error: The error that you expect, by default two thirds of the target. Nearer to it takes more tasks.
        tasks_file: A table of the tasks, whose other columns go into the sample for the experts to read.
        rates: Also measure the share of the tasks that the experts would give each class.
        group: A column of --tasks-file to give rates by, and to compare. The sample leaves it out.
        pair: A column of --tasks-file that names the item that groups share. They are compared on shared items.
        expert_error: The share of random tasks that an expert gets wrong. Too high a figure flatters the job.
        method: How to combine raw labels. The answers play no part in that.
        level: The coverage of the interval.
    """
    from crowdcost.api.audit import AuditSample, run_audit
    from crowdcost.api.audit_inputs import read_inputs
    from crowdcost.formats.output.writing import check_tables
    from crowdcost.specification.per_question import targets_by_question

    inputs = reading.paths(files, *(answers or ()), tasks_file, targets.costs)
    check_tables({"-o": output}, inputs=inputs)
    job, expert = _job(files, reading, group)
    tables = read_inputs(job, reading.options(), answers=answers or (), expert=expert, tasks_file=tasks_file)
    result = run_audit(
        tables.with_rates(rates, group, pair),
        targets_by_question(tables.questions, are_tags=tables.are_tags, **targets.keywords()),
        size=size,
        expected_error=expected_error,
        expert_error=expert_error,
        method=method,
        level=level,
        seed=seed,
    )
    sheet = result.tasks if isinstance(result, AuditSample) else result.top_up
    if output is not None and (len(sheet) or isinstance(result, AuditSample)):
        save(sheet, output, inputs=inputs)
        notice(f"Wrote {counted(len(sheet), 'task')} to {output}.")
    elif output is not None:
        notice(f"There is no top-up to write, so {output} was not written. --json gives the report as data.")
    show(result, as_json=json)
    if output is None and len(sheet) and not json:
        notice(f"To write the {'sample' if isinstance(result, AuditSample) else 'top-up'}, add -o FILE.")


def _job(files: tuple[str, ...], reading: Reading, group: str | None) -> tuple[object, list[str]]:
    """Raw labels, which hold their known answers; or a table of final ones, and the answers that went into it."""
    from crowdcost.formats.audit_tables import rereadable
    from crowdcost.formats.faults import shown
    from crowdcost.formats.tables.opening import read_table
    from crowdcost.formats.task_lists import guessed_worker, has_workers

    if len(files) != 1 or reading.wide or reading.format:
        return load(files, reading), []
    # These flags are about this file alone, and not about the sheets of answers.
    options = replace(reading.options(), sheet=reading.sheet, separator=reading.separator)
    source = rereadable(files[0], options)
    if has_workers(source, options, group):
        labels = load([source], reading)
        if worker := guessed_worker(source, options):
            notice(
                f"Took the column {shown(worker)} for the worker, so these are raw labels, which the audit combines. "
                "If they are final, rename that column."
            )
        return labels, []
    final = source if options == reading.options() else read_table(source, options)
    return final, [*reading.gold, *reading.expert]
