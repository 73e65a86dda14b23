"""The text of ids, a piece at a time as they are generated."""

from __future__ import annotations

from collections.abc import Callable, Sequence


class Text:
    """Gives pieces that never end inside a character, and that end before any `stop` string.

    The text continues that of the ids `before` it.
    """

    def __init__(
        self,
        decode: Callable[[list[int]], str],
        before: Sequence[int] = (),
        stop: Sequence[str] = (),
    ) -> None:
        self._decode, self._stop = decode, stop
        # A token's text can depend on the one before it, so each piece is decoded after the last.
        self._previous = list(before)
        self._pending: list[int] = []
        #: Text that may turn out to begin a stop string.
        self._held = ""
        self.is_stopped = False

    def add(self, ids: Sequence[int], *, is_last: bool = False) -> str:
        """The text that is certain now and was not before, which may be none."""
        self._pending += ids
        whole = self._decode(self._previous + self._pending)
        earlier = self._decode(self._previous)
        # Half a character can make a decoder replace the whole run of bytes that it ends.
        piece = whole[len(earlier) :] if whole.startswith(earlier) else self._decode(self._pending)
        text = self._held + piece
        if found := [at for stop in self._stop if (at := text.find(stop)) >= 0]:
            self.is_stopped = True
            return text[: min(found)]
        if is_last:
            return text
        if not piece or whole.endswith("\N{REPLACEMENT CHARACTER}"):
            return ""
        self._previous, self._pending = self._pending, []
        tails = (text[at:] for at in range(len(text)))
        self._held = next((x for x in tails if any(s.startswith(x) for s in self._stop)), "")
        return text.removesuffix(self._held)
