"""Scoring a test's voiceprint against those who are enrolled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bagvox.arrays import Floats, batches
from bagvox.errors import BagvoxError
from bagvox.recogniser.voiceprint import Gallery, Template, Voiceprint
from bagvox.systems import Cohort, Scorer
from bagvox.systems.comparison import Comparison, join_parts, model_norms
from bagvox.systems.normalisation import exported_cohort
from bagvox.systems.stored import StoredScorer

TEMPLATES_AT_ONCE = 64
NO_SPEECH = "a voiceprint without speech cannot be scored"


@dataclass(frozen=True)
class Matches:
    """One test's scores against everyone in a gallery, in the gallery's order."""

    enrolled: dict[str, Template]  # without their models and norms, which can be large
    test: Voiceprint
    member_scores: Floats  # [enrolled, members]
    scores: Floats  # [enrolled]: the members' scores combined


class Matcher:
    """All the parts of a model's system. Their states are read when they are first needed."""

    def __init__(self, stored: Sequence[StoredScorer]) -> None:
        self.system = stored[0].system
        self._stored = stored

    @cached_property
    def scorers(self) -> list[Scorer[Any]]:
        return [stored.load() for stored in self._stored]

    @cached_property
    def _cohorts(self) -> list[Cohort | None]:
        return [exported_cohort(scorer) for scorer in self.scorers]

    def condensed(self, voiceprint: Voiceprint) -> Voiceprint:
        """Return the same voiceprint, as small as the system can make it."""
        parts = zip(self.scorers, voiceprint.speech, strict=True)
        return replace(voiceprint, speech=[scorer.condense(speech) for scorer, speech in parts])

    def distance_from_background(self, voiceprint: Voiceprint) -> float:
        """Return the mean over the parts of `Scorer.distance_from_background`."""
        parts = zip(self.scorers, voiceprint.speech, strict=True)
        return float(np.mean([scorer.distance_from_background(speech) for scorer, speech in parts]))

    def templates(self, enrolled: Mapping[str, Voiceprint]) -> dict[str, Template]:
        """Enrol each speaker under every part."""
        if not all(voiceprint.seconds for voiceprint in enrolled.values()):
            raise BagvoxError(NO_SPEECH)
        models_by_part = []
        norms_by_part = []
        for part, scorer in enumerate(self.scorers):
            models = scorer.enrol([voiceprint.speech[part] for voiceprint in enrolled.values()], list(enrolled))
            models_by_part.append(models)
            norms = model_norms(scorer, self._cohorts[part], models)
            if norms is not None:
                norms_by_part.append(norms)
        templates = {}
        for place, (name, voiceprint) in enumerate(enrolled.items()):
            templates[name] = Template(
                voiceprint=replace(voiceprint, speech=[]),
                distance=self.distance_from_background(voiceprint),
                models=[models[place] for models in models_by_part],
                norms=[norms[:, place] for norms in norms_by_part],
            )
        return templates

    def match(self, gallery: Gallery, test: Voiceprint) -> Matches:
        """Score a test against everyone. The gallery is read a batch at a time, so it need not fit in memory."""
        if not test.seconds:
            raise BagvoxError(NO_SPEECH)
        comparisons = []
        for scorer, cohort, speech in zip(self.scorers, self._cohorts, test.speech, strict=True):
            comparisons.append(Comparison(scorer, cohort, scorer.represent([speech])))
        names = list(gallery)
        enrolled = {}
        scores = []
        for rows in batches(len(names), min(self.system.traits.batch, TEMPLATES_AT_ONCE)):
            templates = self._templates_of(gallery, names[rows])
            scores.append(_score_batch(comparisons, templates))
            for name, template in zip(names[rows], templates, strict=True):
                enrolled[name] = replace(template, models=[], norms=[])
        member_scores = np.concatenate(scores).astype(np.float64)
        return Matches(enrolled, test, member_scores, self.system.combined(member_scores))

    def scores_among(self, voiceprints: Sequence[Voiceprint]) -> Floats:
        """Score everyone against everyone [voiceprints, voiceprints]. A pair has the mean of its two scores."""
        count = len(voiceprints)
        speech_by_part = list(zip(*(voiceprint.speech for voiceprint in voiceprints), strict=True))
        comparisons = []
        for scorer, cohort, speech in zip(self.scorers, self._cohorts, speech_by_part, strict=True):
            tests = [
                test for rows in batches(count, self.system.traits.batch) for test in scorer.represent(speech[rows])
            ]
            comparisons.append(Comparison(scorer, cohort, tests))
        scores = np.empty((count, count), np.float32)
        for rows in batches(count, TEMPLATES_AT_ONCE):
            names = [voiceprint.recordings_text for voiceprint in voiceprints[rows]]
            wanted = np.ones((len(names), count), bool)
            parts = zip(comparisons, speech_by_part, strict=True)
            member_scores = join_parts([comparison.scores(speech[rows], names, wanted) for comparison, speech in parts])
            scores[rows] = self.system.combined(member_scores)
        return scores if self.system.traits.symmetric else (scores + scores.T) / 2

    def _templates_of(self, gallery: Gallery, names: list[str]) -> list[Template]:
        """Read these speakers, and make a template for each who comes as a voiceprint."""
        templates = {}
        voiceprints = {}
        for name in names:
            speaker = gallery[name]
            if isinstance(speaker, Template):
                templates[name] = speaker
            else:
                voiceprints[name] = speaker
        if voiceprints:
            templates |= self.templates(voiceprints)
        return [templates[name] for name in names]


def _score_batch(comparisons: Sequence[Comparison], templates: Sequence[Template]) -> Floats:
    """Return the scores [templates, members], given the one test's comparison under each part."""
    wanted = np.ones((len(templates), 1), bool)
    parts = []
    for part, comparison in enumerate(comparisons):
        models = [template.models[part] for template in templates]
        norms = None
        if templates[0].norms:
            norms = np.stack([template.norms[part] for template in templates], axis=1)
        parts.append(comparison.of_models(models, norms, wanted))
    return join_parts(parts)[:, 0]
