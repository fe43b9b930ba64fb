"""What a job is asked to do, and which parts of that may change once it has begun."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from io import BytesIO
from typing import Any

import polars as pl

from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.phrases import as_given, share
from crowdcost.core.questions import ONLY
from crowdcost.core.sources import Source
from crowdcost.formats.cleaning.rules import as_text
from crowdcost.formats.faults import listed, shown
from crowdcost.jobs.events import ClassesListed, Event, SettingsSet, StoredSource, TasksListed
from crowdcost.jobs.records import UPGRADE
from crowdcost.specification.guideline import Guideline
from crowdcost.specification.per_question import naming, split_options
from crowdcost.specification.questionnaire import Questionnaire
from crowdcost.specification.targets import Targets

MOST_TASKS, MOST_SOURCES = 2_000_000, 20
_FEWEST_ROUNDS, _MOST_ROUNDS = 4, 100  # A pilot, labels, spot checks and experts take one each.
_LEAST_RISK, _MOST_RISK = 1e-6, 0.5
AIM_KEYS = ("target_error", "target_recall", "target_precision", "tolerance", "costs")
REHEARSAL = "recorded"


@dataclass(frozen=True, eq=False)
class Scope:
    """`tasks` has the sorted `task` ids, and each one's `place` in the user's list: null if it only informs."""

    tasks: pl.DataFrame
    asked: Questionnaire

    @classmethod
    def checked(cls, tasks: pl.Series, asked: Questionnaire, others: pl.Series | None = None) -> "Scope":
        """`tasks` are distinct. `others` are the ids, as text, of tasks for which labels are at hand."""
        if not len(tasks):
            raise InputError("The list of tasks is empty.")
        frame = tasks.to_frame("task").with_columns(place=pl.int_range(pl.len()), text=as_text(tasks))
        if others is not None and len(outside := others.filter(~others.is_in(frame["text"].implode())).unique()):
            extra = pl.DataFrame({"task": outside, "text": outside})
            frame = pl.concat([frame.with_columns(task="text"), extra], how="diagonal")
        if len(frame) > MOST_TASKS:
            raise InputError(f"A job can have {MOST_TASKS:,} tasks, not {len(frame):,}. Split it into several.")
        return cls(frame.sort("text").drop("text"), asked.sorted())

    @classmethod
    def of(cls, tasks: TasksListed, classes: ClassesListed) -> "Scope":
        return cls(pl.read_parquet(tasks.rows), asked_in(classes))

    def events(self) -> list[Event]:
        return [TasksListed(rows=_parquet(self.tasks)), classes_event(self.asked)]

    def changed_tasks(self, other: "Scope") -> list[str]:
        """The ids that only one of them has."""
        own, its = (as_text(scope.tasks.drop_nulls("place")["task"]) for scope in (self, other))
        return [] if own.equals(its) else sorted(set(own) ^ set(its))


def asked_in(event: ClassesListed) -> Questionnaire:
    frame = pl.read_parquet(event.rows)
    if event.questions is None:
        return Questionnaire({ONLY: frame["label"]})
    return Questionnaire(dict(zip(event.questions, (cell[0] for cell in frame), strict=True)), event.tags)


def classes_event(asked: Questionnaire) -> ClassesListed:
    if asked.is_one:
        return ClassesListed(rows=_parquet(asked.classes[ONLY].to_frame()))
    lists = pl.DataFrame({str(place): own.implode() for place, own in enumerate(asked.classes.values())})
    return ClassesListed(questions=tuple(asked.names), tags=asked.are_tags, rows=_parquet(lists))


@dataclass(frozen=True)
class Settings:
    sources: tuple[Source, ...]  # By name, and then any expert. A seed's draws follow this order.
    aims: dict[str, Targets]  # By question.
    risk: float
    budget: float | None
    seed: int | None  # With none, the pilot and the coins are secret.
    currency: str
    rounds: int
    connectors: dict[str, str] = field(default_factory=dict)  # By source: its `kind` in `job.toml`.
    identities: dict[str, dict[str, Any]] = field(default_factory=dict)  # By source: its model and prompt.
    metered: tuple[str, ...] = ()  # Sources whose price is only an estimate.
    retired: tuple[str, ...] = ()  # Sources from which nothing more is ordered.
    guideline: Guideline = field(default_factory=Guideline)

    @classmethod
    def checked(
        cls,
        sources: object,
        aims: dict[str, Targets],
        risk: object,
        budget: object,
        seed: object,
        currency: object,
        rounds: object,
    ) -> "Settings":
        if not any(own.has_target for own in aims.values()):
            raise InputError('A job needs a target_error, such as "3%", or a target_recall and a target_precision.')
        if not _LEAST_RISK <= (chance := checks.rate("risk", risk)) <= _MOST_RISK:
            raise InputError(
                f"risk is the chance that the certificate is wrong, such as 5%. It must be from {share(_LEAST_RISK)} "
                f"to {share(_MOST_RISK)}, not {risk!r}."
            )
        if not isinstance(currency, str):
            raise InputError(f"currency must be text, such as '$' or 'EUR', not {currency!r}.")
        return cls(
            _checked_sources(sources),
            aims,
            chance,
            None if budget is None else checks.price("budget", budget, zero=False),
            None if seed is None else checks.count("seed", seed, least=0),
            currency,
            checks.count("rounds", rounds, least=_FEWEST_ROUNDS, most=_MOST_ROUNDS),
        )

    @classmethod
    def of(cls, event: SettingsSet) -> "Settings":
        stated = event.targets.get("questions", {ONLY: event.targets})
        if any(own.keys() - {*AIM_KEYS, "order"} for own in stated.values()):
            raise InputError(UPGRADE)
        return cls(
            sources=tuple(
                Source(
                    one.name, price=one.price, max_overlap=one.max_overlap, expert=one.expert, can_block=one.can_block
                )
                for one in event.sources
            ),
            aims={name: Targets.checked(**own) for name, own in stated.items()},
            risk=event.risk,
            budget=event.budget,
            seed=event.seed,
            currency=event.currency,
            rounds=event.rounds,
            connectors={one.name: one.connector for one in event.sources if one.connector},
            identities={one.name: one.identity for one in event.sources if one.identity is not None},
            metered=tuple(one.name for one in event.sources if one.metered),
            retired=tuple(one.name for one in event.sources if one.retired),
            guideline=Guideline(event.instructions, event.definitions),
        )

    def event(self) -> SettingsSet:
        sources = tuple(
            StoredSource(
                name=one.name,
                price=one.price,
                max_overlap=one.max_overlap,
                expert=one.expert,
                can_block=one.can_block,
                connector=self.connectors.get(one.name),
                identity=self.identities.get(one.name),
                metered=one.name in self.metered,
                retired=one.name in self.retired,
            )
            for one in self.sources
        )
        return SettingsSet(
            targets=self._targets(),
            risk=self.risk,
            budget=self.budget,
            seed=self.seed,
            currency=self.currency,
            rounds=self.rounds,
            sources=sources,
            instructions=self.guideline.instructions,
            definitions=self.guideline.definitions,
        )

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if key != "aims"} | self._targets()

    def _targets(self) -> dict[str, Any]:
        stated = {name: own.to_dict() for name, own in self.aims.items()}
        return stated.get(ONLY, {"questions": stated})

    @property
    def expert(self) -> Source | None:
        return next((source for source in self.sources if source.expert), None)

    def check_kinds(self, new: "Settings", bought: Iterable[str]) -> None:
        """A model must not carry on under the name of people whose labels were `bought`, nor they under its name."""
        for name in bought:
            was, will_be = self.connectors.get(name), new.connectors.get(name)
            if was and will_be and (name in self.identities) != (name in new.identities):
                raise InputError(
                    f"The source {name!r} cannot change from {was} to {will_be} now: that makes it another source than "
                    "the one whose labels the job has. Put it back."
                )

    def check_identities(self, earlier: Mapping[str, Mapping[str, Any]], revise: str) -> None:
        """What the job has learnt of a source, and what it has proven against one, holds for one model and prompt."""
        for name, was in earlier.items():
            now = self.identities.get(name, was)
            for key in (key for key in {**was, **now} if was.get(key) != now.get(key)):
                is_expert = self.expert and self.expert.name == name
                remedy = (
                    f"Put it back, or say that the guideline has changed for all tasks, with {revise} --guideline NOTE"
                    if is_expert
                    else "Put it back, and add the new one under another name. retired = true ends orders from the old"
                )
                raise InputError(
                    f"The {key} of {shown(name)} has changed, which makes it another source than the one whose labels "
                    f"the job has. {remedy}. It was {repr(was[key]) if key in was else 'not set'}."
                )

    def check_change(self, new: "Settings", used: Iterable[str], ordered: Collection[str]) -> None:
        """Sources are `used` once they have answers or are `ordered` from."""
        old, now = ({source.name: source for source in settings.sources} for settings in (self, new))
        for name in used:
            if name not in now:
                raise InputError(
                    f"The source {name!r} is gone, but the job rests on its answers. Put it back. To order no "
                    "more from it, set retired = true."
                )
            if now[name].expert != old[name].expert:
                raise InputError(
                    f"The source {name!r} cannot {'cease to be' if old[name].expert else 'become'} the expert now: "
                    "the certificate is about one reference, fixed before its first answer. Put it back."
                )
            was, will_be = self.connectors.get(name), new.connectors.get(name)
            if name in ordered and was != will_be and was and will_be and REHEARSAL in (was, will_be):
                raise InputError(
                    f"The source {name!r} cannot change from {was} to {will_be} now: the job would mix rehearsed "
                    "answers and money with real ones. Put it back, and start a new job."
                )

    def check_after_coins(self, new: "Settings", *, has_rules: bool) -> None:
        """Until there are stop rules, the rates that the targets ask for can change, but not what they measure."""
        for name, aims in self.aims.items():
            with naming(name):
                _check_unchanged(aims.to_dict(), new.aims[name].to_dict(), (*AIM_KEYS, "order"), has_rules)
        # Secret coins can take over at any time. Another seed would let someone try several.
        _check_unchanged(vars(self), vars(new), ("risk",) if new.seed is None else ("risk", "seed"), has_rules)


def _check_unchanged(was: dict[str, Any], now: dict[str, Any], keys: Iterable[str], has_rules: bool) -> None:
    for key in keys:
        before, after = was.get(key), now.get(key)
        if key.startswith("target_") and not has_rules:
            before, after = (set(one) if isinstance(one, dict) else one is None for one in (before, after))
        if before != after:
            raise InputError(
                f"{'The order of the classes' if key == 'order' else key} cannot change now: the spot checks have "
                f"begun, and their rule was fixed for it. A change would void the certificate. {_undo(key, was)}"
            )


def _undo(key: str, settings: dict[str, Any]) -> str:
    if (value := settings.get(key)) is None:
        return "Leave it out."
    if key == "costs":
        value = ", ".join("{cost:g} for {true} given as {given}".format(**cost) for cost in value)
    elif isinstance(value, dict):
        value = ", ".join(f"{label} = {as_given(rate)}" for label, rate in value.items())
    elif key == "risk" or (key == "target_error" and "costs" not in settings):
        value = as_given(value)
    return f"Set it back to {value}."


def checked_aims(asked: Questionnaire, stated: Mapping[str, object]) -> dict[str, Targets]:
    """By question. `stated` has any of `AIM_KEYS`. With a tolerance, the classes are the grades, in their order."""
    options = {key: stated.get(key) for key in AIM_KEYS}
    split = {ONLY: options} if asked.is_one else split_options(options, asked.names, are_tags=asked.are_tags)
    aims = {}
    for name, own in split.items():
        with naming(name):
            aims[name] = Targets.checked(**own, order=asked.classes[name] if own["tolerance"] else None)
            aims[name].for_classes(asked.classes[name])
    return aims


def _checked_sources(sources: object) -> tuple[Source, ...]:
    found = list(sources) if isinstance(sources, Iterable) else []
    if not found or not all(isinstance(source, Source) for source in found):
        raise InputError("sources must be a list of at least one crowdcost.Source.")
    if len(found) > MOST_SOURCES:
        raise InputError(f"A job can have {MOST_SOURCES} sources, not {len(found):,}.")
    if (same := (names := pl.Series([source.name for source in found])).str.to_lowercase().is_duplicated()).any():
        raise InputError(f"Each source needs a name of its own, unlike {listed(names.filter(same))}.")
    if len(experts := [source.name for source in found if source.expert]) > 1:
        raise InputError(f"Only one source can be the expert, whose answers are the reference, not {listed(experts)}.")
    return tuple(sorted(found, key=lambda source: (source.expert, source.name)))


def _parquet(frame: pl.DataFrame) -> bytes:
    frame.write_parquet(file := BytesIO())
    return file.getvalue()
