"""An exported model: from audio files to voiceprints, and from two voiceprints to a decision."""

import hashlib
import os
import shlex
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from bagvox.arrays import Bools, Floats, batches
from bagvox.audio.bandwidth import bandwidth
from bagvox.audio.reading import AnyAudio, Audio, audio_name, take_audio
from bagvox.audio.sources import MIX
from bagvox.descriptions import read_description
from bagvox.errors import BagvoxError
from bagvox.evaluation.identification import elect
from bagvox.extractors.pretrained import CAMPPLUS, VARIABLE, find_network
from bagvox.features.profile import Profile, Spectrogram
from bagvox.features.sound import Sound
from bagvox.features.speech import STEP
from bagvox.recogniser import remarks
from bagvox.recogniser.durations import DurationTable
from bagvox.recogniser.guard import Guard, Traits, describe
from bagvox.recogniser.model_files import NETWORK, is_whole, stored_scorers
from bagvox.recogniser.ready import READY, describe_ready_model, id_by_file
from bagvox.recogniser.rule import Side, Verdicts
from bagvox.recogniser.support import MAX_DEFAULT_RATE, abilities, default_aim
from bagvox.recogniser.voiceprint import MIN_SPEECH_SECONDS, Template, Voiceprint, enough
from bagvox.systems import Cohort, Scorer
from bagvox.systems.comparison import Comparison, join_parts, model_norms
from bagvox.systems.normalisation import exported_cohort

PathLike = str | os.PathLike[str]
Gallery = Mapping[str, Voiceprint | Template]  # those who are enrolled, by name

KIND = "recogniser"
TEMPLATES_AT_ONCE = 64
NO_SPEECH = "a voiceprint without speech cannot be scored"


@dataclass(frozen=True)
class Decision:
    score: float  # as in the recipe's score files
    spread: float  # the standard deviation of the ensemble's scores
    seconds: tuple[float, float]  # of speech: enrolled, and tested
    llr: float | None = None  # the natural-log likelihood ratio; None where no calibration applies
    llr_range: tuple[float, float] | None = None  # from the lowest member's score to the highest's
    accept: bool | None = None  # None where no decision can be vouched for
    threshold: float | None = None  # on the score
    false_accept: float | None = None  # the upper 95% bound on the risk, in percent
    notes: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        """Only an accept is true."""
        return self.accept is True


@dataclass(frozen=True)
class Analysis:
    """Some audio as a model's front ends hear it."""

    features: list[tuple[Floats, Bools]]  # each part's cepstra, and which of them are speech
    spectrogram: Spectrogram
    seconds: float  # of speech
    bandwidth: int


class Model:
    """The folder that the recipe leaves as `<exp>/model`, or that `bagvox adapt` makes. By default, the ready one."""

    def __init__(self, directory: PathLike | None = None) -> None:
        self._ready = directory is None
        self._network_notes: list[str] = []
        if directory is None:
            file = find_network(CAMPPLUS)
            self.directory = READY
            self.network_file = file.path
            description = describe_ready_model(file)
            if description["space_id"] != CAMPPLUS:
                self._network_notes = file.rate_notes()
        else:
            self.directory = Path(directory)
            description, self.network_file = read_description(self.directory, KIND), self.directory / NETWORK
        self.description = description
        try:
            self.id: str = description["space_id"]  # models with the same id make the same voiceprints
            self.contents: str = description.get("contents", self.id)  # and those with the same of this, templates
            self.synthetic: bool = description["synthetic"]
            self.false_accept: float = description["false_accept"]  # the default risk, in percent
            self._stored = stored_scorers(self.directory, description, self.network_file)
            self.system, self.frontends = self._stored[0].system, [each.frontend for each in self._stored]
            self._guard = Guard.from_dict(description["guard"]) if description.get("guard") else None
            self._table = DurationTable.from_dict(description["table"]) if self._guard else None
            whole = is_whole(self.directory, description) and (self._ready or self._has_its_network())
        except (KeyError, TypeError, ValueError) as error:
            raise BagvoxError(f"{self.directory}: its model.json is damaged ({error!r}); export it again") from None
        if not whole:
            raise BagvoxError(
                f"{self.directory}: its member files are missing, damaged or from another model than its model.json; "
                "copy the whole folder again, or export it again"
            )

    def _has_its_network(self) -> bool:
        network, options = self.frontends[0].network, self.frontends[0].extraction.mfcc
        if not network:
            return True
        if not self.network_file.exists():
            return False
        return network.is_in_its_file() or network.matches(self.description["probe"], options)

    def made(self, store_id: str) -> bool:
        """Whether a store that knows its model by this id holds this model's voiceprints."""
        if store_id == self.id:
            return True
        # With onnxruntime before 1.29, CAM++ failed its probe, and stores got the id of its file.
        window = self.frontends[0].extraction.mfcc.window_type
        return self.id == CAMPPLUS and store_id == id_by_file(self.network_file, window)

    @cached_property
    def scorers(self) -> list[Scorer[Any]]:
        return [each.load() for each in self._stored]

    @cached_property
    def _cohorts(self) -> list[Cohort | None]:
        return [exported_cohort(scorer) for scorer in self.scorers]

    def limits(self, name: str, voiceprint: Voiceprint, enrolled: int) -> list[str]:
        """What this model cannot do for one speaker of a store with so many, in sentences."""
        notes = self._standing_notes()
        if self.description["format_version"] > 1:
            notes += abilities(self._table.always_supported if self._table else None, self.false_accept, enrolled)
        if self._guard and (deviations := self._side([voiceprint], [self._distance(voiceprint)]).deviations[0]).far:
            unlike = remarks.UNLIKE.format(
                what=f"The enrolment of {name}", cause=self._cause(deviations.own, voiceprint)
            )
            notes += [f"{unlike} It will get no decisions.", self._advice(remarks.REMEDY)]
        return notes

    def hear(self, sound: Sound, name: object) -> Analysis:
        """Speech with too little bandwidth is refused."""
        extractions = [each.extraction for each in self.frontends]
        features = [extract(sound) for extract in extractions]
        if sound.speech.sum() * STEP < MIN_SPEECH_SECONDS / 4:  # then a front end that goes by energy is wrong
            features = [(cepstra, np.zeros_like(voiced)) for cepstra, voiced in features]
        voiced, needed = features[0][1], max(each.mfcc.rate for each in extractions) // 2
        hertz = bandwidth(sound.at(sound.rate), sound.rate)
        if voiced.any() and hertz < self.system.scorer.sensitivity.least_bandwidth * needed:
            raise BagvoxError(
                f"{name} has speech up to {hertz} Hz, and this model needs {needed} Hz; "
                "use a model that was trained on audio like it"
            )
        seconds = int(voiced.sum()) * self.frontends[0].frame_seconds
        return Analysis(features, Spectrogram.of(sound, voiced, extractions[0].mfcc), seconds, hertz)

    def voiceprint(self, audio: AnyAudio, channel: int = MIX) -> Voiceprint:
        """Of one recording. Its channels are mixed, unless one is chosen, counting from 1."""
        return self._voiceprint(take_audio(audio, channel), audio_name(audio))

    def _voiceprint(self, read: Audio, name: str) -> Voiceprint:
        heard = self.hear(Sound(read.samples, read.rate), name)
        speech, recordings = [[each] for each in heard.features], [hashlib.sha256(read.samples.data).hexdigest()]
        sound = heard.spectrogram.profile(), heard.bandwidth
        return self.condensed(Voiceprint(speech, heard.seconds, frozenset(recordings), *sound))

    def condensed(self, voiceprint: Voiceprint) -> Voiceprint:
        """The same voiceprint, as small as the system can make it."""
        parts = zip(self.scorers, voiceprint.speech, strict=True)
        return replace(voiceprint, speech=[scorer.condense(speech) for scorer, speech in parts])

    def compare(
        self, first: AnyAudio, second: AnyAudio, false_accept: float | None = None, channel: int = MIX
    ) -> Decision:
        """Are two recordings of one speaker? `false_accept` is in percent, and by default the model's own."""
        read, names = [take_audio(first, channel), take_audio(second, channel)], [audio_name(first), audio_name(second)]
        with ThreadPoolExecutor(2) as pool:  # a network leaves Python free while it runs
            one, other = map(enough, pool.map(self._voiceprint, read, names), names)
        return self.decide({"": one}, other, false_accept)[""]

    def decide(self, enrolled: Gallery, test: Voiceprint, false_accept: float | None = None) -> dict[str, Decision]:
        """Try a test against each voiceprint, the best match first. The risk is that of falsely accepting any."""
        if false_accept is not None and not 0 < false_accept < 100:
            raise BagvoxError("the false-accept rate is in percent, and must be between 0 and 100")
        members, known, decisions = self._score(enrolled, test)
        if not self._table:
            return _ranked(decisions, self.system.combined(members))
        rate, count = self.false_accept if false_accept is None else false_accept, len(enrolled)
        lenient = false_accept is None and count == 1  # then a larger risk may be stated in its place
        aim = default_aim(self._table.always_supported, rate) if lenient else rate / count  # an equal share for each
        verdicts = self._verdicts(members, known, test, aim)
        risk = min(max(rate, aim, count * self._table.supported(verdicts.first.seconds, verdicts.second.seconds)), 100)
        vouched = risk == rate or (lenient and risk <= MAX_DEFAULT_RATE)
        notes = [*remarks.on_risk(rate, risk, count, vouched), *remarks.on_duration(verdicts)]
        ratios, lows, highs = map(verdicts.ratios, (self.system.combined(members), members.min(1), members.max(1)))
        doubtful, accepted = verdicts.doubtful, verdicts.accepted
        for n, (name, scored) in enumerate(decisions.items()):
            if doubtful[n]:
                doubts = self._doubts(verdicts, n, name, known[name].voiceprint, test)
                decisions[name] = replace(scored, notes=[*scored.notes, *doubts])
                continue
            decisions[name] = replace(
                scored,
                llr=float(ratios[n]),
                llr_range=(float(lows[n]), float(highs[n])),
                accept=(vouched or None) if accepted[n] else False,
                threshold=float(scored.score - verdicts.margins[n] + verdicts.allowances[n]),
                false_accept=risk,
                notes=[*scored.notes, *notes],
            )
        return _ranked(decisions, verdicts.margins)

    def rank(self, enrolled: Gallery, test: Voiceprint) -> dict[str, Decision]:
        """The scores alone, in the order of `decide`; but a system that votes puts its members' choice first."""
        members, known, decisions = self._score(enrolled, test)
        order = self.system.combined(members)
        if self._table:
            order = self._verdicts(members, known, test, self.false_accept / len(enrolled)).margins
        if self.system.votes:
            order[elect(members[:, None])] = np.inf
        return _ranked(decisions, order)

    def templates(self, enrolled: Mapping[str, Voiceprint]) -> dict[str, Template]:
        """They hold for all models with the same `contents`."""
        if not all(each.seconds for each in enrolled.values()):
            raise BagvoxError(NO_SPEECH)
        models = [
            s.enrol([each.speech[n] for each in enrolled.values()], [*enrolled]) for n, s in enumerate(self.scorers)
        ]
        norms = [own for own in map(model_norms, self.scorers, self._cohorts, models) if own is not None]
        return {
            name: Template(
                replace(each, speech=[]), self._distance(each), [m[n] for m in models], [s[:, n] for s in norms]
            )
            for n, (name, each) in enumerate(enrolled.items())
        }

    def _score(self, enrolled: Gallery, test: Voiceprint) -> tuple[Floats, dict[str, Template], dict[str, Decision]]:
        """The members' scores [enrolled, members], the templates without models, and answers with scores alone."""
        if not test.seconds:
            raise BagvoxError(NO_SPEECH)
        parts = enumerate(zip(self.scorers, self._cohorts, strict=True))
        comparisons = [Comparison(scorer, cohort, scorer.represent([test.speech[n]])) for n, (scorer, cohort) in parts]
        names, scores, known = list(enrolled), [], dict[str, Template]()
        for rows in batches(len(names), min(self.system.batch, TEMPLATES_AT_ONCE)):
            given = {name: enrolled[name] for name in names[rows]}
            raw = {name: each for name, each in given.items() if isinstance(each, Voiceprint)}
            made = self.templates(raw) if raw else {}
            batch = {name: each if isinstance(each, Template) else made[name] for name, each in given.items()}
            scores.append(join_parts([_scores(each, n, [*batch.values()]) for n, each in enumerate(comparisons)]))
            known |= {name: replace(each, models=[], norms=[]) for name, each in batch.items()}
        members, standing, decisions = np.concatenate(scores)[:, 0].astype(np.float64), self._standing_notes(), {}
        figures = zip(self.system.combined(members).tolist(), members.std(axis=1).tolist(), strict=True)
        for (name, each), (score, spread) in zip(known.items(), figures, strict=True):
            where = f"in the enrolment of {name}" if name else "the other file"
            repeated = [remarks.REPEATED.format(where=where)] if each.voiceprint.recordings & test.recordings else []
            seconds = round(each.voiceprint.seconds, 2), round(test.seconds, 2)
            decisions[name] = Decision(score, spread, seconds, notes=[*standing, *repeated])
        return members, known, decisions

    def _verdicts(self, members: Floats, known: Mapping[str, Template], test: Voiceprint, rate: float) -> Verdicts:
        assert self._table
        voiceprints = [*(each.voiceprint for each in known.values()), test]
        speech = self._side(voiceprints, [*(each.distance for each in known.values()), self._distance(test)])
        return Verdicts.of(self._table, self.system.combined(members), speech[:-1], speech[[-1] * len(known)], rate)

    def _distance(self, voiceprint: Voiceprint) -> float:
        return float(
            np.mean(
                [each.distance_from_background(own) for each, own in zip(self.scorers, voiceprint.speech, strict=True)]
            )
        )

    def _side(self, voiceprints: Sequence[Voiceprint], distance: Sequence[float]) -> Side:
        assert self._guard
        unknown = Profile.empty(len(self._guard.levels))
        traits = Traits(Profile(np.array([(each.profile or unknown).sums for each in voiceprints])), np.array(distance))
        deviations = self._guard.deviations(traits, self.system.scorer.sensitivity)
        return Side(np.array([each.seconds for each in voiceprints]), deviations)

    def _doubts(self, verdicts: Verdicts, trial: int, name: str, enrolled: Voiceprint, test: Voiceprint) -> list[str]:
        """Why a trial gets no decision, and the remedy."""
        first, second = verdicts.first.deviations[trial], verdicts.second.deviations[trial]
        titles = (f"The enrolment of {name}", "The recording") if name else ("The first file", "The second file")
        doubts = [
            remarks.UNLIKE.format(what=title, cause=self._cause(side.own, each))
            for title, side, each in zip(titles, (first, second), (enrolled, test), strict=True)
            if side.far
        ]
        if not doubts:
            doubts.append(remarks.SHARED.format(cause=self._cause(first.shared(second), enrolled, test)))
        return [*doubts, self._advice(remarks.REMEDY)]

    def _cause(self, deviations: Floats, *voiceprints: Voiceprint) -> str:
        options, words = self.frontends[0].mfcc, describe(deviations, self.system.scorer.sensitivity)
        if options and 0 < (hertz := max(each.bandwidth for each in voiceprints)) < 0.8 * options.rate / 2:
            return f"the speech reaches only {hertz} Hz, and {words}"
        return words

    def _advice(self, text: str) -> str:
        return text.format(model="" if self._ready else f"--model {shlex.quote(str(self.directory))} ")

    def _standing_notes(self) -> list[str]:
        notes = [remarks.SYNTHETIC] if self.synthetic else []
        if self.description["format_version"] == 1:
            notes.append(self._advice(remarks.UNGUARDED))
        elif not self._table:
            notes.append(remarks.OTHER_NETWORK.format(variable=VARIABLE) if self._ready else remarks.UNCALIBRATED)
        return notes + self._network_notes


def _scores(comparison: Comparison, part: int, batch: Sequence[Template]) -> Floats:
    norms = np.stack([each.norms[part] for each in batch], axis=1) if batch[0].norms else None
    return comparison.of_models([each.models[part] for each in batch], norms, np.ones((len(batch), 1), bool))


def _ranked(decisions: dict[str, Decision], margins: Floats) -> dict[str, Decision]:
    """By the margin over the threshold, since scores grow with the duration and ratios level off."""
    names = list(decisions)
    return {names[n]: decisions[names[n]] for n in np.argsort(-margins, kind="stable")}
