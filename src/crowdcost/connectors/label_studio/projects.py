"""Make a source's project, or find it again, and check that it is fit for a job."""

import html
import secrets
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from typing import Any

from crowdcost.connectors.connector import Gone, Link
from crowdcost.connectors.label_studio.client import Missing, StudioClient
from crowdcost.connectors.label_studio.form import new_config
from crowdcost.connectors.label_studio.keys import StudioConfig
from crowdcost.core.errors import InputError
from crowdcost.specification.questionnaire import Questionnaire

Project = dict[str, Any]
BY_FILES = (
    'In job.toml, replace its Label Studio keys with kind = "files". Then import each sheet from orders into a '
    "project, and put the project's export in the inbox."
)
_ENTERPRISE_PART = "label-studio-enterprise-backend"  # Older versions name no edition, but list their parts.


def linked_project(config: StudioConfig, link: Link, asked: Questionnaire) -> tuple[Project, dict[str, Any]]:
    """And the facts for the link, to keep if the project is fit. Its `mark` is kept before a server sees it."""
    client, facts = config.client, dict(link.facts)
    if "mark" not in facts:
        link.keep(facts := {"mark": secrets.token_hex(8)})
    mark, project = facts["mark"], None
    if "project" in facts:
        with suppress(Missing):
            project = client.call("GET", f"projects/{facts['project']}/")
        # Another server has other projects of the same numbers.
        project = project if project and project.get("created_at") == facts["created_at"] else None
        if project is None and config.keys.project == facts["named"]:
            raise Gone(
                f"Project {facts['project']}, where {client.name} works, is not at {client.url}. Check base_url. If it "
                "is gone for good, set project to a new title, or to another's number, and the open tasks go there."
            )
        if project and isinstance(config.keys.project, int) and config.keys.project != project["id"]:
            raise InputError(
                f"{client.name} works in project {project['id']}, and its tasks would be labelled twice if it moved "
                f"to {config.keys.project}. Put that back."
            )
    if project is None and isinstance(config.keys.project, int):
        project = project_numbered(client, config.keys.project)
        check_is_community(client, BY_FILES)
    elif project is None:
        project = project_numbered(client, _made_before(config, mark) or _make(config, mark, asked))
    check_settings(client, project)
    facts |= {
        "project": project["id"],
        "created_at": project["created_at"],
        "named": config.keys.project,
        "page": page_of(client, project),
    }
    return project, facts


def show_guideline(config: StudioConfig, project: int, guideline: str) -> None:
    """As its instructions, which are HTML. A project of the user's own is left as it is."""
    instructions = "".join(f"<p>{html.escape(line, quote=False)}</p>" for line in guideline.splitlines() if line)
    if instructions and not isinstance(config.keys.project, int):
        settings = {"expert_instruction": instructions, "show_instruction": True}
        config.client.call("PATCH", f"projects/{project}/", settings)


def project_numbered(client: StudioClient, number: int) -> Project:
    try:
        project = client.call("GET", f"projects/{number}/")
    except Missing:
        raise InputError(f"There is no project {number} at {client.url}, or its key may not see it.") from None
    if not {"id", "created_at", "label_config"} <= project.keys():
        raise InputError(f"{client.url} does not describe project {number} as Label Studio would.")
    return project


def page_of(client: StudioClient, project: Mapping[str, Any]) -> str:
    return f"{client.url}/projects/{project['id']}/data"


def check_settings(client: StudioClient, project: Project) -> None:
    """Those under which the overlap of a task would not say how many people get it."""
    fault = None
    if project.get("skip_queue") not in (None, "REQUEUE_FOR_OTHERS"):
        fault = "keeps a skipped task from other people. Set its skip_queue to REQUEUE_FOR_OTHERS"
    elif project.get("maximum_annotations", 1) > 1 and project.get("overlap_cohort_percentage", 100) < 100:
        fault = "shares out the overlap itself. Set its overlap_cohort_percentage to 100"
    if fault:
        raise InputError(f"The project at {page_of(client, project)} {fault}.")


def _made_before(config: StudioConfig, mark: str) -> int | None:
    """By a run that was cut off before it could say so."""
    for page in count(1):
        found = config.client.call("GET", "projects/", title=config.title, page=page, page_size=100)
        for project in found.get("results", ()):
            if mark in (project.get("description") or ""):
                return int(project["id"])
        if not found.get("next"):
            break
    return None


def _make(config: StudioConfig, mark: str, asked: Questionnaire) -> int:
    check_is_community(config.client, BY_FILES)
    settings = {
        "title": config.title,
        "description": f"Press Label All Tasks, and answer each. (crowdcost {mark})",
        "label_config": new_config(config.keys.question, config.show, config.keys.image, asked),
        "enable_empty_annotation": False,
        "show_collab_predictions": False,
    }
    return int(config.client.call("POST", "projects/", settings).get("id", 0))


def check_is_community(client: StudioClient, instead: str) -> None:
    """The paid editions import in the background, so a task would be live before its overlap could be set."""
    try:
        versions = client.call("GET", "version/")
    except InputError:  # A proxy may hide it.
        return
    if _ENTERPRISE_PART in versions or versions.get("edition", "Community") != "Community":
        raise InputError(
            f"{client.url} is Label Studio Enterprise or Starter Cloud, and {client.name} can work only with the "
            f"Community edition. {instead}"
        )
