"""Redraw the papers' figures, as pictures and CSV."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from crowdcost.api.result import Result
from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.phrases import counted
from crowdcost.core.progress import Progress, between
from crowdcost.formats.output.writing import check_output, whole_file, write_table
from crowdcost.papers.experiments import FIGURES, experiment_for
from crowdcost.report.view import Bullets, View


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Reproduction(Result):
    """`figures` has a row per figure: figure, picture, table (two paths) and finding."""

    figures: pl.DataFrame

    def _view(self) -> View:
        findings = [f"{row['figure']}: {row['finding']}" for row in self.figures.iter_rows(named=True)]
        return View(
            [f"Wrote {counted(len(findings), 'figure')} to {self.settings['output']}, as PNG and CSV."],
            [Bullets("What they show (wang: Wang & Zhou 2016; fang: Fang et al. 2018)", findings)],
        )


def reproduce(
    figures: Sequence[str] = FIGURES,
    *,
    data: str | Path | None = None,
    output: str | Path = "crowdcost-figures",
    repeats: int = 20,
    seed: int = 0,
    progress: Progress | None = None,
) -> Reproduction:
    """Write each figure to the folder `output`. The data comes from the folder `data`, or is downloaded."""
    names = list(dict.fromkeys(checks.choice("A figure", name, FIGURES) for name in figures))
    repeats, seed = checks.count("repeats", repeats, most=1000), checks.count("seed", seed, least=0)
    source = None if data is None else Path(data).expanduser()
    if source is not None and not source.is_dir():
        raise InputError(f"There is no folder {data} to read the data from.")
    # All data is loaded and all paths are checked first, so that a fault costs no waiting.
    experiments = [experiment_for(name, source, repeats, seed) for name in names]
    folder = _made(output)
    paths = [(folder / f"{name}.png", folder / f"{name}.csv") for name in names]
    for path in (path for pair in paths for path in pair):
        check_output(path)

    rows: list[dict[str, str]] = []
    for name, experiment, (picture, table) in zip(names, experiments, paths, strict=True):
        done = len(rows)
        figure = experiment(between(progress or (lambda _: None), done / len(names), (done + 1) / len(names)))
        write_table(figure.table, table)
        with whole_file(picture) as temporary:
            figure.picture.savefig(temporary)
        rows.append({"figure": name, "picture": str(picture), "table": str(table), "finding": figure.finding})
    settings = {"data": None if data is None else str(data), "output": str(output), "repeats": repeats, "seed": seed}
    return Reproduction(settings=settings, figures=pl.DataFrame(rows))


def _made(output: str | Path) -> Path:
    folder = Path(output).expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {output}: {error.strerror}.") from None
    return folder
