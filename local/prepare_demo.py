"""The demo: synthetic voices, made on the spot from the seed."""

from dataclasses import dataclass
from pathlib import Path

import synthetic_voices
from synthetic_voices import RATE, Session, Voice

from bagvox.arrays import Floats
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
    """The section `demo` of the settings."""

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
    options = request.options(DemoOptions)
    audio_dir = request.data / "audio"
    voice_count = options.speakers + options.background_speakers
    evaluated_voices = range(options.speakers)
    background_voices = range(options.speakers, voice_count)
    background = _recordings(audio_dir, background_voices, "background", options.enroll_utterances)
    enrolled = _recordings(audio_dir, evaluated_voices, "enroll", options.enroll_utterances)
    tested = _recordings(audio_dir, evaluated_voices, "test", options.test_utterances)

    inputs = [options, request.seed, digest(Path(synthetic_voices.__file__))]
    work = Work(audio_dir, "synthesise", inputs, [background[0].path.name])
    if request.context.start(work, f"synthesising {voice_count} voices"):
        for recording in background + enrolled + tested:
            samples = _synthesise(recording, options.seconds, request.seed)
            with replacing(work.staging / recording.path.name) as file:
                write_wav(file, samples, RATE)
        work.publish()

    enroll = data_dir(enrolled)
    test = data_dir(tested, anonymous=True)
    return Corpus(DESCRIPTION, data_dir(background), enroll, test, all_pairs(enroll, test), [ADVICE], synthetic=True)


def _recordings(audio_dir: Path, voice_numbers: range, set_name: str, count: int) -> list[Recording]:
    """List `count` recordings of each voice for one set. They need not exist yet."""
    recordings = []
    for number in voice_numbers:
        speaker = f"synthetic{number:03}"
        sex = "m" if number % 2 else "f"
        for index in range(count):
            name = f"{speaker}-{set_name}{index:02}"
            # An enrolment is one session. Every other utterance has its own.
            session = speaker if set_name == "enroll" else name
            recordings.append(Recording(name, speaker, audio_dir / f"{name}.wav", sex, session=session))
    return recordings


def _synthesise(recording: Recording, seconds: float, seed: int) -> Floats:
    voice = Voice.draw(recording.sex or "", stream(seed, "voice", recording.speaker))
    session = Session.draw(voice, stream(seed, "session", recording.session))
    return session.speak(seconds, stream(seed, "words", recording.name))
