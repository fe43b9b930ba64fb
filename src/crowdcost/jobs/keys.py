"""The settings of a job, as the user states them: in `job.toml`, to `Job`, or to `init`.

A new plain setting is a field of `JobOptions`, a keyword of `Job` and a flag of `init`. From the field alone it is
checked, read from `job.toml`, written into a new one, kept in the ledger and shown in `settings`. If it
is to change what a job buys, `claims.FewErrors` must hand it to the policy.
"""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer

from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.keys import Keys, Whole
from crowdcost.core.phrases import as_given, share
from crowdcost.jobs.learn_key import Learn, checked_learn
from crowdcost.policy.defaults import MOST_ROUNDS, USUAL_CURRENCY, USUAL_LEARN, USUAL_RISK, USUAL_ROUNDS

_FEWEST_ROUNDS = 4  # A pilot, labels, spot checks and experts take one each.
_LEAST_MARGIN, _MOST_MARGIN = 1e-4, 0.25
_LEAST_RISK, _MOST_RISK = 1e-6, 0.5


def _checked_risk(risk: object) -> float:
    if not _LEAST_RISK <= (chance := checks.rate("risk", risk)) <= _MOST_RISK:
        raise InputError(
            f"risk is the chance that the certificate is wrong, such as 5%. It must be from {share(_LEAST_RISK)} "
            f"to {share(_MOST_RISK)}, not {risk!r}."
        )
    return chance


def _checked_margin(margin: object) -> float:
    if not _LEAST_MARGIN <= (rate := checks.rate("target_margin", margin)) <= _MOST_MARGIN:
        raise InputError(
            "target_margin is how far a rate may be off to either side, such as 2%. It must be from "
            f"{share(_LEAST_MARGIN)} to {share(_MOST_MARGIN)}, not {margin!r}."
        )
    return rate


# A new `job.toml` is written from the JSON form, and so has it as a percentage.
_Risk = Annotated[float, BeforeValidator(_checked_risk), PlainSerializer(as_given, when_used="json")]
_Margin = Annotated[float, BeforeValidator(_checked_margin), PlainSerializer(as_given, when_used="json")]
_Column = Annotated[str | None, AfterValidator(lambda name: name or None)]  # An empty one undoes an inherited one.
_Learn = Annotated[Learn, BeforeValidator(checked_learn)]
_Budget = Annotated[float, Field(gt=0, le=checks.DEAREST)]
_Rounds = Annotated[Whole, Field(ge=_FEWEST_ROUNDS, le=MOST_ROUNDS)]
_Seed = Annotated[Whole, Field(ge=0)]


class JobOptions(Keys):
    """Plain values, each of which stands by itself. The ledger stores them under these names."""

    target_margin: _Margin | None = Field(
        default=None, description="Buy until each class's rate is known this closely.", examples=["2%"]
    )
    "It is half the width of a rate's interval, from 0.01% to 25%. With no other target, single labels are unproven."
    group: _Column = Field(default=None, description="A column to give rates by. It is hidden.", examples=["system"])
    "It can have up to 200 values, and is shown only if `show` names it. An empty text undoes an inherited one."
    pair: _Column = Field(
        default=None, description="A column that names the item that groups share.", examples=["item"]
    )
    "Groups are then compared on the items that both have, and a margin samples the same items of each."
    risk: _Risk = Field(default=USUAL_RISK, description="The chance that the certificate is wrong.")
    "It can be from 0.0001% to 50%."
    budget: _Budget | None = Field(
        default=None, description="A hard cap on spending. You can raise it at any time.", examples=[1000]
    )
    "Without one, the job has no cap."
    rounds: _Rounds = Field(
        default=USUAL_ROUNDS, description="The most rounds of orders to aim for. More cost a little less."
    )
    """It can be from 4 to 100. The default depends on how long a round takes. `init` writes 6, as each round of sheets
    takes someone's time. A `Job` in Python has 12, as does a file without this key. `label` writes 100, since on the
    labelling page nobody waits for a round."""
    learn: _Learn = Field(default=USUAL_LEARN, description="Learn from words, embeddings, your own vectors, or false.")
    """With `"words"`, the job learns from the words of the tasks, and with `false` from nothing that they say. Any
    other value adds vectors to the words: `"embeddings"` for a small English model on this machine, or
    `"embeddings:NAME"` for another; `"PROVIDER:NAME"` or a table of keys for a model behind a server; or a column or a
    `.npy` file of your own vectors."""
    currency: str = USUAL_CURRENCY
    "The sign or code that amounts are shown with. Nothing is converted."
    seed: _Seed | None = Field(
        default=None, description="Makes the job repeatable, and its spot checks foreseeable.", examples=[1]
    )
    """The same answers and seed give the same orders and spot checks, so keep it from the sources. Without one, they
    are drawn in secret."""


# An option that is not listed is fixed once coins are tossed, and a change to it makes the quote stale.
FREE_AFTER_COINS = ("budget", "rounds", "learn", "currency", "target_margin", "group", "pair")
NO_PART_OF_QUOTE = ("budget", "currency", "seed")
NOT_INHERITED = ("budget", "seed")  # By a job that follows another.


class TargetKeys(Keys):
    """Each may be stated by question, and is checked against the classes by `checked_targets`."""

    target_error: object = Field(
        default=None, description="How many final labels may differ from the expert's.", examples=["5%"]
    )
    """It is a share, such as `"5%"`, or with `costs` the mean cost per task. A job needs at least one target. With
    several questions, any target can be set by question, as in `target_error.tone` or `target_recall.tone.rude`."""
    target_recall: object = Field(
        default=None, description="The share of this class's tasks that must be found.", examples=["90%"]
    )
    """Name the class or tag in the key, as in `target_recall.spam = "90%"`."""
    target_precision: object = Field(
        default=None, description="The share of this class's labels that must be right.", examples=["90%"]
    )
    "It is written like `target_recall`."
    tolerance: object = Field(default=None, description="A label at most this many grades off is no error.")
    "The grades are the `classes`, in their order. By default it is 0, so only the same class is right."
    costs: object = Field(default=None, description="What each mistake costs. Any other costs 1.")
    "It names a file with the columns `true`, `given` and `cost`."


class JobKeys(JobOptions, TargetKeys):
    """All that `Job` and `job.toml` state alike. Those of no one type are checked by what is made from them."""

    classes: object = Field(description="The labels that a task can have.", examples=[["bad", "good"]])
    """Answers match them in upper or lower case. For several questions, give each its own list as `classes.QUESTION`.
    With `clean`, you can leave this out, and get the classes of the labels to clean."""
    tags: object = Field(default=False, description="A task can have any number of the classes.")
    "Its label is then a list."
    instructions: object = Field(
        default=None, description="How to label, for people and models.", examples=["Which class fits best?"]
    )
    "With the `definitions`, they are the guideline that the certificate is about."
    definitions: object = Field(default=None, description="What a class means.", examples=["Regrets it."])
    "Write `definitions.CLASS`, or with several questions `definitions.QUESTION.CLASS`."

    @property
    def options(self) -> JobOptions:
        return JobOptions(**{name: getattr(self, name) for name in JobOptions.model_fields})
