"""The models that have a name, and the way to train any scikit-learn classifier on class codes."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.labels import Codes
from crowdcost.formats.features.reading import take_rows
from crowdcost.formats.tables.frames import is_frame

NAMES = ("logistic", "tree", "pruned-tree", "forest", "boosting", "neighbours")
# Trees are several times quicker on a dense matrix.
_MOST_DENSE_CELLS = 20_000_000
_PROBED = 1_000  # Rows that show whether an estimator takes the features as they are.
_AS_CATEGORIES = "The estimator could not take the table as it is, so it got numbers, with text read as categories."
_FILLED = "The estimator cannot take gaps, so it got numbers, with the mean in each gap and any text as categories."
# By the words of scikit-learn's own message.
_REMEDIES = {
    "could not convert string": "The features hold text: give those columns an encoder, such as OneHotEncoder",
    "contains NaN": "The features have gaps: give those columns a SimpleImputer",
    "unknown categor": "A small training set lacks some categories: give the encoder handle_unknown='ignore'",
    "only supported for dataframes": "A file reaches the estimator as a matrix: pass the features as a frame",
}


class TrainingError(Exception):
    """The estimator raised, as some do when they get too few instances."""


def check_estimator(estimator: Any) -> str:
    """The estimator's name."""
    if isinstance(estimator, type):
        raise InputError(f"estimator must be an object, not a class: pass {estimator.__name__}().")
    if not all(hasattr(estimator, method) for method in ("fit", "predict", "get_params")):
        if isinstance(estimator, str):
            return checks.choice("estimator", estimator, NAMES)
        raise InputError(f"estimator must be a scikit-learn classifier or pipeline, or one of {', '.join(NAMES)}.")
    return type(estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator).__name__


class Learner:
    """Trains copies of an estimator on rows of `values`. The estimator sees the classes as the user spells them."""

    def __init__(self, estimator: Any, values: Any, classes: pl.Series) -> None:
        from threadpoolctl import ThreadpoolController

        self._estimator, self._values = _named(estimator, values) if isinstance(estimator, str) else (estimator, values)
        # scikit-learn takes fractions, such as ratings of 1.5, for a regression target.
        is_fractional = classes.dtype.is_float() and not (classes == classes.round()).all()
        self._classes = np.array((classes.cast(pl.String) if is_fractional else classes).to_list())
        self._order = np.argsort(self._classes)
        settings = self._estimator.get_params()
        self._seeds = [name for name, value in settings.items() if name.endswith("random_state") and value is None]
        # LIBLINEAR and LIBSVM keep one random generator for the whole process.
        self.is_thread_safe = not any(
            type(part).__module__.startswith("sklearn.svm") or (isinstance(part, str) and part == "liblinear")
            for part in (self._estimator, *settings.values())
        )
        self.limit_threads: Callable[..., Any] = ThreadpoolController().limit

    def predict(self, train: np.ndarray, labels: Codes, test: np.ndarray, seed: int) -> Codes:
        from sklearn.base import clone

        if np.ptp(labels) == 0:
            return np.full(len(test), labels[0], np.int32)
        try:
            model = clone(self._estimator).set_params(**dict.fromkeys(self._seeds, seed))
            model.fit(take_rows(self._values, train), self._classes[labels])
            predicted = np.ravel(model.predict(take_rows(self._values, test)))
        except (ValueError, TypeError, LookupError, ArithmeticError) as error:
            cause = str(error).strip().partition("\n")[0][:200].rstrip(".")
            raise TrainingError(
                f"the estimator failed on {len(train):,} instances ({cause}){_remedy(cause)}"
            ) from error
        if len(predicted) != len(test) or not np.isin(predicted, self._classes[np.unique(labels)]).all():
            raise InputError("The estimator predicts something other than the classes. It must be a classifier.")
        places = np.searchsorted(self._classes, predicted.astype(self._classes.dtype), sorter=self._order)
        return self._order[places].astype(np.int32)


def suited_learner(estimator: Any, values: Any, numbers: Any, classes: pl.Series) -> tuple[Learner, list[str]]:
    """A learner and its notices. A user's estimator gets text and gaps as they are, unless it cannot take them.

    `numbers` is `values` as a matrix, or None.
    """
    from sklearn.compose import ColumnTransformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline

    as_given = Learner(estimator, values, classes)
    if isinstance(estimator, str) or not isinstance(numbers, np.ndarray):
        return as_given, []
    # One that picks its columns by position would silently get others in the matrix.
    if any(isinstance(part, ColumnTransformer) for part in estimator.get_params().values()):
        return as_given, []
    has_gap, forms = np.isnan(numbers).any(axis=1), []
    if is_frame(values):
        forms.append((Learner(estimator, numbers, classes), [_AS_CATEGORIES]))
    if has_gap.any():
        filling = make_pipeline(SimpleImputer(keep_empty_features=True), estimator)
        forms.append((Learner(filling, numbers, classes), [_FILLED]))
    rows = np.argsort(~has_gap, kind="stable")[:_PROBED]
    if not forms or _can_learn(as_given, rows):
        return as_given, []
    return next((form for form in forms if _can_learn(form[0], rows)), (as_given, []))


def _can_learn(learner: Learner, rows: np.ndarray) -> bool:
    """Only the form of the features is on trial, so any two classes will do."""
    train, test = rows[::2], rows[1::2]
    try:
        with warnings.catch_warnings(action="ignore"):
            learner.predict(train, np.arange(len(train), dtype=np.int32) % 2, test, seed=0)
    except TrainingError:
        return False
    return True


def _named(name: str, values: Any) -> tuple[Any, Any]:
    """The estimator, and the features in the form that suits it."""
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import MaxAbsScaler, StandardScaler

    steps = []
    if name in ("logistic", "neighbours"):
        steps.append(MaxAbsScaler() if sparse.issparse(values) else StandardScaler())
    elif sparse.issparse(values) and values.shape[0] * values.shape[1] <= _MOST_DENSE_CELLS:
        values = values.astype(np.float32).toarray()
    elif sparse.issparse(values) and name == "boosting":
        raise InputError(f"boosting takes at most {_MOST_DENSE_CELLS:,} cells of sparse features. Try logistic.")
    if not sparse.issparse(values) and np.isnan(values).any():
        steps.insert(0, SimpleImputer(keep_empty_features=True))
    return make_pipeline(*steps, _model(name)) if steps else _model(name), values


def _remedy(cause: str) -> str:
    return next((f". {remedy}" for sign, remedy in _REMEDIES.items() if sign in cause), "")


def _model(name: str) -> Any:
    from sklearn import ensemble, linear_model, neighbors, tree

    return {
        "logistic": linear_model.LogisticRegression(max_iter=200),
        "tree": tree.DecisionTreeClassifier(),
        "pruned-tree": tree.DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2, ccp_alpha=0.004),
        "forest": ensemble.RandomForestClassifier(),
        "boosting": ensemble.HistGradientBoostingClassifier(),
        "neighbours": neighbors.KNeighborsClassifier(),
    }[name]
