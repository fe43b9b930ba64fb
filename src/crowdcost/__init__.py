"""Know what your labels will cost before you buy them."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crowdcost.api.aggregate import Aggregation, aggregate
    from crowdcost.api.audit import Audit, AuditSample, audit
    from crowdcost.api.backtest import Backtest, backtest
    from crowdcost.api.forecast import Forecast, forecast
    from crowdcost.api.job import Job
    from crowdcost.api.job_status import JobResult, JobStatus
    from crowdcost.api.next_batch import Batch, next_batch
    from crowdcost.api.plan import Option, Plan, plan
    from crowdcost.api.read import read
    from crowdcost.api.simulate import Simulation, simulate
    from crowdcost.api.train import TrainingPlan, plan_training
    from crowdcost.api.verify import Verification, verify
    from crowdcost.api.workers import Workers, workers
    from crowdcost.core.errors import InputError
    from crowdcost.core.labels import Labels
    from crowdcost.core.sources import Source

__version__ = "0.1.0"

__all__ = [
    "Aggregation",
    "Audit",
    "AuditSample",
    "Backtest",
    "Batch",
    "Forecast",
    "InputError",
    "Job",
    "JobResult",
    "JobStatus",
    "Labels",
    "Option",
    "Plan",
    "Simulation",
    "Source",
    "TrainingPlan",
    "Verification",
    "Workers",
    "aggregate",
    "audit",
    "backtest",
    "forecast",
    "next_batch",
    "plan",
    "plan_training",
    "read",
    "simulate",
    "verify",
    "workers",
]

# Loaded on first use, so that `crowdcost --help` imports neither numba nor polars.
_NAMES_BY_MODULE = {
    "api.aggregate": ["Aggregation", "aggregate"],
    "api.audit": ["Audit", "AuditSample", "audit"],
    "api.backtest": ["Backtest", "backtest"],
    "api.forecast": ["Forecast", "forecast"],
    "api.job": ["Job"],
    "api.job_status": ["JobResult", "JobStatus"],
    "api.next_batch": ["Batch", "next_batch"],
    "api.plan": ["Option", "Plan", "plan"],
    "api.read": ["read"],
    "api.simulate": ["Simulation", "simulate"],
    "api.train": ["TrainingPlan", "plan_training"],
    "api.verify": ["Verification", "verify"],
    "api.workers": ["Workers", "workers"],
    "core.errors": ["InputError"],
    "core.labels": ["Labels"],
    "core.sources": ["Source"],
}


def __getattr__(name: str) -> object:
    if name == "theory":
        return import_module("crowdcost.theory")
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"crowdcost.{module}"), name)
    raise AttributeError(f"module 'crowdcost' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__", "theory"]
