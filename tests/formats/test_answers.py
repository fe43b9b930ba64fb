"""What models write in place of a bare label, and classes that the user states."""

import json

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crowdcost as cc
from crowdcost.formats.replies.reading import by_key, named_class

TRUTH = ["yes", "no", "no", "yes", "yes", "no"]
WRAPPINGS = [
    "{y}.",
    "{y}!",
    "**{y}**",
    "**{y}**.",
    "__{y}__",
    "`{y}`",
    '"{y}."',
    "\u201c{y}\u201d",
    "({y})",
    "[{y}]",
    "- {y}",
    "## {y}",
    "{y}<|im_end|>",
    "Tone: {y}",
    "{y},",
    "> {y}",
    "<{y}>",
    "\u2705 {y}",
    "Label - {y}",
    "Label.{y}",
    "Polite? {y}",
    "\u7b54\u6848\uff1a{y}",
    "I would classify this as {y}.",
    "{y} (9{n}%)",
    "A) {y}",
    "The verdict is {y}",
    "{y}\n\nNote {n} reads that way to me.",
    "{y}. Note {n} reads that way to me.",
    "{y}, going by the end of note {n}.",
]
# These need no other worker's plain label to be understood.
PLAIN_WRAPPINGS = [
    "*{y}*",
    "'{y}'",
    "Verdict: {y}",
    "**Final answer:** {y}.",
    "### Label\uff1a{y}",
    "Answer:\n{y}",
    "The answer is {y}.",
    "Label: **{y}**\nReason: note {n} has no other reading.",
    "Assessment: note {n} is short.\nVerdict: {y}",
    "Answer: maybe\nOn reflection, note {n} is clear.\nFinal answer: {y}",
    "I weighed yes and no for note {n}. Therefore, the answer is {y}.",
    "I weighed yes and no for note {n}.\r\n\r\n{y}",
    "I weighed yes and no for note {n}. **{y}**",
    "<think>Answer: maybe, for note {n}</think>\n{y}",
    "Note {n} is short. <answer>{y}</answer>",
    "Note {n} is short, so $\\boxed{{\\text{{{y}}}}}$",
    "Note {n} is short. Rating: [[{y}]]",
    "Feedback: note {n} is short. [RESULT] {y}",
    "[FAIL] {y}",
    "<b>{y}</b>",
    "<s> {y}</s>",
    "{y}\\n",
    "&quot;{y}&quot;",
    "('{y}',)",
    "## Analysis\nNote {n} is short.\n\n## Verdict\n{y}",
    "[[ ## answer ## ]]\n{y}\n\n[[ ## completed ## ]]",
    "[THINK]note {n}[/THINK]{y}",
    "<|channel|>analysis<|message|>note {n}<|end|><|start|>assistant<|channel|>final<|message|>{y}",
    'Note {n} says {{"label": "maybe"}}. Verdict: {y}',
    'answer: "maybe"\nThat misreads note {n}.\nFinal answer: {y}',
    "## Assessment\nNote {n} is short.\n\nVerdict: {y}",
    "Answer: {y}. Note {n} reads that way.",
    "Label: {y} | Reason: the end of note {n}",
    "content='{y}' additional_kwargs={{}} id='run-{n}'",
    "Going by note {n}, the answer is {y}.",
    "Answer: {y}, Confidence: 0.{n}",
    "{y} (confidence: {n}%)",
    "Verdict(label='{y}', confidence=0.{n})",
    '{{"label": "{y}", "why": "note {n} is cut sh',
    '{{"label": "{y}", "why": "it says "hi" {n} times"}}',
    '"{{\\"label\\": \\"{y}\\"}}"',
    '{{"role": "assistant", "content": "{y}"}}',
    '{{"label":\xa0"{y}",}}',
    "```\n{y}\n```",
    '```json\n{{"reasoning": "note {n}", "answer": "{y}"}}\n```',
    'Here it is: {{"polite": "{y}", "explanation": "note {n}", "confidence": 0.9}}',
    "{{'label': '{y}', 'sure': True}}",
    '{{"result": {{"label": "{y}"}}, "id": {n}}}',
    '{{"score": 0.{n}, "verdict": "{y}.", "error": null}}',
    '{{"why": "' + "long " * 300 + '{n}", "label": "{y}"}}',
]


def judged(*forms):
    """A worker for each form, who gives every task its true label."""
    rows = [
        (task, worker, form.format(y=label, n=f"{task}{worker}".lstrip("0") or 0))
        for task, label in enumerate(TRUTH)
        for worker, form in enumerate(forms)
    ]
    return pl.DataFrame(rows, ["task", "worker", "label"], orient="row")


def of(*labels, times=1):
    return pl.DataFrame({"task": range(len(labels) * times), "worker": "w", "label": labels * times})


@pytest.mark.parametrize("form", WRAPPINGS + PLAIN_WRAPPINGS, ids=lambda form: form[:40])
def test_a_wrapped_answer_is_its_class(form):
    inputs = [(judged("{y}", form), None), (judged(form), ["no", "yes"])]
    for rows, classes in inputs + [(judged(form), None)] * (form in PLAIN_WRAPPINGS):
        labels = cc.read(rows, classes=classes)
        assert labels.table["label"].to_list() == [TRUTH[task] for task in rows["task"]]
        assert "--exact-labels" in labels.notices[0]


@pytest.mark.parametrize(
    ("classes", "written"),
    [
        ("AB", ["A) Paris", "(B) Rome"]),
        ("AB", ["A. Paris", "B. Rome"]),
        ("45", ["4/5", "Score: 5/5"]),
        ("12", ["1 - poor", "2 - fair"]),
        ("ab", ["Tone: a", "Tone: b", "Mood: a", "Mood: b"]),
    ],
)
def test_a_frame_comes_off_around_the_others_classes(classes, written):
    for stated in (None, list(classes)):
        labels = cc.read(of(*classes, *written), classes=stated)
        assert labels.table["label"].to_list() == list(classes) * (1 + len(written) // 2)


def test_a_wide_tables_judge_may_frame_every_answer():
    rows = judged("{y}", "{y}", "Tone: {y}").pivot("worker", index="task", values="label")
    rows = pl.concat([rows, rows.with_columns(pl.col("task") + 6)])
    assert cc.read(rows, wide=True).table["label"].to_list() == [label for label in TRUTH * 2 for _ in range(3)]


def test_workers_with_no_class_in_common_are_pointed_out():
    (notice,) = cc.read(judged("{y}", "{y}", "{y[0]}")).notices
    assert "'no', 'yes' (from '0', '1') against 'n', 'y' (from '2')" in notice


def test_exact_labels_unwraps_nothing():
    assert cc.read(judged("{y}", "{y}.", "Verdict: {y}"), exact_labels=True).to_dict()["classes"] == 6


@pytest.mark.parametrize(
    "classes",
    [
        ["C", "C++", "C#", "C*", "C--"],
        ["1.", "1.5", ".5", "5", "-1", "15"],
        ["A", "A+", "A-", "A*"],
        ["*", "**", "***"],
        [".", ",", "''", "``", "(", "-LRB-", "PRP", "PRP$"],
        ["U.S.", "U.K.", "Acme Inc.", "US"],
        ["Agree.", "Disagree."],
        ["Agree", "Disagree", "Neither agree, nor disagree", "Both agree and disagree."],
        ["Yes", "No", "Yes, but it has minor errors.", "No, never", "No opinion"],
        ["pop", "rock", "pop/rock", "pop-rock"],
        ["0", "1", "2-5", "1-10", "10+"],
        ["A", "B", "A>B", "B-1", "Both A and B"],
        ["(a)", "(b)", "[0, 1)", "<5", "5"],
        ["good", "good?", "not good", "Good, with flaws", "Good. But it needs some changes"],
        ["Sport: golf", "Sport: other", "Art: other", "other"],
        ["The answer is correct", "The answer is wrong", "The question is wrong"],
        [
            "It is plainly toxic. Remove it.",
            "It is only rude. Remove it.",
            "It is fine. Keep it.",
            "It is dull. Keep it.",
        ],
        ["I can't tell", "I don't know", "Cannot be determined", "refusal", "sorry"],
        ["INFO", "WARN", "ERROR"],
        ["\u2705 relevant", "\u274c relevant", "\u2705 safe", "\u274c safe", "relevant", "safe"],
        ["1/2", "1/5", "2/5", "1", "2"],
        ["> 5", "< 5", "5"],
        ["true", "mostly true", "false", "mostly false"],
        ["200 OK", "301 Moved", "404 Not Found", "503 Service Unavailable"],
        ["Billing", "Login", "Connection error"],
        ["safe", "unsafe", "The model refused to answer."],
        ["yes", "no", "I don't have enough information to answer"],
        ["FULL", "HALF", "EMPTY"],
        ["valid", "INVALID"],
        ["SYNTAX_ERROR", "PARSE_ERROR", "OK"],
    ],
    ids=lambda classes: classes[0],
)
def test_real_classes_stay_as_they_are(classes):
    for stated in (None, classes):
        assert cc.read(of(*classes, times=4), classes=stated).table["label"].to_list() == classes * 4


@pytest.mark.parametrize(
    "text",
    [
        "I'm sorry, but I can't help with that request.",
        "I\u2019m unable to assist with this.",
        "As an AI language model, I have no opinion.",
        "I cannot classify this text.",
        "I cannot determine the answer from the text provided.",
        "Please provide the text that you would like me to classify.",
        "Request timed out.",
        "KeyError: 'label'",
        "503 Service Unavailable",
        "EMPTY_RESPONSE",
        "$ERROR$",
        "#VALUE!",
        '{"input": {"label": "yes"}, "why": "it is cut sh',
        "<think>yes</think>",
        "NOT_PARSABLE",
        "parse_error",
        "<unparseable>",
        "ERROR",
        "[invalid]",
        "Error code: 429 - too many requests",
        '{"error": "overloaded"}',
        '{"label": null, "why": "unclear"}',
        '{"why": "The answer is yes, or perh',
        "<think>Answer: yes, or perh",
    ],
)
def test_a_non_answer_is_no_label(text):
    for classes in (None, ["yes", "no"]):
        labels = cc.read(of("yes", "no", text, text), classes=classes)
        assert labels.table["label"].to_list() == ["yes", "no"]
        assert labels.to_dict()["left_out"] == {"with no label": 2}
        assert "Took 2 answers for no label" in labels.notices[0]


def test_a_non_answer_can_be_a_class():
    rows, gold = of("yes", "no", "ERROR"), pl.DataFrame({"task": [2], "label": ["error"]})
    for options in ({"gold": gold}, {"classes": ["yes", "no", "ERROR"]}, {"exact_labels": True}):
        assert cc.read(rows, **options).to_dict()["labels"] == 3
    assert "--missing 'error'" in cc.read(of("yes", "no", "error")).notices[0]


@pytest.mark.parametrize("text", ["Lo siento, no puedo ayudar con eso.", "UNKNOWN", "OFF_TOPIC", "[other]"])
def test_a_class_unlike_the_others_is_pointed_out(text):
    assert f"--missing {text!r}" in cc.read(of("yes", "no", text)).notices[0]


def test_short_phrases_that_never_recur_are_free_text():
    with pytest.raises(cc.InputError, match="free text: 150 hardly recur"):
        cc.read(of(*(f"seems {n}" for n in range(150))))


def test_missing_applies_to_what_is_inside():
    for classes in (None, ["yes", "no"]):
        labels = cc.read(of("yes", "no", "Answer: N/A"), missing="n/a", classes=classes)
        assert labels.notices == ("Left out 1 row with no label.",)


def test_free_text_is_refused_until_the_classes_are_stated():
    rows = judged("{y}, going by the end of note {n}.")
    with pytest.raises(cc.InputError, match=r"free text.*--classes"):
        cc.read(rows)
    assert cc.read(rows, classes=["yes", "no"]).table["label"].to_list() == [TRUTH[task] for task in rows["task"]]


@pytest.mark.parametrize(
    "text",
    ["yes or no", "not yes", "Yes, but on balance no.", "Yes.\nNo.", "[[yes]] or [[no]]", '["yes", "no"]', "nope"],
)
def test_no_class_is_guessed(text):
    labels = cc.read(of("yes", text), classes=["yes", "no"])
    assert labels.table["label"].to_list() == ["yes"]
    assert f"not among the classes: {text!r}" in labels.notices[0]


def test_many_different_reasons_are_not_many_classes():
    texts = [json.dumps({"why": f"cue {n}", "label": n % 2}) for n in range(20_001)]
    assert cc.read(of(*texts)).classes.to_list() == ["0", "1"]


def test_stated_classes_keep_their_order_their_spelling_and_the_type():
    labels = cc.read(of("LOW", "high"), classes=["low", "mid", "high"])
    assert (labels.classes.to_list(), labels.table["label"].to_list()) == (["low", "mid", "high"], ["low", "high"])
    assert cc.read(of(1, 3, 9), classes=range(3, 0, -1)).classes.to_list() == [3, 2, 1]
    assert cc.read(of(True), classes=[True, False]).classes.to_list() == [True, False]
    assert cc.read(of("b", "a")).classes.to_list() == ["a", "b"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classes": "yes,no"}, "must list"),
        ({"classes": 2}, "must list"),
        ({"classes": ["yes"]}, "two names or more"),
        ({"classes": ["yes", "Yes"]}, "twice"),
        ({"classes": ["yes", "NA"], "missing": "na"}, "twice"),
        ({"classes": ["cat", "dog"]}, "no labels to read.*not among the classes: 'yes'"),
        ({"classes": ["yes", "no"], "gold": of("maybe").drop("worker")}, "known answers have 'maybe'"),
    ],
)
def test_bad_classes(options, message):
    with pytest.raises(cc.InputError, match=message):
        cc.read(of("yes"), **options)


def test_the_flag_takes_names_or_a_number(command, save):
    path = save(judged("{y}", "{y}.", "{y}").write_csv())
    for words in (["3"], ['yes,no,"so, so"'], ["yes,no", "--classes", "maybe"]):
        run = command("simulate", "--classes", *words, path, "--tasks", 5, "--json")
        assert json.loads(run.out)["settings"]["classes"] == 3
    assert "two names or more" in command("aggregate", path, "--classes", 3).err


@given(st.lists(st.sampled_from([*"{}[]()*`'\":.,\n <>\\", "yes", "label", "Answer", "</think>", "```", " is "])))
def test_any_text_is_a_class_or_nothing(parts):
    assert named_class("".join(parts), by_key(["yes", "no"])) in (None, "yes")
