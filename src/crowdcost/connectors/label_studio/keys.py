"""A Label Studio source's keys in `job.toml`, checked."""

from dataclasses import dataclass

from crowdcost.connectors import access
from crowdcost.connectors.connector import Setup
from crowdcost.connectors.display import checked_columns
from crowdcost.connectors.label_studio.client import KEY_VARIABLE, RETRIES, TIMEOUT, StudioClient
from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.formats.faults import listed

KEYS = ("base_url", "api_key_env", "project", "question", "show", "image", "timeout", "retries")
_EXAMPLE = "http://localhost:8080"
_SHORTEST_TITLE, _LONGEST_TITLE = 3, 50  # Label Studio's own limits.


@dataclass(frozen=True, kw_only=True)
class Keys:
    """`project` is the number of one to use, or the title of one to make, or None for our own `title`.

    A new project shows the columns in `show`. None shows those that are `hidden`.
    """

    client: StudioClient
    project: int | str | None
    title: str
    question: str
    image: str
    show: list[str]
    hidden: list[str]
    columns: list[str]

    @classmethod
    def of(cls, setup: Setup) -> "Keys":
        table, name = setup.keys, setup.source.name
        if not table.get("base_url"):
            raise InputError(f'Fill in base_url, such as "{_EXAMPLE}".')
        if setup.source.can_block:
            raise InputError("Label Studio cannot keep one person out of a project. Leave out can_block.")
        url = server_address(checks.text("base_url", table["base_url"]), "base_url")
        image = checks.text("image", table.get("image", ""), empty=True)
        display = setup.display
        columns = list(dict.fromkeys([*display.cells, "task"]))
        show = checked_columns(table.get("show", display.shown), display.cells)
        show = checked_columns([*show, image] if image else show, display.cells)
        if not show:
            raise InputError(f"People would have nothing to look at. Name columns in show, of {listed(columns, 20)}.")
        project = _project(table.get("project"))
        title = f"{setup.folder.resolve().name[: max(_LONGEST_TITLE - len(name) - 2, 10)]}: {name}"[:_LONGEST_TITLE]
        return cls(
            client=StudioClient(
                url,
                name,
                access.variable(table.get("api_key_env", ""), KEY_VARIABLE) or KEY_VARIABLE,
                min(checks.amount("timeout", table.get("timeout", TIMEOUT), zero=False), 86_400),
                checks.count("retries", table.get("retries", RETRIES), least=0, most=1_000),
            ),
            project=project,
            title=project if isinstance(project, str) else title,
            question=checks.text("question", table.get("question", ""), empty=True),
            image=image,
            show=show,
            hidden=[column for column in display.cells if column not in (*display.shown, *show)],
            columns=columns,
        )


def server_address(url: str, name: str) -> str:
    if "/projects" in url:
        raise InputError(f"{name} must end before /projects. To use a project, give job.toml its number: project = 7.")
    return access.address(url, _EXAMPLE, name)


def _project(value: object) -> int | str | None:
    if value is None:
        return None
    if not isinstance(value, str) or value.isdecimal():
        return checks.count("project", int(value) if isinstance(value, str) else value)
    if not _SHORTEST_TITLE <= len(value := value.strip()) <= _LONGEST_TITLE:
        raise InputError(
            f"project must be a project's number, or a title of {_SHORTEST_TITLE} to {_LONGEST_TITLE} characters."
        )
    return value
