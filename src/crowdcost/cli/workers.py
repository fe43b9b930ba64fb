"""`crowdcost workers`."""

from crowdcost.cli.flags import Currency, Json, Output, Prices, Rate
from crowdcost.cli.inputs import AS_FOUND, Reading, load
from crowdcost.cli.output import notice, save, show


def run(
    *files: str,
    reading: Reading = AS_FOUND,
    output: Output = None,
    prices: Prices = None,
    confusion: str | None = None,
    currency: Currency = "$",
    level: Rate = 0.9,
    json: Json = False,
) -> None:
    """Whom should I keep?

    Rates each worker against gold and the other workers, never against their own labels. With prices and gold, also
    shows what each source adds for its price.

    For example:

        crowdcost workers pilot.csv --gold gold.csv -o workers.csv

    Args:
        files: The labels, or a job's folder.
        output: Write every worker's row to this .csv, .tsv, .xlsx, .parquet or .jsonl file.
        confusion: Write every worker's confusion matrix to this file, and show their commonest mistake.
        level: The coverage of the intervals.
    """
    from crowdcost.api.workers import workers
    from crowdcost.formats.output.writing import check_tables

    inputs = reading.paths(files, prices)
    check_tables({"-o": output, "--confusion": confusion}, inputs=inputs)
    result = workers(
        load(files, reading), prices=prices, confusion=confusion is not None, level=level, currency=currency
    )
    for path, frame in ((output, result.table), (confusion, result.confusion)):
        if path is not None and frame is not None:
            save(frame, path, inputs=inputs)
            notice(f"Wrote {path}.")
    show(result, as_json=json)
