"""The papers' four data sets, from a folder or by a checked download. None is shipped with the project."""

from pathlib import Path

import numpy as np

from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN, Votes
from crowdcost.formats.features.matrices import read_libsvm, require_train_extra
from crowdcost.formats.options import Options
from crowdcost.formats.reading import read_labels
from crowdcost.papers.trees import BUDGET, TEST_SHARE, Examples

HOST = "https://raw.githubusercontent.com"
_DOG = "yuan-li/truth-inference-at-scale/621789b2d57324d3559dc973b2613d2296d73f55/data/SpectralMethodsMeetEM/dog"
_TEMP = "maqqbu/MMSR/c85b4cc2419cd553cb2efea03ad62124f94aba32/original_datasets/all_collected_data"
_LIBSVM = "ambroiseodt/tsim/c80abbd765cdaa57ad2b598583251850ded28e62/data"
_TEMP_EXPORT = "crowds/temp/temp.standardized.tsv"

# Path in a data folder: (path on the host, SHA-256).
DOWNLOADS = {
    "crowds/dog/labels.csv": (f"{_DOG}/label.csv", "c240c0efc442e4936b35f28424d66fb04e687c0f29b254af94c26e15a71aa820"),
    "crowds/dog/truth.csv": (f"{_DOG}/truth.csv", "b299494a7aba3cf5abcd3b0e002f6e899f3e1f1d864a26703325db355555cb76"),
    _TEMP_EXPORT: (
        f"{_TEMP}/temp.standardized.tsv",
        "7f74de9f36a0d3dfdc1f51e6433526abfc788c616d0c2d04a96206780ac74860",
    ),
    "features/mushrooms.txt": (
        f"{_LIBSVM}/mushrooms.txt",
        "eb26424a54203ca9e8956ff3e5b10e613dfc3587f65d21bdbdbc28020fd995e0",
    ),
    "features/splice.txt": (
        f"{_LIBSVM}/splice.txt",
        "321beb218f0fe9d5bb6ff09abb94f33a0f21cde5f79887b46d124b9bddd4f940",
    ),
}


def load_examples(name: str, folder: Path | None) -> Examples:
    """Mushrooms or Splice. With no `folder`, download it."""
    path = _find(f"features/{name}.txt", folder)
    features, labels = read_libsvm(path)
    classes, rows = np.unique(labels), len(labels)
    if len(classes) != 2 or rows - round(TEST_SHARE * rows) < BUDGET or rows * features.shape[1] > 10**8:
        raise InputError(
            f"{path} is not the {name} data: it has {rows:,} rows, {features.shape[1]:,} features and "
            f"{len(classes):,} classes. The experiment needs two classes, and {BUDGET:,} rows left to train on."
        )
    return features.astype(np.float32).toarray(), labels == classes[1]


def load_crowd(name: str, folder: Path | None) -> Votes:
    """dog or temp, with its gold. With no `folder`, download it."""
    if name == "temp" and (folder is None or (folder / _TEMP_EXPORT).is_file()):
        columns = Options(task="orig_id", worker="!amt_worker_ids", label="response", gold="gold")
        votes = read_labels([_find(_TEMP_EXPORT, folder)], [], columns)._votes
    else:
        labels, truth = (_find(f"crowds/{name}/{file}.csv", folder) for file in ("labels", "truth"))
        votes = read_labels([labels], [("gold", truth)], Options())._votes
    if (votes.gold == UNKNOWN).all():
        raise InputError(f"The {name} data has no true labels to measure the error against.")
    return votes


def _find(name: str, folder: Path | None) -> Path:
    if folder is None:
        return _download(name)
    if not (folder / name).is_file():
        raise InputError(f"{folder} has no {name}. Put it there, or leave out --data to download it.")
    return folder / name


def _download(name: str) -> Path:
    """A copy in the user's cache is used if its checksum is right. A download with a wrong one is thrown away."""
    require_train_extra("Downloading the papers' data", "pooch")
    import pooch

    address, checksum = f"{HOST}/{DOWNLOADS[name][0]}", DOWNLOADS[name][1]
    target = Path(pooch.os_cache("crowdcost")) / name
    instead = f"Or save it as DIR/{name} and pass --data DIR."
    try:
        return Path(pooch.retrieve(address, f"sha256:{checksum}", fname=target.name, path=target.parent))
    except OSError as error:
        raise OSError(f"Cannot download {address} to {target.parent}: {error}. Try again. {instead}") from error
    except ValueError as error:
        raise OSError(f"{address} does not have the expected checksum, so it was not kept. {instead}") from error
