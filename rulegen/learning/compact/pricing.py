"""What a list's length costs, in wrongly decided rows."""

from dataclasses import dataclass
from math import log, sqrt
from typing import Self

from rulegen.learning.compact.lesson import Lesson
from rulegen.learning.compact.run import Run

_CHANCE = 0.28
_TOLL_A_ROW = 0.004
_TOLL_AN_ERROR = 0.25
_LEAST_TOLL = 4.0
_HEAD_START = 4  # conditions; without it the first few would be far too dear


@dataclass(frozen=True)
class Pricing:
    """A list of length n costs toll * ln(n) + 2 * noise * sqrt(n).

    The second term is about what n conditions gain by fitting chance. The first is the reader's:
    each doubling of the list must buy the same accuracy.
    """

    toll: float
    noise: float

    @classmethod
    def of(cls, lesson: Lesson) -> Self:
        errors = lesson.errors
        # Where errors are very few, they are worth more: they may be all of a rare class.
        toll = min(_TOLL_A_ROW * len(errors), _TOLL_AN_ERROR * errors.sum())
        noise = _CHANCE * (1 + lesson.outgrown) * sqrt((errors**2).sum())
        return cls(lesson.trust * (toll + _LEAST_TOLL), lesson.trust * noise)

    def price(self, length: float) -> float:
        """Return the cost of one more condition."""
        return self.toll / (length + _HEAD_START) + self.noise / sqrt(length + _HEAD_START)

    def total(self, run: Run) -> float:
        length = run.cost + _HEAD_START
        return run.loss + self.toll * log(length) + 2 * self.noise * sqrt(length)
