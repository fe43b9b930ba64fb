"""One spelling for each list of tags."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace

from crowdcost.core.errors import InputError
from crowdcost.core.questions import BETWEEN_TAGS, NO_TAGS
from crowdcost.formats.cleaning.rules import class_key
from crowdcost.formats.cleaning.spellings import merge_spellings
from crowdcost.formats.cleaning.tags import tags_in
from crowdcost.formats.faults import FREE_TEXT, MOST_CLASSES, listed, shown
from crowdcost.formats.options import Options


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
    vouched = [*options.classes, *(tag for text in known for tag in lists.get(text, ()))]
    names, notices = merge_spellings(dict.fromkeys(vouched, 0) | uses, replace(options, classes=()), vouched)
    if torn := sorted({name for name in names.values() if name and BETWEEN_TAGS in name}):
        raise InputError(f"A tag cannot hold {BETWEEN_TAGS}, which parts the tags of a list, as {shown(torn[0])} does.")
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
