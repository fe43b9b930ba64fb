"""A Label Studio source's keys in `job.toml`, and what follows from them for its job."""

from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import AfterValidator, Field, PlainValidator, model_validator

from crowdcost.connectors import access
from crowdcost.connectors.connector import ImageColumn, Setup, SourceKeys
from crowdcost.connectors.display import checked_columns
from crowdcost.connectors.label_studio.client import KEY_VARIABLE, RETRIES, TIMEOUT, StudioClient
from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.keys import Text
from crowdcost.formats.faults import listed

_EXAMPLE = "http://localhost:8080"
_SHORTEST_TITLE, _LONGEST_TITLE = 3, 50  # Label Studio's own limits.
_LEAST_OF_FOLDER = 10  # Characters of its name that a title keeps, however long the source's is.


def server_address(url: str, name: str = "base_url") -> str:
    if "/projects" in url:
        raise InputError(f"{name} must end before /projects. To use a project, give job.toml its number: project = 7.")
    return access.address(url, _EXAMPLE, name)


def _number_or_title(project: object) -> int | str:
    if not isinstance(project, str) or project.isdecimal():
        return checks.count("project", int(project) if isinstance(project, str) else project)
    if not _SHORTEST_TITLE <= len(title := project.strip()) <= _LONGEST_TITLE:
        raise InputError(
            f"project must be a project's number, or a title of {_SHORTEST_TITLE} to {_LONGEST_TITLE} characters."
        )
    return title


class StudioKeys(SourceKeys):
    base_url: Annotated[Text, AfterValidator(server_address)] = Field(
        description=f'The address of the server, such as "{_EXAMPLE}".'
    )
    api_key_env: access.KeyVariable = Field(
        default=KEY_VARIABLE, description="The variable that holds your personal access token."
    )
    project: Annotated[int | str, PlainValidator(_number_or_title)] | None = None
    "The number of a project to use, or the title of one to make. By default, the job makes `FOLDER: SOURCE`."
    question: str = Field(default="", description="A line above the classes.", examples=["Good or bad?"])
    "It is only for a project that the job makes."
    show: object = None
    "The columns that a new project shows, where `task` is the id. By default, they are those of the job's `show`."
    image: ImageColumn = ""
    timeout: access.Timeout = TIMEOUT
    "The seconds to wait for a reply."
    retries: access.Retries = RETRIES
    "How often to try a request again after a fault that may pass."

    @model_validator(mode="after")
    def _check_blocking(self) -> Self:
        if self.can_block:
            raise InputError("Label Studio cannot keep one person out of a project. Leave out can_block.")
        return self


@dataclass(frozen=True, kw_only=True)
class StudioConfig:
    """A new project has this `title`, and shows the `columns` that are in `show`. None shows those `hidden`."""

    keys: StudioKeys
    client: StudioClient
    title: str
    columns: list[str]
    show: list[str]
    hidden: list[str]

    @classmethod
    def of(cls, setup: Setup, keys: StudioKeys) -> Self:
        name, display = setup.source.name, setup.display
        columns = list(dict.fromkeys([*display.cells, "task"]))
        show = checked_columns(display.shown if keys.show is None else keys.show, display.cells)
        if keys.image:
            show = checked_columns([*show, keys.image], display.cells)
        if not show:
            raise InputError(f"People would have nothing to look at. Name columns in show, of {listed(columns, 20)}.")
        return cls(
            keys=keys,
            client=StudioClient(keys.base_url, name, keys.api_key_env or KEY_VARIABLE, keys.timeout, keys.retries),
            title=keys.project if isinstance(keys.project, str) else _usual_title(setup),
            columns=columns,
            show=show,
            hidden=[column for column in display.cells if column not in (*display.shown, *show)],
        )


def _usual_title(setup: Setup) -> str:
    """`FOLDER: SOURCE`. The folder's name is the first to be cut short."""
    ending = f": {setup.source.name}"
    folder = setup.folder.resolve().name[: max(_LONGEST_TITLE - len(ending), _LEAST_OF_FOLDER)]
    return (folder + ending)[:_LONGEST_TITLE]
