"""Output files, written whole or not at all, and never over an input."""

import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.formats.output.spreadsheets import Dropdown, escape_formulas, write_workbook

PathLike: TypeAlias = str | os.PathLike[str]

_WRITERS: dict[str, Callable[[pl.DataFrame, BinaryIO], object]] = {
    ".csv": lambda frame, file: escape_formulas(frame).write_csv(file),
    ".tsv": lambda frame, file: escape_formulas(frame).write_csv(file, separator="\t"),
    ".xlsx": write_workbook,
    ".parquet": lambda frame, file: frame.write_parquet(file),
    ".jsonl": lambda frame, file: frame.write_ndjson(file),
    ".ndjson": lambda frame, file: frame.write_ndjson(file),
}


def check_output(path: PathLike, *, inputs: Iterable[PathLike] = (), table: bool = False) -> Path:
    """Refuse a path that cannot be written, before any long work. With `table`, its extension must name a format."""
    if table and Path(path).suffix.lower() not in _WRITERS:
        raise InputError(f"Cannot tell what format {path} should have. End its name in {', '.join(_WRITERS)}.")
    try:
        target = Path(path).expanduser().resolve()
        if target.exists() and not target.is_file():
            raise InputError(f"Cannot write {path}: it is {'a folder' if target.is_dir() else 'not a regular file'}.")
        if not target.parent.is_dir():
            raise InputError(f"Cannot write {path}: there is no folder {Path(path).parent}.")
    except (OSError, ValueError, RuntimeError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"Cannot write {path}: {getattr(error, 'strerror', error)}.") from None
    if not os.access(target.parent, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
        raise InputError(f"Cannot write {path}: permission denied.")
    for source in inputs:
        with suppress(OSError, ValueError, RuntimeError):
            if os.path.samestat(target.stat(), os.fstat(0) if source == "-" else Path(source).expanduser().stat()):
                break
    else:
        return target
    raise InputError(f"{path} is an input, and writing to it would lose it. Choose another name for the output.")


def check_tables(paths: Mapping[str, PathLike | None], *, inputs: Sequence[PathLike]) -> None:
    """`check_output` for the table that each flag names, if any."""
    targets = [check_output(path, inputs=inputs, table=True) for path in paths.values() if path is not None]
    if len(set(targets)) < len(targets):
        raise InputError(f"{' and '.join(paths)} name the same file. Give each its own.")


@contextmanager
def whole_file(path: PathLike, *, inputs: Iterable[PathLike] = ()) -> Iterator[Path]:
    """Yield a temporary path with the same extension. It takes the place of `path` only if the block succeeds."""
    target = check_output(path, inputs=inputs)
    temporary = target.with_name(f".crowdcost-{secrets.token_hex(8)}{Path(path).suffix}")
    try:
        temporary.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, temporary)
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(target)
    except OSError as error:
        cause = str(error.strerror or error).rpartition("IO error: ")[2]
        raise OSError(f"Cannot write {path}: {cause}. Nothing was changed.") from error
    finally:
        temporary.unlink(missing_ok=True)


def write_table(frame: pl.DataFrame, path: PathLike, *, menus: Mapping[str, Dropdown] | None = None) -> None:
    """Write CSV, TSV, Excel, Parquet or JSON Lines, by the extension. Only Excel can offer `menus` for columns."""
    check_output(path, table=True)
    writers = _WRITERS | {".xlsx": lambda frame, file: write_workbook(frame, file, menus)}
    with whole_file(path) as temporary, temporary.open("wb") as file:
        try:
            writers[Path(path).suffix.lower()](frame, file)
        except pl.exceptions.ComputeError as error:  # How the Parquet writer reports a full disk.
            raise OSError(str(error)) from error
