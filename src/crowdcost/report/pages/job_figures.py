"""The figures that a job's page carries for `verify`. They hold no price, prompt or seed."""

import re
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from crowdcost.core.errors import InputError
from crowdcost.formats.output.writing import PathLike
from crowdcost.jobs.results.proof import Proof

_LARGEST = 20_000_000  # Bytes. A certificate's page is far smaller.
_FIGURES = re.compile(rb'<script type="application/json" id="figures">(.*?)</script>', re.DOTALL)


class _Question(BaseModel):
    tolerance: int | None = None


class _Terms(_Question):
    """The settings that a claim is worded from."""

    classes: list[Any] | dict[str, list[Any]]
    tags: bool
    questions: dict[str, _Question] | None = None


class _Figures(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    proof: Proof
    terms: _Terms

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        certificate, questions = self.proof.certificate, {*(self.terms.questions or [None])}
        for target in self.proof.targets if certificate else ():
            assert certificate is not None
            kinds = {*target.kinds, target.false_kind} - {None}
            is_known = kinds <= set(range(len(certificate.counts))) and target.question in questions
            if not is_known or target.proven is None or certificate.tasks < 1 or (target.label and not target.kinds):
                raise ValueError("A target rests on figures that are not there.")
        return self


def figures_of(job: Proof, settings: Mapping[str, Any]) -> dict[str, object]:
    proof = Proof(certified=job.certified, targets=job.targets, certificate=job.certificate)
    return {"proof": asdict(proof), "terms": _Terms.model_validate(dict(settings)).model_dump()}


def read_figures(page: PathLike) -> tuple[Proof, dict[str, Any]]:
    try:
        with Path(page).expanduser().open("rb") as file:
            found = _FIGURES.search(file.read(_LARGEST))
    except OSError as error:
        raise InputError(f"Cannot read {page}: {error.strerror}.") from None
    if found is None:
        raise InputError(
            f"{page} carries no figures of a job. Ask for the page that crowdcost status FOLDER --report writes."
        )
    try:
        figures = _Figures.model_validate_json(found[1])
    except ValidationError:
        raise InputError(f"The figures in {page} are damaged, or are from a newer crowdcost.") from None
    return figures.proof, figures.terms.model_dump()
