"""Check a certificate against the labels that came with it."""

from dataclasses import dataclass

from crowdcost.api.result import Result
from crowdcost.core.errors import InputError
from crowdcost.formats.options import DEFAULTS
from crowdcost.formats.output.writing import PathLike
from crowdcost.formats.tables.opening import Readable, open_table
from crowdcost.jobs.results.verifying import check_certificate
from crowdcost.report.pages.job_figures import read_figures
from crowdcost.report.text.job import refutation_view, verification_view
from crowdcost.report.text.proof import claim
from crowdcost.report.view import View
from crowdcost.specification.questionnaire import Questionnaire


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Verification(Result):
    """Whether a certificate is about some labels.

    Attributes:
        holds: The labels are those that the job delivered, and the certificate's arithmetic is right.
        faults: Why not.
        job: The id of the job that the certificate names.
        claim: What it says, worded from its figures and not from the page's text.
        certified: Whether that meets the job's targets. A stopped job has a bound too.
        content_checked: The columns of the tasks that were compared too. None are if the table lacks any.
    """

    holds: bool
    faults: tuple[str, ...]
    job: str
    claim: str
    certified: bool
    content_checked: tuple[str, ...]

    def _view(self) -> View:
        if not self.holds:
            return refutation_view(self.job, self.faults)
        return verification_view(self.job, self.claim, self.content_checked, is_certified=self.certified)


def verify(certificate: PathLike, labels: Readable) -> Verification:
    """Check that a certificate is about these labels, and work its arithmetic through again.

    Args:
        certificate: The page that `JobStatus.report` wrote.
        labels: The table of labels that came with it, as a path or a frame. Its rows may be in any order.
    """
    proof, terms = read_figures(certificate)
    if (figures := proof.certificate) is None or figures.labels_digest is None:
        if not proof.targets:
            raise InputError(f"{certificate} is no certificate: its job only measured rates, and proved no label.")
        lack = (
            "has no expert source"
            if figures is None
            else "had not delivered its labels. Run it to its end, and write the page again"
        )
        raise InputError(f"{certificate} is no certificate: its job {lack}.")
    asked, table = Questionnaire.checked(terms["classes"], terms["tags"]), open_table(labels, DEFAULTS, "The labels")
    faults, content_checked = check_certificate(proof, table, asked)
    return Verification(
        settings=terms,
        holds=not faults,
        faults=faults,
        job=figures.job,
        claim=claim(proof, terms),
        certified=proof.certified,
        content_checked=content_checked,
    )
