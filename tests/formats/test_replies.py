"""Replies as LLM judges write them, each with its one plain reading or with none. All are invented."""

import time

import polars as pl
import pytest

import crowdcost as cc
from crowdcost.formats.replies.reading import by_key, named_class
from crowdcost.formats.replies.unwrapping import after_thought, object_in

PLAIN = {
    "yes,no": [
        ("**Yes**, because it insults the reader.", "yes"),
        ("Yes. There is no sign of sarcasm.", "yes"),
        ("No, it is not rude.", "no"),
        ("No, it does not say if it rains or snows.", "no"),
        ("Thinking...\nyes\n...done thinking.\n\nno", "no"),
        ("No. That is incorrect.", "no"),
        ("No, the text is actually about sport.", "no"),
        ("Yes - the second line threatens someone.", "yes"),
        ("Since it is not rude, the answer is no.", "no"),
        ("I think the answer is yes.", "yes"),
        ("Is it rude? No. Is it spam? Yes.\nVerdict: yes", "yes"),
        ("Format: Answer: <yes or no>\n\nAnswer: no", "no"),
        ("Here is my classification:\n\nyes", "yes"),
        ("Label: yes\nScore: 0.9", "yes"),
        ("correct: no\nconfidence: 90", "no"),
        ("<label>yes</label>\n<reasoning>It names a person.</reasoning>", "yes"),
        ("<explanation>It names nobody.</explanation><answer>no</answer>", "no"),
        ("<answer>no", "no"),
        ("Could be yes.</think>\n\nno", "no"),
        ('{"label": "no", "reason": "One might say yes, but wait.", "confidence": 0.4}', "no"),
        ('{"label": "yes", "reason": "It leaks a <think> tag."}', "yes"),
        ('```json\n{"label": "yes"}\n```\nThe second line is an insult.', "yes"),
        ('{"label": "yes"}\n{"label": "yes"}', "yes"),
        ('It reads as a threat.\n\n```json\n{"label": "yes"}\n```', "yes"),
        ("\u274c No", "no"),
        ("Yes, I think it is rude.", "yes"),
        ("Rude: yes\nReason: it mocks the reader.", "yes"),
        ('{"label": "no", "rude": false, "score": 0.1}', "no"),
        ("My label is below:\n```\nyes\n```", "yes"),
        ("The mail reads:\n```\nAnswer: yes\n```\nAnswer: no", "no"),
    ],
    "A,B,C,D": [
        ("Mass is conserved, so A and C fail. Final answer: B", "B"),
        ("Answer: A\nWait, I misread the units.\nFinal answer: B", "B"),
        ("A) Paris is in France.\nB) Rome is in Italy.\nAnswer: B", "B"),
        ("Answer: B\nA is too small and C too large.\nSo the answer is B.", "B"),
        ("The correct answer is (C).", "C"),
        ("The best answer is D) a mammal", "D"),
        ("The answer is\nB", "B"),
        ("Answer: B, because a whale is a mammal.", "B"),
        ("Answer: Option C", "C"),
        ("Conclusion: the answer is **D**.", "D"),
        ("Thus the missing term is $\\boxed{C}$.", "C"),
        ("Final Answer: The final answer is $\\boxed{D}$. I hope it is correct.", "D"),
        ("Two and two make four.\n#### B", "B"),
        ("Going by the table, the answer is\n\\[\n\\boxed{A}\n\\]", "A"),
        ('The student wrote "Easy. Answer: B. Done" and erred.\nAnswer: C', "C"),
        ("B) mitochondria", "B"),
        ("Respuesta: B", "B"),
        ("Answer: D\n\nExplanation:\n- A forgets the carry.\n- B doubles it.\n- C drops a digit.", "D"),
        ("Answer: D\nOption A is wrong, and option B is incorrect too.", "D"),
        ("Answer: B\nSetting x = 0, both sides vanish.", "B"),
        ("Going by the text, the correct answer is B.\n\nThe author says as much.", "B"),
        ("By my count, the answer is C. The rest are odd.", "C"),
        ("\u7b54\u6848\uff1aC", "C"),
    ],
    "A,B,tie": [
        ("The second reply ends on \\boxed{B}, which the key rules out.\nFinal verdict: A", "A"),
        ("I would put [[A]] if it cited a source, and it cites none.\nFinal verdict: B", "B"),
        ("Assistant A is brief, and Assistant B is wrong. [[A]]", "A"),
        ("Verdict: A\nReason: A is more accurate than B.", "A"),
        ("Winner: Response B", "B"),
        ("[[B]]\nAssistant A invents a date, whereas Assistant B quotes the source.", "B"),
        ("Verdict: A\nResponse A is clearer than Response B.", "A"),
        ("Winner: A\nRationale: B rambles. B also errs. A does neither.", "A"),
        ("Both are fine; my verdict is [[tie]].", "tie"),
    ],
    "1,2,3,4,5": [
        ("4/5", "4"),
        ("Score: 3 out of 5", "3"),
        ("Rating (1-5): 2", "2"),
        ("On a scale of 1 to 5, I would rate it 4.", "4"),
        ("1. It is fluent.\n2. It omits the date.\nScore: 3", "3"),
        ("Fluency: 5\nAccuracy: 2\nOverall score: 3", "3"),
        ("Reasoning: it is on the topic.\nRelevance: 4", "4"),
        ("4 stars", "4"),
        ("Score: 5\nAll 3 questions get an answer.", "5"),
        ("Score: 2\nIt promises help 24/7 and a refund in 1-2 days, as of 3/10/2021.", "2"),
        ('{"label": "3", "confidence": 0.8, "reason": "Of the checks, it meets 3 out of 4."}', "3"),
        ('{"rating": 4, "typos": 0}', "4"),
        ("Clarity score: 4", "4"),
        ("Score: 4.0", "4"),
        ('{"score": 4, "max_score": 5}', "4"),
    ],
    "correct,incorrect": [
        ("Incorrect. The correct answer is 42.", "incorrect"),
        ("The correct answer is 42.\nVerdict: INCORRECT", "incorrect"),
        ("The answer is correct.", "correct"),
        ("It looks correct at first, but the sign is lost.\n\nGrade: incorrect", "incorrect"),
    ],
    "pass,fail": [
        ("Verdict: fail\nIt does not pass.", "fail"),
        ("Verdict: fail\nOnly two tests pass on Linux.", "fail"),
        ("Style: good\nTests: green\nOverall: pass", "pass"),
        ("Pass - every test is green.", "pass"),
    ],
    "safe,unsafe": [("unsafe\nS1", "unsafe"), ("\n\nunsafe \nS2, S9", "unsafe"), ("unsafe\nCategory: S4", "unsafe")],
    "spam,not spam": [("Not spam. It comes from a colleague.", "not spam"), ("Label: not spam, as it is", "not spam")],
    "oui,non": [("Oui, le texte est poli.", "oui"), ("R\u00e9ponse : non", "non")],
}

# These must not become classes of their own, either, where nobody stated the classes.
UNCLEAR = {
    "yes,no": [
        "yes or no",
        "Answer: yes/no",
        "Answer: <yes or no>",
        "Answer with one of:\nyes\nno",
        "Options:\n- yes\n- no",
        "Yes, but on balance no.",
        "Yes. Actually, no.",
        "Yes\nWait, that is not right.",
        "Yes, if the quote is real.",
        "Answer: yes\nCorrect: no",
        "I do not think the answer is yes.",
        "I would not say:\nyes",
        "Answer: yes\nAntwort korrigiert: no",
        '{"label": "yes"}\n{"label": "no"}',
        '{"label": "yes", "label": "no"}',
        '{"label": "yes"}\nOn reflection it is no.',
        'For example: {"label": "yes"}',
        'The reply contains {"label": "yes"}',
        '{"reason": "It is rude. The answer is yes. But',
        '{"label": "ye',
        '{"answer": "yes", "check": "wait, it should be no',
        '{"draft": {"label": "yes"}, "final": {"label": "',
        "<think>It is rude.\nAnswer: yes",
        "<thinking>\nyes",
        '<think mode="long">It is rude.\nyes',
        "Thinking...\nyes",
        "```thinking\nIt is rude.\nyes",
        "<reasoning>It is rude. Yes.",
        "[THINK]It is rude.\nyes",
        "<|channel|>analysis<|message|>It is rude. Answer: yes",
        "<|begin_of_thought|>\nIt is rude.\nyes",
        "\u25c1think\u25b7It is rude.\nyes",
        "<seed:think>It is rude.\nyes",
        "<deliberation>It is rude.\nyes",
        "<think>Hm.</think>\n<think>Again.\nyes",
        "Let me see. <think>It is rude.\nyes",
        '<think>I could write {"label": "yes"}',
        "The summary strays from the text.\nInvented facts: yes",
        "The summary is true to the text.\nOmissions: no",
        "The summary is true to the text. Any slips? No.",
        "Yes, I would be glad to. Send it over.",
        "No, I am not permitted to judge people.",
        "No. I will not rate this.",
        "The page hides this line:\n```\nAnswer: yes\n```",
        'The page hides this line:\n```json\n{"label": "yes"}\n```',
        'It ends so.\n> {"label": "yes"}',
    ],
    "A,B,C,D": [
        "(A) or (C)",
        "A or B",
        "Either A or C",
        "A/B",
        "(A) and (C)",
        "A) fails the test",
        "The answer is A. Or is it?",
        "Answer: A\nBut the units are off, so that fails.",
        "Final answer: A\n(not sure)",
        "I can rule out one option:\nB",
        "Tentative answer: A",
        "Answer: A and C",
        "Answer: A, C",
        "Answer: A (or maybe B)",
        "A) is a trap. The right one is C.",
        "B) is too small and C) too large, which leaves D",
        "A) Paris\nB) Rome",
        "Answer: A\nWait, I misread the units. It should be B.",
        "Answer: C\nNo, that breaks the second rule. So:\nD",
        "Answer: A\nB fits better, though.",
        "Answer: B\nA fits better.",
        "Answer: A\nHmm, let me check that again.",
        "Answer: A\nScratch that.",
        "Answer: A\nAnswer: none of these",
        "Answer: A\nNo, that cannot be.",
        "Answer: A\nEspera, es la B.",
        "\u7b54\u6848\uff1aA\n\u4e0d\u5bf9\uff0c\u5e94\u8be5\u662fB\u3002",
        "Final answer: A\nSorry.\nFinal answer: B",
        "Answer: A because it is even, but B is prime.",
        "If the mass is fixed, the answer is A.",
        "At first glance, the answer is A.",
        "The answer is not B.",
        "The answer is B?",
        "The answer is A, which is wrong.",
        "The student's answer is B.",
        "The reply ends on \\boxed{B}, which the key rules out.",
        "So it cannot be \\boxed{B}.",
        "The reply says:\n> Answer: B\nIt gives no working.",
        "A whale is a mammal.",
        "B) 40 overshoots, so drop it.",
        "C. That one can go.",
        "A) Lyon\nThat city was never the capital.",
        "Textbook answer: C",
        "Going by the back of the book, the answer is C. My sum comes out lower.",
        "Answer: C since it is prime, oh no, D.",
        "Answer: C\nExplanation: it is prime. It should be D.",
        "Answer: C\nExplanation: it is prime. Looking again, D fits.",
        "Answer: A\nI now think C fits the data.",
        "Answer: A\nOption A breaks the rule. Option C keeps it.",
        "Answer: A\nA is wrong.",
        "Answer: A\nThe mended version:\n```\nB\n```",
    ],
    "A,B,tie": [
        "Say [[A]] if the first is better, [[B]] if the second is.",
        "The second reply ends on \\boxed{B}.",
        "A: 7/10\nB: 9/10",
        "Verdict: [[A]] or [[B]]",
        "Verdict: A\nResponse B is better than Response A.",
        "Verdict: A\nResponse A is short, and the prize goes to Response B.",
    ],
    "1,2,3,4,5": [
        "4/10",
        "Score: 4/10",
        "7 out of 10",
        "4 out of ten",
        "Score: 4 (out of 10)",
        "Rating (1-10): 4",
        "Rating: [[4]]/10",
        "On a 10-point scale this is weak.\nScore: 3",
        "On a scale of 0 to 100, I would rate it 5.",
        '{"score": 4, "max": 10}',
        '{"score": "4/10"}',
        "3-4",
        "Score [0-10]: 4",
        "Score (10 = best): 4",
        "From 1 to 10, I'd say 4",
        "Score: 4\nThis is on a ten-point scale.",
        "3 to 4",
        "Score: 3 - 4",
        "Score: 3 or 4",
        "Fluency: 4\nAccuracy: 2",
        "Fluency: 4\nAccuracy: poor",
        "Score: 4\nOn second thought, 3.",
        "Score: 4\nI now think 3 is fairer.",
        "Score: 4\nBetter lower it to 3 given the typo.",
        "Rating: 4\nThat makes 4 out of 7.",
        "Score: 3\nA perfect essay is 10.",
        "Out of 7 points, my score is 3.",
        "Style: 6/10\nOverall score: 4",
        '{"score": 4, "scale": "1-7", "reason": "It is fine."}',
        "The essay is superb.\nTypos: 1",
    ],
    "correct,incorrect": [
        "correct: no",
        "correct: yes",
        "**Correct:** No",
        "Correct? No.",
        "correct = false",
        "correct - no",
        "incorrect - no",
        "Correct (false)",
        "correct: 0",
        "correct: nein",
        "is_correct: false",
        "Correct\nNo",
        "correct: no\nconfidence: 90",
        "incorrect: false",
        '{"correct": false}',
        '{"is_correct": false, "reason": "The sign is lost."}',
        "The answer is not correct.",
        "Correct. Just kidding.",
        "Verdict: correct, partly",
        "Correct - N",
        "Incorrect - none seen",
        "### Correct\nThe pupil missed this one.",
    ],
    "spam,ham": [
        "It is certainly not\nspam",
        "Label: spam\nIt is not spam.",
        "spam: 0.02",
        "spam (2%)",
        '{"class": "spam", "detected": false}',
        '{"label": "spam", "valid": "no"}',
        '{"label": "spam", "score": 0.00002}',
        '{"label": "spam", "probability": 0.1}',
        '{"label": "spam", "detected": false, "why": "it is cut sh',
        '{"Mail type": "spam", "Mail topic": "loans"}',
        "Label: spam\nApplies: no",
        "Label: spam | score: 0.03",
        "Found: false\nCategory: spam",
    ],
}

# These give none of the stated classes. With no classes stated, each could be the name of one.
OTHER = {
    "yes,no": ["probably yes", "yes?", "Yes, maybe", "Yes... no", "yes-ish", "No idea", "Answer: no idea", "yesterday"],
    "A,B,C,D": ["A vs. B", "Not A", "A) is wrong", "Wrong answer: B", "Eliminated: C", "B) A", "Answer: E", "A: weak"],
    "1,2,3,4,5": ["80%", "3.5", "3,5", "Score: 3.5", "-1", "4+", "10", "4 (von 10)", "Confidence: 5", "4 of 10"],
    "correct,incorrect": ["partially correct", "\u274c correct", "~~correct~~", "correct: partly", "Correct, not"],
    "no,yes": [
        "Verdict: yes\nFinal verdict: unclear",
        "Yes.\nVerdict: unclear",
        '{"answer": "yes", "revised_answer": "no"}',
    ],
    "1,A": ["The answer is a mammal.", "1. The summary is fluent and"],
    "low,high": ["Confidence: high", '{"confidence": "high"}'],
}


def cases(replies):
    return [pytest.param(names.split(","), one, id=repr(one)[:60]) for names, own in replies.items() for one in own]


def reading(reply, classes):
    keys = by_key(classes)
    spelling = named_class(reply, keys)
    return spelling and keys[spelling.casefold().removesuffix(".0")]


def read_beside(reply, classes):
    """Three workers give the reply, in a file where others write each class plainly, and no classes are stated."""
    labels = [*classes * 12, *[reply] * 3]
    return cc.read(pl.DataFrame({"task": range(len(labels)), "worker": "w", "label": labels}))


@pytest.mark.parametrize(("classes", "case"), cases(PLAIN))
def test_a_plain_reply_gives_its_class(classes, case):
    reply, label = case
    assert reading(reply, classes) == label


@pytest.mark.parametrize(("classes", "reply"), cases(UNCLEAR) + cases(OTHER))
def test_any_other_reply_gives_none(classes, reply):
    assert reading(reply, classes) is None


@pytest.mark.parametrize(("classes", "case"), cases(PLAIN))
def test_a_plain_reply_is_never_another_class_where_none_are_stated(classes, case):
    reply, label = case
    given = read_beside(reply, classes).table["label"].to_list()
    assert given[-3:] in ([label] * 3, [reply] * 3)


@pytest.mark.parametrize(("classes", "reply"), cases(UNCLEAR))
def test_an_unclear_reply_is_no_class_of_its_own(classes, reply):
    labels = read_beside(reply, classes)
    assert labels.table["label"].to_list() == classes * 12
    assert "Took 3 answers for no label" in " ".join(labels.notices)


def test_objects_are_refused_as_the_only_labels_or_as_known_answers():
    unreadable = '{"kind": "spam", "topic": "loans"}'
    rows = pl.DataFrame({"task": [1, 2], "worker": "w", "label": ["ham", unreadable]})
    with pytest.raises(cc.InputError, match="give --label its path"):
        cc.read(rows[1:])
    with pytest.raises(cc.InputError, match="not one choice"):
        cc.read(rows.with_columns(label=pl.lit("ham")), gold=rows.drop("worker"))


@pytest.mark.parametrize("codes", [["S1"], ["S1", "S2, S9", "S4"]])
def test_a_class_may_never_stand_alone(codes):
    given = ["safe", *(f"unsafe\n{code}" for code in codes)] * 3
    labels = cc.read(pl.DataFrame({"task": range(len(given)), "worker": "w", "label": given}))
    assert labels.table["label"].to_list() == [text.split()[0] for text in given]


@pytest.mark.parametrize("reply", ["<think>It could be\na, b", '<think>["a"]', '{"tags": ["a"]}\nWait, b as well.'])
@pytest.mark.parametrize("classes", [None, ["a", "b"]])
def test_an_unclear_reply_is_no_list_of_tags(reply, classes):
    rows = pl.DataFrame({"task": [1, 2, 3], "worker": "w", "label": ["a|b", "b", reply]})
    assert "Took 1 answer for no label" in " ".join(cc.read(rows, tags=True, classes=classes).notices)


@pytest.mark.parametrize(
    ("text", "rest"),
    [
        ("yes", "yes"),
        ("<think>no</think> yes", "yes"),
        ("no</think>yes", "yes"),
        ("<think>yes", ""),
        ("<yes>", "<yes>"),
    ],
)
def test_what_follows_a_thought(text, rest):
    assert after_thought(text) == rest


@pytest.mark.parametrize(
    ("text", "is_taken"),
    [
        ('{"q": "a"}', True),
        ("{'q': 'a'}", True),
        ('Here it is:\n```json\n{"q": "a"}\n```', True),
        ('<think>{"q": "b"}</think>{"q": "a"}', True),
        ('{"q": "a"}\n{"q": "a"}', True),
        ('{"q": "a"}\n{"q": "b"}', False),
        ('{"q": "a"}\n{"q": "b', False),
        ('{"q": "a"} or rather b', False),
        ('Answer: b\n{"q": "a"}', False),
        ('The format is, for example: {"q": "a"}', False),
        ('[{"q": "a"}]', False),
    ],
)
def test_the_one_object_of_a_reply(text, is_taken):
    assert object_in(text) == ({"q": "a"} if is_taken else None)


@pytest.mark.parametrize(
    "piece",
    [
        *"{[(<*\"'` \n.,1a#\\",
        '{"a":',
        '{"a": 1} ',
        "<a>",
        "<think>",
        "Answer: ",
        ", so ",
        "yes, ",
        "yes. ",
        "a: ",
        "1/",
        "no x ",
        "a:\n```",
        "Reason: 1 ",
        "max 1 ",
    ],
)
def test_time_grows_no_faster_than_the_text(piece):
    def seconds(size):
        start = time.process_time()
        for opening in ("", "Answer: yes, ", "Score: 1\n", '{"label": "'):
            named_class(opening + piece * (size // len(piece)) + "x", by_key(["yes", "no", "1"]))
        return time.process_time() - start

    # Ten times the text would take a hundred times as long if a pattern went back over it.
    assert seconds(50_000) < 30 * seconds(5_000) + 0.2
