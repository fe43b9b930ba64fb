"""Reading a model's answer."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jobs.provider import completion

from crowdcost.connectors.llm.completions import read_completion
from crowdcost.connectors.llm.prices import Tariff
from crowdcost.specification.questionnaire import Questionnaire

CLASSES = Questionnaire.checked(["good", "not good", "1", "10", "C*", "true", "label", "n\u00e9", "e"])
TARIFF = Tariff(input=2, output=10, cached=1, cache_extra=0.5)


def read(*arguments, **options):
    return read_completion(completion(*arguments, **options), CLASSES)


@pytest.mark.parametrize(
    ("text", "label"),
    [
        (" GOOD\n", "good"),
        ("**Good.**", "good"),
        ('"Not good".', "not good"),
        ("**Label:** good", "good"),
        ("ｇｏｏｄ", "good"),
        ("10.0", "10"),
        ("C*", "C*"),
        ('{"label": 10}', "10"),
        ('{"label": true}', "true"),
        ('```json\n{"sentiment": "good"}\n```', "good"),
        ("<think>Perhaps good.</think>\nnot good", "not good"),
        ([{"type": "text", "text": "good"}], "good"),
        ('{"label": "1", "reason": "It is good 24/7, so 2 out of 3."}', "1"),
        ('{"label": "good", "reason": "it is', None),
        ("It is hardly good", None),
        ("good or not good", None),
        ("good?", None),
        ("-1", None),
        (".1", None),
        ('{"label": ["good", "1"]}', None),
        ("<think>good", None),
        ("[" * 10**5, None),
        (None, None),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_an_answer_is_a_class_or_nothing(text, label):
    assert read(text).label == label


@pytest.mark.parametrize(
    ("ending", "kind"),
    [
        ("stop", "labelled"),
        ("STOP", "labelled"),
        ("eos", "labelled"),
        (None, "labelled"),
        ("length", "cut_off"),
        ("MAX_TOKENS", "cut_off"),
        ("error", "broken"),
        ("insufficient_system_resource", "broken"),
        ("a word that is new", "broken"),
        ("content_filter: RECITATION", "refused"),
    ],
)
def test_only_a_reply_that_finished_is_a_label(ending, kind):
    found = read('{"label": "1"}', reason=ending)
    assert (found.ending, found.label) == (kind, "1" if kind == "labelled" else None)


@pytest.mark.parametrize("field", ["reasoning_content", "reasoning"])
@pytest.mark.parametrize(
    ("content", "thought", "ending", "label"),
    [
        ("", '{"label": "good"}', "stop", "good"),
        (None, "Good", "stop", "good"),
        ("not good", '{"label": "good"}', "stop", "not good"),
        ("", '{"label": "good"}', "length", None),
        ("", 'A first draft is {"label": "good"}', "stop", None),
        ("", '{"label": "good"} is one option, but maybe not {hmm}', "stop", None),
        ("", "Let me think.\nAnswer: good", "stop", None),
    ],
)
def test_reasoning_counts_only_if_it_is_the_bare_answer(field, content, thought, ending, label):
    assert read(content, reason=ending, **{field: thought}).label == label


@pytest.mark.parametrize(
    ("stated", "confidence"),
    [
        ("0.8", 0.8),
        ("1", 1),
        ("85", 0.85),
        ('"85%"', 0.85),
        ('"high"', None),
        ("-1", None),
        ("true", None),
        ("NaN", None),
    ],
)
def test_a_stated_confidence(stated, confidence):
    assert read(f'{{"label": "good", "Confidence": {stated}}}').stated_confidence("confidence") == confidence


@pytest.mark.parametrize(
    ("text", "tokens", "chance"),
    [
        ("Not good", [("Not", 0.5), (" good", 0.8), ("<|im_end|>", 0.1)], 0.4),
        ('{"label": "good"}', [("```json\n", 0.1), ('{"label":', 0.2), (' "go', 0.7), ('od"', 0.9), ("}", 0.3)], 0.63),
        ('{"label": "label"}', [('{"', 0.1), ("label", 0.2), ('": "', 0.3), ("label", 0.6), ('"}', 0.3)], 0.6),
        ('{"label": "n\\u00e9"}', [('{"label": "', 0.1), ("n", 0.5), ("\\u00e9", 0.5), ('"}', 0.3)], 0.25),
        ('{"label": "e", "reason": "e"}', [('{"label": "', 1), ("e", 0.6), ('", "reason": "', 1), ('e"}', 0.9)], 0.6),
        ("e", [("e", 0.7), (" end", 0.1)], 0.7),
        ("good", [("fine", 0.7)], None),
        ("good", None, None),
    ],
)
def test_confidence_is_the_chance_of_the_labels_own_tokens(text, tokens, chance):
    assert read(text, tokens=tokens).chance == pytest.approx(chance)


def test_an_object_that_names_no_tag_is_not_the_answer_none():
    tags = Questionnaire.checked(["spam", "rude"], True)
    assert read_completion(completion('{"error": false}'), tags).label is None
    assert read_completion(completion('{"tags": []}'), tags).label == "none"


def test_a_character_can_be_split_between_tokens():
    body = completion("n\u00e9", tokens=[("n", 0.5), ("\ufffd", 0.5), ("\ufffd", 0.8)])
    for token, byte in zip(body["choices"][0]["logprobs"]["content"], "n\u00e9".encode(), strict=True):
        token["bytes"] = [byte]
    assert read_completion(body, CLASSES).chance == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("further", "cost"),
    [
        ({"total_tokens": 150, "prompt_tokens_details": {"cached_tokens": 40}}, 60 * 2 + 40 * 1 + 50 * 10),
        ({"prompt_cache_hit_tokens": 40, "prompt_cache_miss_tokens": 60}, 60 * 2 + 40 * 1 + 30),
        ({"prompt_cache_hit_tokens": 40, "prompt_tokens_details": {"cached_tokens": 40}}, 60 * 2 + 40 * 1 + 30),
        ({"prompt_tokens_details": {"cache_write_tokens": 40}}, 60 * 2 + 40 * 2.5 + 30),
        ({"cost": 7, "cost_details": {"upstream_inference_cost": 7}}, 7),
        ({"cost": 0}, 0),
        ({"cost": 1, "is_byok": True, "cost_details": {"upstream_inference_cost": 20}}, 21),
        ({"cost": 1, "is_byok": True}, 230),
        ({"cost": {"total_cost": 7}}, 7),
        ({"cost_in_usd_ticks": 7 * 10**10}, 7),
        ({"cost": -1}, 230),
    ],
)
def test_what_a_call_cost(further, cost):
    body = completion("good", usage=(100, 3))
    body["usage"] |= further
    assert read_completion(body, CLASSES).usage.cost(TARIFF, in_dollars=True) == cost


def test_a_cost_in_dollars_is_not_booked_as_another_currency():
    body = completion("good", usage=(100, 3))
    body["usage"]["cost"] = 7
    assert read_completion(body, CLASSES).usage.cost(TARIFF, in_dollars=False) == 230


ANY = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.sampled_from(["good", "\ud800", ""]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["text", "content"]), inner),
)


@given(content=st.just("good") | ANY, token=st.just("good") | ANY, logprob=ANY, raw=ANY, used=ANY)
def test_no_malformed_part_loses_a_paid_answer(content, token, logprob, raw, used):
    body = completion(content)
    body["choices"][0]["logprobs"] = {"content": [{"token": token, "logprob": logprob, "bytes": raw}]}
    body["usage"]["prompt_tokens"] = used
    found = read_completion(body, CLASSES)
    assert found.label == "good" or content != "good"
    assert 0 <= (found.chance or 0) <= 1 and 0 <= (found.usage.cost(TARIFF, in_dollars=True) or 0) < 1e15
