"""What a job has from the one that it follows, in words."""

from collections.abc import Mapping
from typing import Any

from crowdcost.core.phrases import counted
from crowdcost.jobs.results.progress import Progress

_REASONS = {
    "absent": "this job has no source of that name",
    "expert": "only one of the two jobs has it as its expert",
    "rehearsal": "only one of the two jobs rehearses it",
    "model": "its model or its prompt differs",
    "guideline": "the guideline differs",
    "classes": "the classes differ",
}


def inheritance(job: Progress, settings: Mapping[str, Any]) -> list[str]:
    if (earlier := job.after) is None:
        return []
    unfinished = "" if earlier.was_over else ", which was not finished"
    lessons = f", and has the answers to {counted(earlier.tasks, 'earlier task')} to learn from"
    sentences = [f"It follows job {earlier.job}{unfinished}{lessons * bool(earlier.tasks)}."]
    if earlier.same_tasks:
        sentences.append(f"It reuses the answers to {earlier.same_tasks:,} of its own tasks, which were asked before.")
    if earlier.unmatched:
        sentences.append(
            f"The id of {counted(earlier.unmatched, 'task')} was used before, but what is shown cannot tell whether "
            "it meant the same, so those answers are not reused."
        )
    if earlier.tasks and not earlier.with_content and job.certificate and job.certificate.shown and settings["learn"]:
        sentences.append("It lacks what the earlier tasks said in its columns, so it learns only about the sources.")
    if earlier.tasks_differ:
        sentences.append("Its pilot showed that these tasks differ, so the earlier answers count only as evidence.")
    sentences += [
        f"The earlier answers from {name} count only as evidence, since {_REASONS[reason]}."
        for name, reason in earlier.set_aside.items()
    ]
    return [" ".join(sentences)]
