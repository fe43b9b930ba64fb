"""Features in the LIBSVM text format, and the check for the extra that reading them needs."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from crowdcost.core.errors import InputError
from crowdcost.core.labels import Floats

_PACKAGES = {"sklearn": "scikit-learn", "pooch": "pooch"}


def require_train_extra(purpose: str, module: str = "sklearn") -> None:
    """Refuse, naming the extra, if `module` is not installed. `purpose` starts the message."""
    if find_spec(module) is None:
        raise InputError(f"{purpose} needs {_PACKAGES[module]}. Install it with: pip install 'crowdcost[train]'")


def read_libsvm(path: str | Path) -> tuple[Any, Floats]:
    """A SciPy CSR matrix with a row of features per line, and each line's label."""
    require_train_extra("Reading a LIBSVM file")
    from sklearn.datasets import load_svmlight_file

    try:
        features, labels = load_svmlight_file(Path(path).expanduser())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (ValueError, OverflowError, EOFError) as error:
        raise InputError(
            f"{path} is not in LIBSVM format, whose lines look like `1 3:0.5 7:1`: {str(error)[:200].rstrip('.')}."
        ) from None
    if not features.nnz:
        raise InputError(f"{path} holds no features. Lines in LIBSVM format look like `1 3:0.5 7:1`.")
    if not (np.isfinite(features.data).all() and np.isfinite(labels).all()):
        raise InputError(f"{path} holds a value that is not a finite number.")
    # scikit-learn's reader gives 64-bit indices, which its trees and linear models refuse.
    if features.nnz < 2**31:
        features.indices, features.indptr = features.indices.astype(np.int32), features.indptr.astype(np.int32)
    return features, labels
