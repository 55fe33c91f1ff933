"""From a test's scores to decisions: the risk that can be stated, the verdicts, and the order of the matches."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from bagvox.arrays import Floats
from bagvox.evaluation.identification import elect
from bagvox.features.profile import Profile
from bagvox.recogniser import remarks
from bagvox.recogniser.durations import DurationTable
from bagvox.recogniser.guard import Conditions, Guard
from bagvox.recogniser.matching import Matcher, Matches
from bagvox.recogniser.model_description import ModelDescription
from bagvox.recogniser.remarks import Explainer
from bagvox.recogniser.rule import TrialSide, Verdicts
from bagvox.recogniser.support import MAX_DEFAULT_RATE, abilities, default_aim
from bagvox.recogniser.voiceprint import Voiceprint
from bagvox.talkers.finding import Turn


@dataclass(frozen=True)
class TalkerAnswer:
    """What became of one of several talkers."""

    file: int  # 1, or 2 for the second of two that are compared
    number: int
    seconds: float  # of speech
    turns: list[Turn]
    score: float | None = None  # of their best match; None if they were not judged
    accept: bool | None = None
    name: str | None = None  # of the enrolled speaker that they are accepted as
    matches: list[int] = field(default_factory=list)  # the talkers of the other file that they are accepted as


@dataclass(frozen=True)
class Decision:
    """The answer to the question of whether a test is of one enrolled speaker."""

    score: float  # as in the recipe's score files
    spread: float  # the standard deviation of the ensemble's scores
    seconds: tuple[float, float]  # of speech: enrolled, and tested
    llr: float | None = None  # the natural-log likelihood ratio; None where no calibration applies
    llr_range: tuple[float, float] | None = None  # from the lowest member's score to the highest's
    accept: bool | None = None  # None where no decision can be vouched for
    threshold: float | None = None  # on the score
    false_accept: float | None = None  # the upper 95% bound on the risk, in percent
    notes: list[str] = field(default_factory=list)
    turns: list[Turn] = field(default_factory=list)  # when the accepted person talks in the test
    talkers: list[TalkerAnswer] = field(default_factory=list)  # empty unless there are several

    def __bool__(self) -> bool:
        """Only an accept is true."""
        return self.accept is True

    @property
    def passes(self) -> bool:
        """Whether the score is above the threshold, even if the model cannot vouch for the risk."""
        return self.threshold is not None and self.score > self.threshold


class Risk(NamedTuple):
    """The risk of falsely accepting anyone in a gallery."""

    stated: float  # in percent. It is above the rate that was wanted if the calibration cannot vouch for that
    is_acceptable: bool  # whether anyone may be accepted at that risk


class Judge:
    """Makes a model's decisions. Without a calibration, they have scores alone. Rates are in percent."""

    def __init__(self, description: ModelDescription, matcher: Matcher, explainer: Explainer) -> None:
        self._description = description
        self._matcher = matcher
        self._explainer = explainer
        self._guard: Guard | None = None
        self._table: DurationTable | None = None
        self._latest_gallery: tuple[object, TrialSide] | None = None
        if description.guard and description.table:
            self._guard = Guard.from_dict(description.guard)
            self._table = DurationTable.from_dict(description.table)

    def decide(self, matches: Matches, false_accept: float | None, talkers: int = 1) -> dict[str, Decision]:
        """Decide on each match, the best first. The rate is by default the model's own.

        It covers all who are enrolled, and all the `talkers` of the recording that the test is one of.
        """
        decisions = self._scores_alone(matches, self._explainer.on_model())
        if not self._table:
            return _best_first(decisions, matches.scores)

        count = len(decisions) * talkers
        rate = self._description.false_accept if false_accept is None else false_accept
        # For a single speaker at the model's own rate, a larger risk may be stated in its place.
        lenient = false_accept is None and len(decisions) == 1
        aim = rate / count  # an equal share for each comparison
        if lenient:
            aim = default_aim(self._table.always_supported, aim)
        verdicts = self._verdicts(matches, aim, talkers)
        supported = self._table.supported(verdicts.first.seconds, verdicts.second.seconds)
        stated = min(max(rate, count * max(aim, supported)), 100) if max(aim, supported) > rate / count else rate
        risk = Risk(stated, is_acceptable=stated == rate or (lenient and stated <= MAX_DEFAULT_RATE))

        notes = remarks.on_risk(rate, stated, len(decisions), talkers, risk.is_acceptable)
        notes += remarks.on_duration(verdicts)
        ranking = _best_first(self._with_verdicts(decisions, matches, verdicts, risk, notes), verdicts.margins)
        return _with_notes_on_best(ranking, remarks.on_close_voices(verdicts))

    def decide_by(self, matches: Matches, threshold: float) -> dict[str, Decision]:
        """Accept every score above the user's own threshold, whatever the recordings are like. The best comes first."""
        decisions = {}
        for name, decision in self._scores_alone(matches, self._explainer.on_voices()).items():
            decisions[name] = replace(decision, accept=decision.score > threshold, threshold=threshold)
        return _with_notes_on_best(_best_first(decisions, matches.scores), [])

    def rank(self, matches: Matches) -> dict[str, Decision]:
        """Give the scores alone, in the order of `decide`; but a system that votes puts its members' choice first."""
        if self._table:
            merits = self._verdicts(matches, self._description.false_accept / len(matches.enrolled)).margins
        else:
            merits = matches.scores.copy()
        if self._matcher.system.votes:
            merits[elect(matches.member_scores[:, None])] = np.inf
        return _best_first(self._scores_alone(matches, self._explainer.on_model()), merits)

    def plain_ratios(self, matches: Matches) -> Floats | None:
        """Return the log-likelihood ratios with no regard to how the speech was recorded, if there is a calibration."""
        if not self._table:
            return None
        enrolled_seconds = np.array([template.voiceprint.seconds for template in matches.enrolled.values()])
        tested_seconds = np.full(len(enrolled_seconds), matches.test.seconds)
        return self._table.ratios(matches.scores, enrolled_seconds, tested_seconds)

    @property
    def highest_ratio(self) -> float:
        """Nearly the highest log-likelihood ratio that the calibration gives. With few people it is low."""
        if not self._table:
            return np.inf
        seconds = np.array([3.0])
        return 0.95 * float(self._table.ratios(np.array([1e6]), seconds, seconds)[0])

    def limits(self, name: str, voiceprint: Voiceprint, enrolled: int) -> list[str]:
        """Say what the model cannot do for one speaker of a store in which so many are enrolled."""
        notes = self._explainer.on_model()
        if not self._description.predates_guard:
            supported = self._table.always_supported if self._table else None
            notes += abilities(supported, self._description.false_accept, enrolled)
        if self._guard:
            distance = self._matcher.distance_from_background(voiceprint)
            deviations = self._side([voiceprint], [distance]).deviations[0]
            if deviations.far:
                notes += self._explainer.on_unusual_enrolment(name, voiceprint, deviations)
        return notes

    def _scores_alone(self, matches: Matches, model_notes: list[str]) -> dict[str, Decision]:
        scores = matches.scores.tolist()
        spreads = matches.member_scores.std(axis=1).tolist()
        decisions = {}
        for trial, (name, template) in enumerate(matches.enrolled.items()):
            seconds = (round(template.voiceprint.seconds, 2), round(matches.test.seconds, 2))
            notes = [*model_notes, *remarks.on_repetition(name, template.voiceprint, matches.test)]
            decisions[name] = Decision(scores[trial], spreads[trial], seconds, notes=notes)
        return decisions

    def _with_verdicts(
        self, scored: dict[str, Decision], matches: Matches, verdicts: Verdicts, risk: Risk, notes: list[str]
    ) -> dict[str, Decision]:
        """Fill in the decisions that have scores alone. A doubtful one gets only the reasons for the doubt."""
        ratios = verdicts.ratios(matches.scores)
        lowest_ratios = verdicts.ratios(matches.member_scores.min(axis=1))
        highest_ratios = verdicts.ratios(matches.member_scores.max(axis=1))
        doubtful = verdicts.doubtful
        accepted = verdicts.accepted
        decisions = {}
        for trial, (name, decision) in enumerate(scored.items()):
            if doubtful[trial]:
                doubts = self._explainer.on_doubt(
                    verdicts, trial, name, matches.enrolled[name].voiceprint, matches.test
                )
                decisions[name] = replace(decision, notes=[*decision.notes, *doubts])
                continue
            accept: bool | None = bool(accepted[trial])
            if accept and not risk.is_acceptable:
                accept = None
            decisions[name] = replace(
                decision,
                llr=float(ratios[trial]),
                llr_range=(float(lowest_ratios[trial]), float(highest_ratios[trial])),
                accept=accept,
                threshold=float(decision.score - verdicts.margins[trial] + verdicts.allowances[trial]),
                false_accept=risk.stated,
                notes=[*decision.notes, *notes],
            )
        return decisions

    def _verdicts(self, matches: Matches, rate: float, talkers: int = 1) -> Verdicts:
        """Judge each match at this rate."""
        assert self._table
        templates = matches.enrolled.values()
        voiceprints = [template.voiceprint for template in templates]
        distances = [template.distance for template in templates]
        enrolled = self._enrolled_side(voiceprints, distances)
        test = self._side([matches.test], [self._matcher.distance_from_background(matches.test)])
        tested = test[[0] * len(templates)]
        return Verdicts.of_gallery(self._table, matches.scores, enrolled, tested, rate, talkers)

    def _enrolled_side(self, voiceprints: Sequence[Voiceprint], distances: Sequence[float]) -> TrialSide:
        """The guard takes longer than the scoring, so its view of the latest gallery is kept."""
        key = [(voiceprint.recordings, voiceprint.profile and voiceprint.profile.mark) for voiceprint in voiceprints]
        latest = self._latest_gallery
        if latest and latest[0] == key:
            return latest[1]
        side = self._side(voiceprints, distances)
        self._latest_gallery = (key, side)
        return side

    def _side(self, voiceprints: Sequence[Voiceprint], distances: Sequence[float]) -> TrialSide:
        """Put some voiceprints before the guard, given their distances from the background."""
        assert self._guard
        unknown = Profile.empty(len(self._guard.levels))
        profiles = Profile(np.array([(voiceprint.profile or unknown).sums for voiceprint in voiceprints]))
        conditions = Conditions(profiles, np.array(distances))
        deviations = self._guard.deviations(conditions, self._matcher.scorers[0].sensitivity)
        return TrialSide(np.array([voiceprint.seconds for voiceprint in voiceprints]), deviations)


def _best_first(decisions: dict[str, Decision], merits: Floats) -> dict[str, Decision]:
    """Sort by merit, which for a calibrated model is the margin over the threshold.

    Scores would not do there, since they grow with the duration, nor would ratios, which level off.
    """
    names = list(decisions)
    return {names[place]: decisions[names[place]] for place in np.argsort(-merits, kind="stable")}


def _with_notes_on_best(ranking: dict[str, Decision], notes: list[str]) -> dict[str, Decision]:
    """Add notes to the first decision, and one more if other names pass too."""
    name, best = next(iter(ranking.items()))
    accepted = [other for other, decision in ranking.items() if decision.accept]
    notes = [*notes, *remarks.on_several_names(accepted)]
    return ranking | {name: replace(best, notes=[*best.notes, *notes])}
