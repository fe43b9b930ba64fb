"""`crowdcost aggregate`."""

from crowdcost.cli.flags import NO_TARGET_FLAGS, Json, Output, Seed, TargetFlags
from crowdcost.cli.inputs import AS_FOUND, Reading, load
from crowdcost.cli.output import notice, progress_bar, save, show


def run(
    *files: str,
    method: str = "auto",
    output: Output = None,
    probabilities: str | None = None,
    targets: TargetFlags = NO_TARGET_FLAGS,
    seed: Seed = 0,
    json: Json = False,
    reading: Reading = AS_FOUND,
) -> None:
    """Combine each task's labels into one final label, with a confidence.

    For example:

        crowdcost aggregate labels.csv --gold gold.csv -o final.csv
        crowdcost aggregate labels.csv --gold gold.csv --costs costs.csv -o final.csv

    Args:
        files: The labels: files, or a job's folder. Given gold, auto also uses a confidence column, on any scale.
        method: How to combine them: auto, majority, weighted, one-coin, dawid-skene, mace or glad.
        output: Write task, label, confidence, tied and overlap here (.csv, .tsv, .xlsx, .parquet or .jsonl).
        probabilities: Write each class's probability for each task here.
    """
    from crowdcost.api.aggregate import aggregate
    from crowdcost.formats.output.writing import check_tables
    from crowdcost.models.aggregation.methods import check_method

    check_method(method)
    inputs = reading.paths(files, targets.costs)
    check_tables({"--output": output, "--probabilities": probabilities}, inputs=inputs)
    labels = load(files, reading)
    with progress_bar("Aggregating") as progress:
        result = aggregate(labels, method=method, seed=seed, progress=progress, **targets.keywords())
    if output is not None:
        save(result.tasks, output, inputs=inputs)
        notice(f"Wrote {output}.")
    if probabilities is not None:
        save(result.probabilities, probabilities, inputs=inputs)
        notice(f"Wrote {probabilities}.")
    show(result, as_json=json)
    if output is None and probabilities is None and not json:
        notice("To save the labels, add -o FILE.")
