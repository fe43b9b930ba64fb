import subprocess
import sys

SCRIPT = """
import sys
sys.modules.update(pyspark=None, pyarrow=None, pandas=None)
import polars as pl
import crowdcost as cc

labels = cc.read(pl.DataFrame({"task": [1, 1], "worker": ["u", "v"], "label": "cat"}))
print(cc.aggregate(labels).tasks["label"].item())
import crowdcost.spark
"""


def test_the_rest_works_and_the_message_names_what_to_install():
    run = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert run.stdout == "cat\n"
    assert run.stderr.endswith("Install the extra with: pip install 'crowdcost[spark]'\n")
