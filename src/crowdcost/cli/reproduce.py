"""`crowdcost reproduce`."""

from typing import Annotated

from cyclopts import Parameter

from crowdcost.cli.flags import Count, Json, Seed
from crowdcost.cli.output import progress_bar, show


def run(
    *figures: str,
    data: str | None = None,
    output: Annotated[str, Parameter(name=["--output", "-o"])] = "crowdcost-figures",
    repeats: Count = 20,
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Redraw the figures of Wang & Zhou 2016 and Fang et al. 2018, as PNG and CSV.

    wang-4, fang-3 and fang-4 need public data (4 MB). Without --data it is downloaded once, checked and cached.
    The download and wang-4 need the extra `crowdcost[train]`.

    For example:

        crowdcost reproduce wang-1 wang-2 wang-3 fang-2 -o figures

    Args:
        figures: Any of wang-1, wang-2, wang-3, wang-4, fang-2, fang-3 and fang-4. The default is all.
        data: A folder with features/mushrooms.txt, features/splice.txt, and labels.csv and truth.csv in each of
            crowds/dog and crowds/temp.
        output: The folder to write to. Figures of the same name are replaced.
        repeats: Random splits to average over.
    """
    from crowdcost.api.reproduce import reproduce
    from crowdcost.papers.experiments import FIGURES

    with progress_bar("Reproducing") as progress:
        result = reproduce(figures or FIGURES, data=data, output=output, repeats=repeats, seed=seed, progress=progress)
    show(result, as_json=json)
