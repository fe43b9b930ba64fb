"""Change `job.toml` for the user, and leave the rest of it as they have it."""

from collections.abc import Callable, MutableMapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeAlias

from crowdcost.formats.output.writing import whole_file
from crowdcost.jobs.folder.job_file import JOB_FILE, JobFile, parsed
from crowdcost.specification.questionnaire import Questionnaire

Document: TypeAlias = MutableMapping[str, Any]


@dataclass(frozen=True)
class Edit:
    """The `text` that the file is to have. It is not written yet."""

    folder: Path
    text: str

    @classmethod
    def of(cls, folder: Path, change: Callable[[Document], None]) -> Self:
        import tomlkit

        document = tomlkit.parse((folder / JOB_FILE).read_text(encoding="utf-8-sig"))
        change(document)
        return cls(folder, tomlkit.dumps(document))

    def checked(self) -> JobFile:
        return parsed(self.folder, self.text.encode())

    def write(self) -> None:
        with whole_file(self.folder / JOB_FILE) as temporary:
            temporary.write_text(self.text, encoding="utf-8")


def add_classes(folder: Path, asked: Questionnaire) -> None:
    def change(document: Document) -> None:
        stated, written = asked.stated(), document.get("classes", {})
        if isinstance(stated, dict):
            for question in list(written):
                written[question] = stated[question.strip()]
        else:
            document["classes"] = stated

    Edit.of(folder, change).write()
