"""`crowdcost verify`."""

import sys

from crowdcost.cli.flags import Json
from crowdcost.cli.output import show


def run(certificate: str, labels: str, *, json: Json = False) -> None:
    """Is this certificate about these labels?

    For whoever is handed a job's result. It compares the labels and their tasks' content with the certificate's
    digests, and works its arithmetic through again. It needs no job's folder, and exits with 1 if a check fails.

    For example:

        crowdcost verify certificate.html labels.csv

    Args:
        certificate: The page that status --report wrote.
        labels: The table of labels that came with it. Its rows may be in any order.
    """
    from crowdcost.api.verify import verify

    show(result := verify(certificate, labels), as_json=json)
    if not result.holds:
        sys.exit(1)
