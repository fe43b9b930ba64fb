"""Write the generated pages of `docs/reference/`, from the commands' help, the docstrings and the keys' declarations.

Run it with `make reference`. It stops at a flag, a public name or a key that has no description.
"""

import ast
import dataclasses
import inspect
import re
import sys
import textwrap
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any

from cyclopts.help import HelpEntry, HelpPanel
from pydantic import TypeAdapter
from pydantic.fields import FieldInfo

from crowdcost.api.result import Result
from crowdcost.cli import _COMMANDS, _app
from crowdcost.connectors import CONNECTORS
from crowdcost.connectors.connector import SourceKeys
from crowdcost.connectors.embeddings.keys import EndpointKeys
from crowdcost.connectors.reading_keys import ReadKeys
from crowdcost.core.keys import Keys
from crowdcost.jobs.folder.job_file import JobFileKeys
from crowdcost.jobs.keys import JobKeys, JobOptions, TargetKeys

FOLDER = Path(__file__).parent / "reference"
_WIDTH = 120
_NOTE = "<!-- Written by docs/generate.py. To change it, change the source and run `make reference`. -->"


class Undescribed(Exception):
    """Its message names what lacks a description."""


def _described(name: str, text: str | None) -> str:
    if not text:
        raise Undescribed(f"{name} has no description.")
    return text


def _wrapped(text: str, first: str = "", rest: str = "") -> str:
    return textwrap.fill(
        " ".join(text.split()),
        _WIDTH,
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _bullets(items: Iterable[str]) -> str:
    return "\n".join(_wrapped(item, "- ", "  ") for item in items)


def _link(text: str, heading: str) -> str:
    anchor = re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
    return f"[{text}](#{anchor})"


@cache
def _definitions(module: str, owner: str = "") -> dict[str, tuple[ast.stmt, str | None]]:
    """What a module or one of its classes defines, each with its docstring. That of a variable stands under it.

    They are read from the source, since what Python keeps of docstrings and annotations depends on its version.
    """
    scope: Any = _definitions(module)[owner][0] if owner else ast.parse(inspect.getsource(sys.modules[module]))
    found: dict[str, tuple[ast.stmt, str | None]] = {}
    for node, following in pairwise([*scope.body, None]):
        match node, following:
            case ast.FunctionDef() | ast.ClassDef(), _:
                found[node.name] = node, ast.get_docstring(node)
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                found[name] = node, inspect.cleandoc(text)
            case ast.AnnAssign(target=ast.Name(id=name)), _:
                found[name] = node, None
    return found


# The commands.

_COMMANDS_INTRO = """\
# Commands

This page has what `crowdcost COMMAND --help` prints. A value that ends in `...` can be given several times. The
[glossary](glossary.md) explains the words, the exit statuses and the environment variables."""


class _Help:
    """A formatter for cyclopts, which keeps a command's help as Markdown and prints nothing."""

    def __init__(self, command: str | None) -> None:
        self._command, self.usage, self.about = command, "", ""
        self.panels: list[tuple[str, str]] = []
        app = _app(command)
        app.help_formatter = self
        app.help_print([command] if command else [])

    def render_usage(self, _console: object, _options: object, usage: object) -> None:
        self.usage = str(usage).strip()

    def render_description(self, _console: object, _options: object, description: Any) -> None:
        self.about = _described(f"The command {self._command}", _markdown_of(description))

    def __call__(self, console: object, options: object, panel: HelpPanel) -> None:
        if panel.entries:
            self.panels.append((str(panel.title), _bullets(map(self._entry, panel.entries))))

    def _entry(self, entry: HelpEntry) -> str:
        labels = entry.display_labels_with_metavar
        names = ", ".join(_link(f"`{one}`", one) if one in _COMMANDS else f"`{one}`" for one in labels)
        text = _described(f"{labels[0]} of {self._command}", _markdown_of(entry.description))
        return f"{names}{' (required)' * entry.required}: {text}{f' Default: {entry.default}.' * bool(entry.default)}"


def _markdown_of(text: Any) -> str:
    return str(text.primary_renderable.markup).strip() if text else ""


def commands() -> Iterator[str]:
    helps = {name: _Help(name) for name in _COMMANDS}
    counts = Counter(panel for own in helps.values() for panel in own.panels)
    shared = [panel for panel, count in counts.items() if count > 1]
    yield _COMMANDS_INTRO
    for title, entries in _Help(None).panels:
        yield from (f"**{title}**", entries)
    for name, own in helps.items():
        yield from (f"## {name}", f"```text\n{own.usage}\n```", own.about)
        for title, entries in (panel for panel in own.panels if panel not in shared):
            yield from (f"**{title}**", entries)
        if links := [_link(title, title) for title, entries in own.panels if (title, entries) in shared]:
            yield _wrapped(f"It also takes these shared flags: {', '.join(links)}.")
    yield "## Shared flags"
    for title, entries in shared:
        takers = ", ".join(f"`{name}`" for name, own in helps.items() if (title, entries) in own.panels)
        yield from (f"### {title}", _wrapped(f"These commands take them: {takers}."), entries)


# The Python interface.

_PYTHON_INTRO = """\
# Python

This page has the signature and the docstring of every public name, in [`crowdcost`](#crowdcost),
[`crowdcost.theory`](#crowdcosttheory) and [`crowdcost.spark`](#crowdcostspark). `help(crowdcost.plan)` also shows the
arguments' types.

Most [commands](commands.md) have a function of the same name, whose arguments are named like the flags:
`--target-error` is `target_error`. `next` is `next_batch`, `train` is `plan_training`, and a job's commands are methods
of `Job`.

Every result has its `settings` and a method `to_dict()`. Many have `notes` or `assumptions`, which are sentences on how
the result was reached, and `warnings`, which say why to doubt it. The [glossary](glossary.md#results) says what else
results have in common."""
_COMMON_FIELDS = ("settings", "notes", "assumptions", "warnings")


def _prose(docstring: str) -> Iterator[str]:
    """Its `Args` and `Attributes` become lists."""
    for block in docstring.split("\n\n"):
        heading, _, rest = block.partition("\n")
        if heading in ("Args:", "Attributes:"):
            entries = re.split(r"\n(?=\S)", textwrap.dedent(rest))
            yield _bullets(re.sub(r"^(\w+):", r"`\1`:", entry) for entry in entries)
        else:
            yield block


def _signature(name: str, target: Callable[..., Any], node: ast.stmt) -> str:
    """With the values of the defaults, and without the arguments' types, many of which are private names."""
    parts = []
    for one in inspect.signature(target).parameters.values():
        if one.kind is one.KEYWORD_ONLY and "*" not in parts:
            parts.append("*")
        default = "..." if callable(one.default) else repr(one.default).replace("'", '"')
        if one.name != "self":
            parts.append(one.name if one.default is one.empty else f"{one.name}={default}")
    returns = ""
    if isinstance(node, ast.FunctionDef) and node.returns:
        returns = " -> " + ast.unparse(node.returns).strip("'")
    line = f"{name}({', '.join(parts)}){returns}"
    if len(line) > _WIDTH:
        line = f"{name}(\n{_wrapped(', '.join(parts), '    ', '    ')}\n){returns}"
    return f"```py\n{line}\n```"  # The tests run blocks that are marked `python`.


def _qualified(name: str, module: ModuleType) -> str:
    return f"{module.__name__}.{name}".removeprefix("crowdcost.")


def _heading(name: str, module: ModuleType) -> str:
    """Anchors ignore case, so `Audit` needs another than `audit`."""
    return f"{'class ' * inspect.isclass(getattr(module, name))}`{_qualified(name, module)}`"


def _class(name: str, target: type[Any], module: ModuleType) -> Iterator[str]:
    node, docstring = _definitions(target.__module__)[name]
    if _is_made_by_users(target):
        yield _signature(name, target, node)
    elif dataclasses.is_dataclass(target):
        _check_fields(target)
    yield from _prose(_described(name, docstring))
    # What it has from `Result` or from another public class is described there.
    elsewhere = {base for other in target.__mro__[1:] if other.__name__ in module.__all__ for base in other.__mro__}
    for base in target.__mro__:
        if base.__module__.startswith("crowdcost.") and base not in (Result, *elsewhere):
            yield from _members(_qualified(name, module), base)


def _is_made_by_users(target: type[Any]) -> bool:
    if issubclass(target, Result | Exception):
        return False
    return not any(argument.startswith("_") for argument in inspect.signature(target).parameters)


def _check_fields(result: type[Any]) -> None:
    text = "\n".join(base.__doc__ or "" for base in result.__mro__)
    for field in dataclasses.fields(result):
        is_named = re.search(rf"`{field.name}`|^\s*{field.name}:", text, re.MULTILINE)
        if not (is_named or field.name.startswith("_") or field.name in _COMMON_FIELDS):
            raise Undescribed(f"{result.__name__}.{field.name} has no description.")


def _members(owner: str, base: type[Any]) -> Iterator[str]:
    for member, (node, docstring) in _definitions(base.__module__, base.__name__).items():
        if isinstance(node, ast.FunctionDef) and not member.startswith("_"):
            name, target = f"{owner}.{member}", getattr(base, member)
            yield f"#### `{name}`"
            if not isinstance(target, property | cached_property):
                yield _signature(member, target, node)
            yield from _prose(_described(name, docstring))


def _public(name: str, module: ModuleType) -> Iterator[str]:
    target = getattr(module, name)
    if inspect.isclass(target):
        yield from _class(name, target, module)
    elif callable(target):
        node, docstring = _definitions(target.__module__)[name]
        yield from (_signature(name, target, node), *_prose(_described(name, docstring)))
    else:
        homes = [one for one in sorted(sys.modules) if one.startswith(f"{module.__name__}.")]
        docstring = next(_definitions(home)[name][1] for home in homes if name in _definitions(home))
        yield f"{_described(name, docstring)} It is about {target:.4g}."


def python() -> Iterator[str]:
    yield _PYTHON_INTRO
    for module in map(import_module, ("crowdcost", "crowdcost.theory", "crowdcost.spark")):
        names = sorted(module.__all__, key=lambda name: (name[0].isupper(), name))  # Functions first.
        yield f"## `{module.__name__}`"
        yield from _prose(inspect.cleandoc(_described(module.__name__, module.__doc__)))
        yield _wrapped(", ".join(_link(f"`{name}`", _heading(name, module)) for name in names))
        for name in names:
            yield from (f"### {_heading(name, module)}", *_public(name, module))


# The keys of `job.toml`.

_SETTINGS_INTRO = """\
# Settings

A job's settings are in the file `job.toml` in [its folder](job-folder.md). `crowdcost init` and `crowdcost label` write
that file, and you can edit it, though [some changes](job-folder.md#what-may-change) are refused once the job has begun.
Here is a complete file:

```toml
tasks = "tasks.csv"
classes = ["bad", "good"]
target_error = "3%"

[sources.crowd]
kind = "files"
price = 0.05
max_overlap = 9

[sources.experts]
kind = "files"
price = 0.60
expert = true
```

The job's own keys stand at the top, above the first source. Paths start in the job's folder, and a percentage needs
quotes. A mistyped key is an error, and is never passed over."""
_TOP_KEYS: dict[str, type[Keys]] = {
    "Tasks and sources": JobFileKeys,
    "Classes and the guideline": JobKeys,
    "Targets": TargetKeys,
    "How the job runs": JobOptions,
}
_KINDS = {
    "files": "The job writes [order sheets](tasks.md), and you put the answers in its inbox.",
    "page": "People answer on [the page](../guides/label-alone.md) that `crowdcost label` opens. At most one source "
    "can be of this kind.",
    "recorded": "The job takes its labels from a file. That lets you rehearse it, and nothing is really bought.",
    "llm": "[A model](models.md) answers. It needs a `model`, and a `provider` or a `base_url`. It gives one answer "
    "for a task, so it cannot have `max_overlap` or `can_block`.",
    "label-studio": "People answer in [Label Studio](label-studio.md). It cannot have `can_block`.",
    "function": "[A Python function](models.md) answers, which you pass to `Job.run`.",
}


def _declarer(keys: type[Keys], name: str) -> type[Any]:
    return next(base for base in keys.__mro__ if name in _definitions(base.__module__, base.__name__))


def _own(keys: type[Keys]) -> list[str]:
    return [name for name in _definitions(keys.__module__, keys.__name__) if name in keys.model_fields]


def _default(field: FieldInfo) -> str:
    """As `job.toml` would have it. One that is empty, or follows from other keys, is left to the description."""
    if field.is_required():
        return " (required)"
    if field.default_factory or not (field.default or field.default is False):
        return ""
    hint: Any = Annotated[field.annotation, *field.metadata, None]  # Its serializer writes 0.05 as "5%".
    return f" (default `{TypeAdapter(hint).dump_json(field.default).decode()}`)"


def _keys(keys: type[Keys], names: Iterable[str], prefix: str = "") -> Iterator[str]:
    """The comment that a new `job.toml` has for a key, and then the docstring under its field."""
    for name in names:
        field, declarer = keys.model_fields[name], _declarer(keys, name)
        docstring = _definitions(declarer.__module__, declarer.__name__)[name][1]
        text = _described(f"The key {prefix}{name}", " ".join(filter(None, [field.description, docstring])))
        yield f"`{prefix}{name}`{_default(field)}: {text}"


def settings() -> Iterator[str]:
    yield _SETTINGS_INTRO
    if unlisted := JobFileKeys.model_fields.keys() - {name for keys in _TOP_KEYS.values() for name in _own(keys)}:
        raise Undescribed(f"The keys {sorted(unlisted)} are under no heading.")
    for heading, keys in _TOP_KEYS.items():
        yield from (f"## {heading}", _bullets(_keys(keys, _own(keys))))
    yield from ("## Every source", "These keys go in a source's table, such as `[sources.crowd]`.")
    yield _bullets(_keys(SourceKeys, SourceKeys.model_fields))
    for kind, connector in CONNECTORS.items():
        yield from (f"### The kind `{kind}`", _wrapped(_described(f"The kind {kind}", _KINDS.get(kind))))
        if connector.keys is not SourceKeys:
            yield _bullets(_keys(connector.keys, _own(connector.keys)))

    for_tasks: Any = JobFileKeys.model_fields["read"].annotation
    yield "## The keys under `read`"
    yield _wrapped(
        "You need these only for a file that is not [recognised](label-files.md). The first list is both for the file "
        "of tasks, at the top of `job.toml`, and for a source's answers, in that source's table."
    )
    yield from (_bullets(_keys(ReadKeys, _own(for_tasks), "read.")), "These are only for a source's answers:")
    yield _bullets(_keys(ReadKeys, _own(ReadKeys), "read."))
    yield "## The keys under `learn`"
    yield _wrapped(
        "These name a model behind a server, which turns the tasks' texts into [vectors](vectors.md). One that you "
        "leave out has the same default as for a source of the kind `llm`."
    )
    yield _bullets(_keys(EndpointKeys, EndpointKeys.model_fields, "learn."))


PAGES: dict[str, Callable[[], Iterator[str]]] = {"commands.md": commands, "python.md": python, "settings.md": settings}


def text_of(page: str) -> str:
    return "\n\n".join([_NOTE, *PAGES[page]()]) + "\n"


if __name__ == "__main__":
    for page in PAGES:
        (FOLDER / page).write_text(text_of(page), encoding="utf-8", newline="\n")
