"""Which columns of a trial list or a score file are the model, the test, the label and the score."""

from collections.abc import Sequence
from dataclasses import dataclass

from bagvox.trials.sheets import NUMBER

# 1 is a target, and 0 a nontarget.
LABEL_WORDS = {"target": 1, "nontarget": 0, "non-target": 0, "tgt": 1, "imp": 0, "true": 1, "false": 0}
LABELS = LABEL_WORDS | {"1": 1, "0": 0, "-1": 0, "1.0": 1, "0.0": 0}
KALDI_LABELS = ("target", "nontarget", "non-target")
LABEL_FORMS = "target or nontarget, tgt or imp, true or false, or 1 or 0"


@dataclass(frozen=True)
class Layout:
    """The column of each part of a trial, counting from 0."""

    model: int
    test: int
    label: int | None = None
    score: int | None = None
    width: int | None = None  # the most cells that a row may have

    def __str__(self) -> str:
        """The roles in the order of their columns, such as "label model test"."""
        columns = {"model": self.model, "test": self.test, "label": self.label, "score": self.score}
        present = sorted((column, role) for role, column in columns.items() if column is not None)
        return " ".join(role for _, role in present)

    def too_wide(self, cells: Sequence[str]) -> bool:
        """Say whether a row has further cells, other than a comment at its end."""
        return self.width is not None and len(cells) > self.width and not cells[self.width].startswith("#")

    def fits(self, cells: Sequence[str]) -> bool:
        """Say whether a row is a sound trial in this layout."""
        last_column = max(self.model, self.test, self.label or 0, self.score or 0)
        if len(cells) <= last_column or self.too_wide(cells):
            return False
        if not cells[self.model] or not cells[self.test] or cells[self.test].lower() in LABEL_WORDS:
            return False
        if self.label is not None and cells[self.label].lower() not in LABELS:
            return False
        return self.score is None or bool(NUMBER.fullmatch(cells[self.score]))


KALDI = Layout(0, 1, label=2)  # also CN-Celeb's and SITW's
SPEECHBRAIN = Layout(0, 1, label=2, score=3, width=4)
SCORES = Layout(0, 1, score=2, width=3)
PAIRS = Layout(0, 1, width=2)
# The layouts that are known without a header.
WITHOUT_HEADER = (
    Layout(0, 1, score=2, label=3),  # WeSpeaker
    SPEECHBRAIN,
    KALDI,
    Layout(1, 2, label=0, width=3),  # VoxCeleb
    Layout(1, 2, label=0, score=3, width=4),
    SCORES,
    PAIRS,
)
