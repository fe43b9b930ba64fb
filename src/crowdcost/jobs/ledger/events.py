"""Everything that can happen to a job. Each kind of event is one kind of ledger entry.

The fields' names are the stored format, as in `docs/reference/job-folder.md`. To rename one takes a migration.
"""

from typing import Any, ClassVar, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

from crowdcost.jobs.keys import JobOptions

Reason: TypeAlias = Literal["unanswered", "guideline", "classes", "content"]


class Facts(BaseModel):
    """Fields that a later release added are passed over."""

    model_config = ConfigDict(frozen=True, extra="ignore", allow_inf_nan=False, defer_build=True)


class Event(Facts):
    kind: ClassVar[str]

    rows: bytes = Field(default=b"", exclude=True, repr=False)  # A table. `records.py` has the columns of each kind's.
    at: str = Field(default="", exclude=True)  # When the ledger took it.

    @property
    def changes_labels(self) -> bool:
        """Whether final labels that were written before it may now be out of date."""
        return False


class Started(Event):
    kind = "job"

    id: str  # Public: sheets and the certificate carry it.
    seed: int  # Secret: it draws the pilot, unless the user gives a seed.


class TasksListed(Event):
    kind = "tasks"


class ClassesListed(Event):
    kind = "classes"

    questions: tuple[str, ...] | None = None
    tags: bool = False


class ContentSeen(Event):
    """The digests of what is shown of the tasks, where they differ from the earlier ones."""

    kind = "content"

    columns: tuple[str, ...]
    column_digests: tuple[str, ...]  # Of each over all tasks, to say which has changed.


class ContentKept(Event):
    """What some tasks say, for the learner."""

    kind = "kept"


class Grouped(Event):
    """Each task's group, and any item that pairs it."""

    kind = "groups"

    @property
    def changes_labels(self) -> bool:
        return True


class StoredSource(Facts):
    name: str
    price: float
    max_overlap: int
    expert: bool
    can_block: bool
    time_price: float = 0.0
    connector: str | None
    identity: dict[str, Any] | None = None
    metered: bool = False
    pilot_factor: float = 1.0
    retired: bool = False
    cleaned: bool = False


class SettingsSet(Event):
    """Beside these facts, it has one for each field of `JobOptions`."""

    model_config = ConfigDict(extra="allow")
    kind = "settings"

    targets: dict[str, Any]
    sources: tuple[StoredSource, ...]
    instructions: str = ""
    definitions: dict[str, dict[str, str]] = Field(default_factory=dict)

    @property
    def options(self) -> JobOptions:
        """They are not checked again, so a stricter rule cannot shut an old job. One that is newer has its default."""
        stored = self.model_extra or {}
        return JobOptions.model_construct(**{name: stored[name] for name in JobOptions.model_fields if name in stored})


class StoredQuote(Facts):
    cost: float
    low: float
    high: float


class StoredDrift(Facts):
    source: str
    round: int
    against: Literal["labels", "expert", "learner"]
    before: float
    after: float
    workers: tuple[str, ...]


class StoredLearnt(Facts):
    error: float
    without: float


class Offer(Facts):
    """What the job expects. `price` is that of a pilot's next step, which `is_cut` if the budget has made it smaller.

    `answers` is the same forecast as the `quote`, but of how many the experts will have given in all.
    """

    stage: Literal["pilot", "labels", "checks", "experts", "sample"]
    quote: StoredQuote | None
    drifts: tuple[StoredDrift, ...]
    price: float | None = None
    is_cut: bool = False
    learnt: StoredLearnt | None = None
    answers: StoredQuote | None = None


class Quoted(Event, Offer):
    kind = "quote"


class Approved(Event):
    kind = "approval"

    stage: Literal["pilot", "job"]
    up_to: float
    answers: float | None = None  # The most that unpaid experts were told to expect.


class VectorsQuoted(Event):
    """The user is asked to pay about `cost`, and at `most`, for the vectors of so many `texts`."""

    kind = "vectors_quote"

    model: str
    texts: int
    cost: float
    most: float


class Embedded(Event):
    """More vectors have `cost` this. All calls for them whose cost is not known may be billed up to `unconfirmed`."""

    kind = "embedded"

    cost: float
    unconfirmed: float


class StoredRule(Facts):
    question: int = 0
    measure: str
    label: str | None
    cost: float | None
    allowed: int
    earlier_stages: tuple[tuple[float, int], ...] = ()  # A rate and a stop for each. The next two are the last's.
    rate: float
    stop_at: int
    risk: float
    pooled: bool = False


class Accepted(Event):
    kind = "accepted"

    rules: tuple[StoredRule, ...]


class Sampled(Event):
    kind = "sample"

    risk: float


class Drawn(Event):
    """The sample for the rates, as the next order leaves it. `classes` counts those of each question."""

    kind = "draw"

    classes: tuple[int, ...]
    paired: bool = False
    from_checks: bool = False


class Ordered(Event, Offer):
    kind = "order"

    claim: str = "few errors"  # Which it serves.
    budget: float | None
    blocked: tuple[tuple[str, str], ...]
    tasks_differ: bool = False  # The pilot has shown them to be unlike the inherited ones.
    by_ask: bool = False  # The user's own code places it, so it counts as placed from now on.

    @property
    def changes_labels(self) -> bool:
        return True


class Sent(Event):
    kind = "sent"

    source: str
    key: str
    note: str


class Calls(Facts):
    """How the calls to one source stand."""

    unconfirmed: float
    out_of_money: bool
    estimated: float
    billed: float
    labels: int
    receipt: dict[str, Any] | None
    lessons: dict[str, Any] = Field(default_factory=dict)  # The model's profile, as its connector keeps it.


NO_CALLS = Calls(unconfirmed=0, out_of_money=False, estimated=0, billed=0, labels=0, receipt=None)


class Answered(Event):
    kind = "answers"

    source: str | None = None
    file: str | None = None
    digest: str | None = None
    faults: tuple[str, ...] = ()  # Why some of the file's rows were not taken.
    corrections: int = 0  # How many of the rows change an earlier answer.
    calls: Calls | None = None
    ignored_edits: bool = Field(default=False, exclude=True)  # As format 1 did, in a file that it had read before.

    @property
    def changes_labels(self) -> bool:
        return self.rows.count(b"\n") > 1


class Inherited(Event):
    """The answers of the `job` that this one follows, which the user named as `after`.

    They are to so many earlier `tasks`, and to the `same_tasks` that this job has too. The `unmatched` ones have the id
    of one of its own, but nothing shows that they are the same.
    """

    kind = "inherited"

    job: str
    after: str | None = None
    was_over: bool
    tasks: int
    with_content: int
    same_tasks: int
    unmatched: int = 0
    set_aside: dict[str, str] = Field(default_factory=dict)  # By source: why its answers are only evidence.
    blocked: tuple[tuple[str, str], ...] = ()
    calls: dict[str, Calls] = Field(default_factory=dict)
    # For a job that has connectors but no `job.toml`: the tables of its sources, and its `show`.
    tables: dict[str, dict[str, Any]] = Field(default_factory=dict)
    show: list[str] | None = None


class Settled(Event):
    """The user has seen the bill: the source's unconfirmed calls have cost this `amount`."""

    kind = "settled"

    source: str
    amount: float
    resumes: bool = False  # The job had stopped short, and goes on with the money that is freed.


class Linked(Event):
    kind = "link"

    source: str
    link: dict[str, Any]


class Withdrawn(Event):
    """These answers were never their source's."""

    kind = "withdrawn"

    file: str | None = None

    @property
    def changes_labels(self) -> bool:
        return True


class Undone(Event):
    """Whoever gave these answers took them back on the page, before the job had used them."""

    kind = "undone"

    @property
    def changes_labels(self) -> bool:
        return True


class Cancelled(Event):
    """These labels are no longer wanted, and it is as if they had never been ordered."""

    kind = "cancelled"

    @property
    def changes_labels(self) -> bool:
        return True


class AskedAgain(Event):
    """For any `reason` but `unanswered`, the earlier answers no longer hold, and a new proof begins."""

    kind = "asked_again"

    reason: Reason
    note: str = ""

    @property
    def changes_labels(self) -> bool:
        return True


class Announced(Event):
    """`ask` has given the user's code the tasks that were asked again. What it tells from now on may answer those."""

    kind = "announced"


class Ended(Event):
    kind = "end"


class Delivered(Event):
    """The digests of the final labels, of their tasks' content, and of the file that holds them."""

    kind = "delivered"

    labels: str
    content: str | None
    digest: str | None
    changes: str | None = None  # The digest of the file of changes, if the job cleans.


KINDS = {event.kind: event for event in Event.__subclasses__()}
