"""Shortening a first-match list of boxes without changing any row's label."""

from collections.abc import Sequence
from dataclasses import dataclass

from rulegen.rules.bitsets import below, lowest, members
from rulegen.rules.cover import BoxIndex, Budget, Undecided
from rulegen.rules.model import Label
from rulegen.rules.regions import Box, Space


@dataclass(slots=True)
class Entry:
    origin: int  # the rule's index in the rule set
    box: Box
    label: Label
    settled: bool = False  # none of its comparisons can be left out


class Shortener:
    """Removes and widens entries. The last entry is the default, whose box is everything.

    Each pass consults an index of the boxes as they were when it began. That is safe while
    widening: every row keeps its label, and earlier entries only cover more than the index says.
    """

    def __init__(self, space: Space, entries: Sequence[Entry], budget: Budget) -> None:
        self._space = space
        self._budget = budget
        self._reset(list(entries))

    def shorten(self) -> list[Entry]:
        """Return a list from which no entry and no comparison can go, budget allowing."""
        self.remove_needless()
        while self.widen():
            self.remove_needless()
        return [self._entries[number] for number in members(self._kept)]

    def remove_needless(self) -> None:
        # Going backwards is enough: no removal can make a later entry needless.
        for number in reversed(list(members(self._kept))[:-1]):
            box = self._entries[number].box
            rest = self._kept ^ 1 << number
            if self._is_harmless(number, box, rest & self._index.touching(box)):
                self._kept = rest

    def widen(self) -> bool:
        """Leave out comparisons and absorb other entries. Return whether anything changed."""
        absorbed = widened = 0
        for number in list(members(self._kept))[:-1]:
            entry = self._entries[number]
            if absorbed >> number & 1:
                continue
            before = entry.box
            if not entry.settled:
                self._loosen(number)
            self._join(number, self._kept & ~absorbed & ~widened)
            if entry.box is not before:
                widened |= 1 << number
                absorbed |= self._index.inside(entry.box) & ~below(number + 1)
                if not entry.box:
                    break
        if not widened:
            return False
        entries = [self._entries[number] for number in members(self._kept & ~absorbed)]
        for number in members(self._kept & ~absorbed):
            entry = self._entries[number]
            # More of what this entry had to avoid may now be taken before it.
            if widened & below(number) & ~self._labelled[entry.label]:
                entry.settled = False
        self._reset(entries)
        return True

    def _reset(self, entries: list[Entry]) -> None:
        # The first entry that holds every row is the default.
        del entries[next(n for n, entry in enumerate(entries) if not entry.box) + 1 :]
        self._entries = entries
        self._index = BoxIndex(self._space, [entry.box for entry in entries], self._budget)
        self._kept = self._index.possible
        self._labelled: dict[Label, int] = {}
        for number, entry in enumerate(entries):
            self._labelled[entry.label] = self._labelled.get(entry.label, 0) | 1 << number

    def _is_harmless(self, number: int, box: Box, touching: int) -> bool:
        """Is every row of the box taken before this entry, or given its label after it?"""
        rivals = (touching & ~self._labelled[self._entries[number].label]) >> number << number
        if rivals & touching & -touching:
            return False
        try:
            return not rivals or self._index.reaching(box, touching, rivals) is None
        except Undecided:
            return False

    def _loosen(self, number: int) -> None:
        entry, allowing = self._entries[number], self._index.allowing
        box = entry.box
        after = [self._kept]  # what touches the box in the columns still to come
        for column, mask in reversed(box.items()):
            after.append(after[-1] & allowing[column][mask])
        after.pop()
        before = self._kept
        for column, mask in entry.box.items():
            axis, near = self._space.axes[column], before & after.pop()
            while mask != axis.full:
                for wider in axis.loosenings(mask):
                    gain = wider ^ mask
                    touching = near & allowing[column][gain]
                    if self._is_harmless(number, {**box, column: gain}, touching):
                        mask = wider
                        box = self._with(box, column, mask)
                        break
                else:
                    break
            before &= allowing[column][mask]
        entry.box, entry.settled = box, True

    def _join(self, number: int, unchanged: int) -> None:
        """Widen a column at a time to take in entries that stick out only in that column."""
        entry, index = self._entries[number], self._index
        partners = unchanged & self._labelled[entry.label] & ~(1 << number)
        once = twice = 0
        for column, mask in entry.box.items():
            straying = index.straying(column, mask)
            twice |= once & straying
            once |= straying
        partners &= once & ~twice
        for column, mask in entry.box.items():
            if not partners:
                return
            if candidates := partners & index.straying(column, mask):
                self._join_along(number, column, candidates)

    def _join_along(self, number: int, column: str, candidates: int) -> None:
        entry, index, axis = self._entries[number], self._index, self._space.axes[column]
        mask = entry.box[column]
        near = self._kept & index.touching({c: m for c, m in entry.box.items() if c != column})
        while self._budget.left and (
            ready := candidates & index.allowing[column][axis.joinable(mask)]
        ):
            self._budget.left -= 1
            partner = lowest(ready)
            candidates ^= 1 << partner
            box = index.boxes[partner]
            wider = mask | box.get(column, axis.full)
            if wider == mask or len(axis.pieces(wider)) > 1 or axis.cost(wider) > axis.cost(mask):
                continue
            if partner < number and not self._can_wait(partner, number):
                continue
            gain = wider ^ mask
            touching = near & index.allowing[column][gain]
            if self._is_harmless(number, {**entry.box, column: gain}, touching):
                mask = wider
                entry.box, entry.settled = self._with(entry.box, column, mask), False

    def _can_wait(self, early: int, late: int) -> bool:
        """Could an entry move down to another, with no other label in between to take its rows?"""
        entry = self._entries[early]
        between = self._kept & below(late) & ~below(early) & ~self._labelled[entry.label]
        return not between & self._index.touching(entry.box)

    def _with(self, box: Box, column: str, mask: int) -> Box:
        box = {**box, column: mask}
        if mask == self._space.full[column]:
            del box[column]
        return box
