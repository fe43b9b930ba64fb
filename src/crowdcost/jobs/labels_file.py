"""`labels.csv` is current or it is gone, and nothing that the user wrote in it is lost. So is `changes.csv`."""

from collections.abc import Collection, Iterable
from pathlib import Path

from crowdcost.connectors.files import file_digest
from crowdcost.formats.output.replacing import KEPT, kept_path

LABELS, CHANGES = "labels.csv", "changes.csv"


def delivered_files(*, cleans: bool) -> list[str]:
    return [LABELS, CHANGES] if cleans else [LABELS]


def clear(folder: Path, written: Collection[str], names: Iterable[str]) -> None:
    """Delete each if its digest is among those `written` by the job. Otherwise keep it under another name."""
    for path in filter(Path.is_file, (folder / name for name in names)):
        if file_digest(path) in written:
            path.unlink(missing_ok=True)
        else:
            path.rename(kept_path(path))


def kept_files(folder: Path) -> list[str]:
    return sorted(path.name for path in folder.glob(f"labels{KEPT}*.csv"))
