"""The demo: synthetic voices, made on the spot from the seed."""

from dataclasses import dataclass
from pathlib import Path

import synthetic_voices
from synthetic_voices import RATE, Session, Voice

from bagvox.audio.reading import write_wav
from bagvox.corpus import Corpus, Recording, Request, all_pairs, data_dir
from bagvox.errors import BagvoxError, require
from bagvox.files import digest, replacing
from bagvox.recipe.work import Work
from bagvox.seeds import stream

DESCRIPTION = "SYNTHETIC demo voices; for real speech, give --corpus and --corpus-dir"
ADVICE = (
    "These voices are synthetic: the figures show that the recipe runs, and say nothing about real speech. "
    "For that, run ./run.sh --corpus NAME --corpus-dir DIR, as README.md shows."
)


@dataclass(frozen=True)
class DemoOptions:
    background_speakers: int
    speakers: int
    enroll_utterances: int
    test_utterances: int
    seconds: float

    def __post_init__(self) -> None:
        require(
            min(self.background_speakers, self.speakers) >= 2,
            "speakers and background-speakers must be at least 2",
        )
        require(
            min(self.enroll_utterances, self.test_utterances) >= 1,
            "enroll-utterances and test-utterances must be at least 1",
        )
        require(0.1 <= self.seconds <= 600, "seconds must be between 0.1 and 600")


def prepare(request: Request) -> Corpus:
    if request.paths["corpus-dir"]:
        raise BagvoxError("--corpus-dir needs --corpus too, to say what kind of corpus it holds")
    request.refuse_unused()
    options, audio = request.options(DemoOptions), request.data / "audio"
    evaluated = range(options.speakers)
    others = range(options.speakers, options.speakers + options.background_speakers)

    def recordings(numbers: range, use: str, count: int) -> list[Recording]:
        speakers = {f"synthetic{number:03}": "fm"[number % 2] for number in numbers}
        names = [(f"{speaker}-{use}{index:02}", speaker) for speaker in speakers for index in range(count)]
        return [Recording(name, speaker, audio / f"{name}.wav", speakers[speaker]) for name, speaker in names]

    background = recordings(others, "background", options.enroll_utterances)
    enrolled = recordings(evaluated, "enroll", options.enroll_utterances)
    tested = recordings(evaluated, "test", options.test_utterances)
    inputs = [options, request.seed, digest(Path(synthetic_voices.__file__))]
    work = Work(audio, "synthesise", inputs, [background[0].path.name])
    if request.context.start(work, f"synthesising {len(evaluated) + len(others)} voices"):
        for each in (*background, *enrolled, *tested):
            # An enrolment is one session. Every other utterance has its own.
            session = each.speaker if "-enroll" in each.name else each.name
            voice = Voice.draw(each.sex or "", stream(request.seed, "voice", each.speaker))
            today = Session.draw(voice, stream(request.seed, "session", session))
            with replacing(work.staging / each.path.name) as file:
                write_wav(file, today.speak(options.seconds, stream(request.seed, "words", each.name)), RATE)
        work.publish()
    enroll, test = data_dir(enrolled), data_dir(tested, anonymous=True)
    return Corpus(DESCRIPTION, data_dir(background), enroll, test, all_pairs(enroll, test), [ADVICE], synthetic=True)
