"""How many tokens a reply may take. Little room keeps a call's ceiling low, but a model that thinks needs much."""

from crowdcost.connectors.llm.completions import Completion
from crowdcost.connectors.llm.lessons import Lessons

# Enough for most thoughts, and then more than the 25,000 that OpenAI advises.
_ROOM_TO_THINK, LARGEST_ROOM = 4_000, 32_000
_HEADROOM = 4  # Times the longest reply so far. The lengths of thoughts vary widely.


class Rooms:
    """`least` is ample for a reply with no thought. The user's own `max_tokens` is never passed."""

    def __init__(self, least: int, max_tokens: int | None, lessons: Lessons) -> None:
        self._least, self._max_tokens, self._lessons = min(least, max_tokens or least), max_tokens, lessons
        self._taken: int | None = None  # By a server that has refused more.
        self._after_cut = 0  # It stands in for the longest reply until one has finished.

    def usual(self) -> int:
        longest = self._lessons.longest
        room = _HEADROOM * longest or self._after_cut
        room = max(room, _ROOM_TO_THINK if longest > self._least else self._least)
        room = self._max_tokens or min(room, LARGEST_ROOM)
        return min(room, self._taken or room)

    def tight(self) -> int:
        """Just enough for the longest reply so far."""
        return min(self._max_tokens or max(self._lessons.longest or self._after_cut, self._least), self.usual())

    def more(self, room: int) -> int:
        """After a reply was cut off."""
        return self._max_tokens or (_ROOM_TO_THINK if 2 * room <= _ROOM_TO_THINK else LARGEST_ROOM)

    def less(self, room: int) -> int:
        """After a request was too large, as that may be for the room alone."""
        return max(room // 2, self._least)

    def note_taken(self, room: int, asked: int) -> None:
        """The server has taken a request with this room, perhaps after it refused the one that was `asked`."""
        if room < asked or room > (self._taken or room):
            self._taken = room

    def learn(self, completion: Completion) -> None:
        if completion.kind == "label":
            written = int(min(completion.usage.written, completion.room))
            self._lessons.longest = max(self._lessons.longest, written, 1)
        elif completion.kind == "cut_off":
            self._after_cut = self.more(completion.room)
