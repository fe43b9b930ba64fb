"""Which class each spelling of a label stands for. This needs only the spellings and their counts, as Spark has."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import islice

from crowdcost.core.errors import InputError
from crowdcost.core.phrases import counted
from crowdcost.core.questions import BETWEEN_TAGS, NO_TAGS
from crowdcost.formats.cleaning.rules import INVISIBLE, LIKE_MISSING, class_key
from crowdcost.formats.cleaning.tags import check_for_tag_lists, tags_in
from crowdcost.formats.faults import FREE_TEXT, MOST_CLASSES, listed, shown
from crowdcost.formats.options import Options
from crowdcost.formats.replies.non_answers import non_answers
from crowdcost.formats.replies.reading import by_key, named_class
from crowdcost.formats.replies.statements import statements
from crowdcost.formats.replies.unstated_classes import answers_in, declared_answer, hardly_recurs, is_long
from crowdcost.formats.replies.unwrapping import OBJECT_START, unwrapped

# With fewer, sentences may be long names of classes in a small pilot.
_ENOUGH_SENTENCES = 5
_ENOUGH_PHRASES = 100
_KEEP_ADVICE = " --classes keeps any that is a class."


def merge_spellings(
    counts: Mapping[str, int], options: Options, known: Collection[str] = ()
) -> tuple[dict[str, str | None], list[str]]:
    """Each spelling's class, or `None` for no label; and notices.

    `known` are the spellings in known answers. `counts` is 0 for one that only they use.
    """
    exact = options.exact_labels
    missing = {class_key(word.strip(), exact) for word in options.missing}
    texts = {spelling: spelling if exact else spelling.strip().strip(INVISIBLE) for spelling in counts}
    texts = {one: text for one, text in texts.items() if text.strip() and class_key(text, exact) not in missing}
    uses = {} if exact or options.tags else {text: counts[one] for one, text in texts.items()}
    doubts = check_for_tag_lists(uses, options.classes)
    if options.classes:
        names, notices = _among_stated(texts, counts, options, known, missing)
    else:
        inner = texts if exact else answers_in(texts, counts, known)
        unclear = {spelling for spelling in texts.keys() - inner.keys() if likely_key(spelling) not in missing}
        inner = {spelling: text for spelling, text in inner.items() if class_key(text, exact) not in missing}
        names, notices = _only_answers(_commonest(inner, counts, exact), counts, known, exact)
        notices += _no_label(unclear, counts, "having no one plain reading", _KEEP_ADVICE)
    if (size := len(set(names.values()))) > MOST_CLASSES:
        raise too_many_classes(size)
    if merged := sorted((name, spelling) for spelling, name in names.items() if name != spelling):
        pairs = listed((f"{shown(spelling)} as {shown(name)}" for name, spelling in merged[:5]), 5, str, len(merged))
        notices.insert(0, f"Read {pairs}. --exact-labels keeps such spellings apart.")
    return {spelling: names.get(spelling) for spelling in counts}, [*notices, *doubts]


def likely_key(text: str) -> str:
    """The key of the class that a text probably gives, for telling what a column holds."""
    core = unwrapped(text).text
    if core.isalnum() or not (parts := statements(core)):
        return class_key(core)
    return class_key(declared_answer(parts) or unwrapped(parts[-1].text).text)


def check_variety(spellings: Collection[str], options: Options) -> None:
    """Refuse a column of ids or of text before the work of unwrapping all of it."""
    if len(spellings) > 2 * MOST_CLASSES and not options.classes and not options.tags:
        first = [text for text in islice(spellings, MOST_CLASSES + MOST_CLASSES // 2) if text]
        if options.exact_labels or len({likely_key(text) for text in first}) > MOST_CLASSES:
            check_for_tag_lists(dict.fromkeys(first, 1), ())
            raise too_many_classes(len(spellings))


def too_many_classes(count: int) -> InputError:
    return InputError(f"Found {count:,} different labels, and the limit is {MOST_CLASSES:,} classes. {FREE_TEXT}")


def _among_stated(
    texts: Mapping[str, str], counts: Mapping[str, int], options: Options, known: Collection[str], missing: set[str]
) -> tuple[dict[str, str], list[str]]:
    if options.exact_labels:
        names = {spelling: text for spelling, text in texts.items() if text in options.classes}
    else:
        classes = by_key(options.classes)
        found = {spelling: named_class(text, classes) for spelling, text in texts.items()}
        names = {spelling: classes[class_key(text)] for spelling, text in found.items() if text is not None}
    outside = {spelling for spelling in texts.keys() - names.keys() if likely_key(spelling) not in missing}
    if options.keeps_strays:
        failed, _ = non_answers(outside)
        names |= {spelling: texts[spelling] for spelling in outside - failed}
        return names, list(_no_label(failed, counts, "a refusal or a failure", ""))
    if strays := sorted(outside.intersection(known)):
        raise InputError(f"The known answers have {listed(strays, 5)}, which --classes does not.")
    return names, list(_no_label(outside, counts, "not among the classes", ""))


def _only_answers(
    names: Mapping[str, str], counts: Mapping[str, int], known: Collection[str], exact: bool
) -> tuple[dict[str, str], list[str]]:
    """What a known answer has is a class, whatever it looks like, unless it is an object."""
    known_classes, classes = {names[spelling] for spelling in known if spelling in names}, set(names.values())
    if not exact and (unread := sorted(filter(OBJECT_START.search, known_classes))):
        raise InputError(f"The known answer {shown(unread[0])} is not one choice.")
    failed, doubtful = (set(), set()) if exact else non_answers(classes)
    outside = {spelling for spelling, name in names.items() if name in failed and name not in known_classes}
    kept = {spelling: name for spelling, name in names.items() if spelling not in outside}
    if not exact:
        _refuse_free_text(kept, counts, known_classes)
    notices = list(_no_label(outside, counts, "a refusal or a failure", _KEEP_ADVICE))
    if suspects := sorted(
        doubtful - known_classes | {name for name in classes if name.strip().casefold() in LIKE_MISSING}
    ):
        advice = f"If it means no label, pass --missing {shown(suspects[0])}."
        notices.append(f"Kept {listed(suspects)} as a class. {advice}")
    return kept, notices


def _commonest(texts: Mapping[str, str], counts: Mapping[str, int], exact: bool) -> dict[str, str]:
    groups = defaultdict[str, Counter[str]](Counter)
    for spelling, text in texts.items():
        groups[class_key(text, exact)][text] += counts[spelling]
    names = {key: min(group, key=lambda text: (-group[text], text)) for key, group in groups.items()}
    return {spelling: names[class_key(text, exact)] for spelling, text in texts.items()}


def _refuse_free_text(names: Mapping[str, str], counts: Mapping[str, int], known_classes: set[str]) -> None:
    """Most of the would-be classes are sentences that hardly anybody repeats, or most labels phrases given once."""
    uses = Counter[str]()
    for spelling, name in names.items():
        uses[name] += counts[spelling]
    rare = sorted(
        name
        for name, count in uses.items()
        if name not in known_classes and is_long(name) and hardly_recurs(name, count)
    )
    if len(rare) < _ENOUGH_SENTENCES or 2 * len(rare) <= len(uses):
        once = sorted(name for name, count in uses.items() if count == 1 and name not in known_classes and " " in name)
        rare = once if len(once) >= _ENOUGH_PHRASES and 2 * len(once) > uses.total() else []
    if rare:
        raise InputError(
            f"The labels look like free text: {len(rare):,} hardly recur, such as {shown(rare[0])}. "
            "If another column has the classes, name it with --label. If these start or end with a class, name the "
            "classes with --classes. --exact-labels takes each as a class."
        )


def _no_label(spellings: set[str], counts: Mapping[str, int], what: str, advice: str) -> Iterator[str]:
    if spellings:
        commonest = sorted(spellings, key=lambda spelling: (-counts[spelling], spelling))
        total = counted(max(sum(counts[spelling] for spelling in spellings), len(spellings)), "answer")
        yield f"Took {total} for no label, as {what}: {listed(commonest, 5)}.{advice}"


def merge_labels(
    counts: Mapping[str, int], options: Options, known: Collection[str] = ()
) -> tuple[dict[str, str | None], list[str]]:
    """`merge_spellings`, which for lists of tags applies to each tag. A list that holds a refusal is no label."""
    if not options.tags:
        return merge_spellings(counts, options, known)
    stated, missing = {class_key(tag): tag for tag in options.classes}, set(map(class_key, options.missing))
    lists = tags_in([text for text in counts if text.strip() and class_key(text) not in missing], stated)
    uses = Counter[str]()
    for text, tags in lists.items():
        uses.update(dict.fromkeys(tags, counts[text]))
    if len(uses) > MOST_CLASSES:
        raise InputError(f"Found {len(uses):,} different tags. {FREE_TEXT}")
    known_classes = [*options.classes, *(tag for text in known for tag in lists.get(text, ()))]
    names, notices = merge_spellings(
        dict.fromkeys(known_classes, 0) | uses, replace(options, classes=()), known_classes
    )
    if conflicting := sorted({name for name in names.values() if name and BETWEEN_TAGS in name}):
        raise InputError(
            f"A tag cannot hold {BETWEEN_TAGS}, which parts the tags of a list, as {shown(conflicting[0])} does."
        )
    names = {tag: name and stated.get(class_key(name), name) for tag, name in names.items()}
    strays = {name for name in names.values() if name and class_key(name) not in stated}
    if not stated or options.keeps_strays:
        strays = set()
    elif strays:
        notices.append(f"Passed over {listed(sorted(strays), 5)}, which --classes does not list as tags.")

    def spelled(tags: list[str]) -> str | None:
        own = {names[tag] for tag in tags}
        return None if None in own else BETWEEN_TAGS.join(sorted(map(str, own - strays))) or NO_TAGS

    return {text: spelled(lists[text]) if text in lists else None for text in counts}, notices
