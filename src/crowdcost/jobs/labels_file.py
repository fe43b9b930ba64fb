"""`labels.csv` is current or it is gone, and nothing that the user wrote in it is lost. So is `changes.csv`."""

from collections.abc import Collection, Iterable
from itertools import chain, count
from pathlib import Path

from crowdcost.connectors.files import file_digest

LABELS, CHANGES, _KEPT = "labels.csv", "changes.csv", "-kept"


def delivered_files(*, cleans: bool) -> list[str]:
    return [LABELS, CHANGES] if cleans else [LABELS]


def clear(folder: Path, written: Collection[str], names: Iterable[str]) -> None:
    """Delete each if its digest is among those `written` by the job. Otherwise keep it under another name."""
    for path in filter(Path.is_file, (folder / name for name in names)):
        if file_digest(path) in written:
            path.unlink(missing_ok=True)
        else:
            path.rename(unused_path(path.with_stem(path.stem + _KEPT)))


def unused_path(path: Path) -> Path:
    """This one, or the first that a number in its name leaves free."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(one for one in chain([path], numbered) if not one.exists())


def kept_files(folder: Path) -> list[str]:
    return sorted(path.name for path in folder.glob(f"labels{_KEPT}*.csv"))
