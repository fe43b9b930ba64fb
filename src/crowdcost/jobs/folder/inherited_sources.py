"""The sources of a new job that follows another: the earlier one's, as far as `init`'s flags say nothing else."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from crowdcost.jobs.folder.draft import CROWD, EXPERTS, DraftSources

Tables: TypeAlias = Mapping[str, dict[str, Any]]


def under_flags(earlier: Tables, fresh: Tables, flags: DraftSources) -> dict[str, dict[str, Any]]:
    """`fresh` are the tables that the flags alone would give."""
    tables = {name: dict(table) for name, table in earlier.items()}
    expert = next((name for name, table in tables.items() if table.get("expert")), None)
    people = expert if expert and tables[expert]["kind"] != "llm" else None
    names_people = flags.expert_price is not None or flags.recorded_expert or "at_hand" in fresh.get(EXPERTS, {})
    if expert and (flags.expert_model or (names_people and not people)):
        del tables[expert]
    for name, table in fresh.items():
        if name == EXPERTS and not (people or names_people):
            continue
        own = people if name == EXPERTS and people else name
        tables[own] = _changed(tables[own], table, flags, is_crowd=name == CROWD) if own in tables else table
    return tables


def _changed(earlier: dict[str, Any], fresh: dict[str, Any], flags: DraftSources, *, is_crowd: bool) -> dict[str, Any]:
    """`files` is the kind that no flag asks for, so it leaves a source's connector as it was."""
    kept = {key: earlier[key] for key in ("price", "max_overlap") if key in earlier and fresh["kind"] != "llm"}
    stated = {key: fresh[key] for key in ("price", "max_overlap", "at_hand") if key in fresh}
    if is_crowd and flags.max_overlap is None:
        del stated["max_overlap"]
    table = (earlier if fresh["kind"] == "files" else fresh) | kept | stated
    if table.get("price"):
        table.pop("time_price", None)
    elif "time_price" in earlier and flags.time_price is None:
        table["time_price"] = earlier["time_price"]
    return table
