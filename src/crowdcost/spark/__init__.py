"""The same aggregation on Spark, for labels that are too many for one machine."""

from importlib.util import find_spec

if _absent := [name for name in ("pyspark", "pyarrow", "pandas") if find_spec(name) is None]:
    raise ModuleNotFoundError(
        f"crowdcost.spark needs {', '.join(_absent)}. Install the extra with: pip install 'crowdcost[spark]'",
        name=_absent[0],
    )

from crowdcost.spark._aggregate import aggregate
from crowdcost.spark._result import Aggregation
from crowdcost.spark._sample import sample

__all__ = ["Aggregation", "aggregate", "sample"]
