"""`labels.csv` is current or it is gone, and nothing that the user wrote in it is lost."""

from collections.abc import Collection
from itertools import chain, count
from pathlib import Path

from crowdcost.connectors.files import file_digest

LABELS, _KEPT = "labels.csv", "labels-kept"


def clear(folder: Path, written: Collection[str]) -> None:
    """Delete it if its digest is among those `written` by the job. Otherwise keep it under another name."""
    if not (path := folder / LABELS).is_file():
        return
    if file_digest(path) in written:
        path.unlink(missing_ok=True)
        return
    path.rename(unused_path(folder / f"{_KEPT}.csv"))


def unused_path(path: Path) -> Path:
    """This one, or the first that a number in its name leaves free."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(one for one in chain([path], numbered) if not one.exists())


def kept_files(folder: Path) -> list[str]:
    return sorted(path.name for path in folder.glob(f"{_KEPT}*.csv"))
