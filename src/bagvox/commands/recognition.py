"""Subcommands that use an exported model on new audio.

Each one's docstring is its help. Each imports what it needs only when it runs, so that the others start quickly.
"""

import argparse
import json
import math
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from bagvox.commands.parsing import AddParser, add_command, percent
from bagvox.errors import BagvoxWarning
from bagvox.program import cores, say

if TYPE_CHECKING:
    from bagvox.api import Decision, Identification, Speakers
    from bagvox.recogniser.conversation import Choice
    from bagvox.recogniser.deciding import TalkerAnswer


class Answer(NamedTuple):
    """How a decision is told: in words to a person, and as an exit status to a script."""

    words: str
    exit_status: int


ANSWERS = {True: Answer("accept", 0), False: Answer("reject", 1), None: Answer("no decision", 3)}  # by `accept`
STATUSES = "Exit status: 0 accept, 1 reject or unknown, 2 error, 3 no decision."
MODEL_HELP = "a folder such as <exp>/model (default: the ready pretrained model)"
RANKS_SHOWN = 5


def register(add_parser: AddParser) -> None:
    """Add this module's subcommands to the `bagvox` command."""
    parser = add_command(add_parser, compare)
    add_model(parser)
    add_audio(parser, 2)
    _add_talker(parser, pairs=True)
    _add_risk(parser)
    add_json(parser)

    parser = add_command(add_parser, enroll)
    add_model(parser)
    _add_store(parser)
    parser.add_argument("name")
    add_audio(parser, "+")
    _add_talker(parser)
    parser.add_argument("--force", action="store_true", help="add speech that does not sound like the person's other")
    add_json(parser)

    parser = add_command(add_parser, verify)
    add_model(parser)
    _add_store(parser)
    parser.add_argument("name")
    add_audio(parser, 1)
    _add_talker(parser)
    _add_risk(parser)
    add_json(parser)

    parser = add_command(add_parser, identify)
    add_model(parser)
    _add_store(parser)
    add_audio(parser, "+")
    _add_talker(parser)
    _add_risk(parser)
    parser.add_argument(
        "--closed-set",
        action="store_true",
        help="name the best of those enrolled, for a speaker who is known to be one of them",
    )
    add_json(parser)

    # Listing and removing need no model, but take the option so that a script can give all commands the same ones.
    parser = add_command(add_parser, speakers)
    add_model(parser, argparse.SUPPRESS)
    _add_store(parser)
    add_json(parser)

    parser = add_command(add_parser, remove)
    add_model(parser, argparse.SUPPRESS)
    _add_store(parser)
    parser.add_argument("name")
    add_json(parser)

    parser = add_command(add_parser, adapt)
    add_model(parser, f"the model to start from: {MODEL_HELP}")
    parser.add_argument("voices", type=Path, help="a folder of audio for each speaker; subfolders are sessions")
    parser.add_argument("out", type=Path, help="a new folder, for the model")
    parser.add_argument("--false-accept", type=percent, metavar="PERCENT", help="the new model's default risk")
    add_json(parser)

    parser = add_command(add_parser, embed)
    add_model(parser)
    parser.add_argument("--nj", type=int, default=cores(), metavar="N", help="threads (default: %(default)s)")
    parser.add_argument("data_dir", type=Path, help="with wav.scp and utt2spk")
    parser.add_argument("out", type=Path, help="gets xvector.scp, spk_xvector.scp and num_utts.ark")


def add_model(parser: argparse.ArgumentParser, help_text: str = MODEL_HELP) -> None:
    parser.add_argument("--model", type=Path, metavar="DIR", help=help_text)


def _add_store(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--speakers", type=Path, required=True, metavar="STORE", help="the store, a folder")


def add_audio(parser: argparse.ArgumentParser, count: int | str) -> None:
    parser.add_argument("audio", nargs=count)
    parser.add_argument("--channel", type=int, default=0, metavar="N", help="from 1 (default: all of them)")


def _add_talker(parser: argparse.ArgumentParser, pairs: bool = False) -> None:
    meaning = "which of several talkers, as diarize numbers them; 'all' takes a whole file for one person"
    if pairs:
        meaning += ". N,M chooses for each file"
    parser.add_argument("--talker", type=talker_pair if pairs else talker, metavar="N", help=meaning)


def talker(text: str) -> Choice:
    """Read the value of --talker. argparse puts this function's name in its message."""
    return "all" if text == "all" else int(text)


def talker_pair(text: str) -> Choice | tuple[Choice, Choice]:
    if "," not in text:
        return talker(text)
    first, second = text.split(",")
    return talker(first), talker(second)


def _add_risk(parser: argparse.ArgumentParser) -> None:
    """Add the option of a command that decides, and explain its exit status."""
    parser.add_argument(
        "--false-accept", type=percent, metavar="PERCENT", help="the risk to meet (default: the model's)"
    )
    parser.epilog = STATUSES


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON in place of text")


def compare(arguments: argparse.Namespace) -> int:
    """Decide whether two audio files are of the same speaker."""
    from bagvox.recogniser.model import Model

    first, second = arguments.audio
    decision = Model(arguments.model).compare(
        first, second, arguments.false_accept, arguments.channel, arguments.talker
    )
    return _report_decision(decision, arguments)


def enroll(arguments: argparse.Namespace) -> None:
    """Add a speaker to a store, or add speech to one who is there."""
    store = _open_speakers(arguments)
    with warnings.catch_warnings(record=True) as doubts:
        warnings.simplefilter("always", BagvoxWarning)
        seconds = store.enroll(
            arguments.name, *arguments.audio, channel=arguments.channel, talker=arguments.talker, force=arguments.force
        )
    notes = [*(str(doubt.message) for doubt in doubts), *store.limits(arguments.name)]
    for note in notes:
        say(note)
    if arguments.json:
        print(json.dumps({"name": arguments.name, "seconds": round(seconds, 2), "notes": notes}))
    else:
        print(f"{arguments.name} is enrolled, with {seconds:.1f} s of speech in all.")


def verify(arguments: argparse.Namespace) -> int:
    """Decide whether the named speaker talks in an audio file, and say when."""
    store = _open_speakers(arguments)
    decision = store.verify(
        arguments.name, arguments.audio[0], arguments.false_accept, arguments.channel, arguments.talker
    )
    return _report_decision(decision, arguments)


def identify(arguments: argparse.Namespace) -> int:
    """Name the enrolled speakers in each audio file, or answer "unknown". With --json, each has one line.

    Where the model cannot vouch for a name, it gives the best match as unconfirmed.
    """
    store = _open_speakers(arguments)
    results = [
        store.identify(audio, arguments.false_accept, arguments.channel, arguments.closed_set, arguments.talker)
        for audio in arguments.audio
    ]
    for audio, result in zip(arguments.audio, results, strict=True):
        if arguments.json:
            print(_identification_json(audio, result))
        else:
            print(_identification_text(audio, result))
            if arguments.closed_set:
                print("  This is the best of those enrolled. No risk is stated: a stranger would be named too.")
    return max(ANSWERS[result.accept].exit_status for result in results)


def speakers(arguments: argparse.Namespace) -> None:
    """List the speakers in a store."""
    listing = _open_speakers(arguments).listing()
    if arguments.json:
        rows = [
            {"name": name, "seconds": round(speech.seconds, 2), "recordings": speech.recordings}
            for name, speech in listing.items()
        ]
        print(json.dumps(rows))
    elif listing:
        for name, speech in listing.items():
            print(f"{name}: {speech.seconds:.1f} s of speech; recordings: {speech.recordings}")
    else:
        print("The store has no speakers.")


def remove(arguments: argparse.Namespace) -> None:
    """Remove a speaker from a store, overwriting their voiceprint."""
    _open_speakers(arguments).remove(arguments.name)
    if arguments.json:
        print(json.dumps({"removed": arguments.name}))
    else:
        print(f"{arguments.name} is removed.")


def adapt(arguments: argparse.Namespace) -> None:
    """Make a model that is calibrated on your own folders of speakers. Existing stores work with it."""
    from bagvox import api
    from bagvox.report.summary import bullets, duration_table

    adapted = api.adapt(api.Model(arguments.model), arguments.voices, arguments.out, arguments.false_accept)
    summary = {name: value for name, value in vars(adapted).items() if name != "model"}
    if arguments.json:
        print(json.dumps(summary, indent=1))
        return
    done = f"{arguments.out} is calibrated on {adapted.people} people. Use it with --model; its stores stay the same."
    print(duration_table(summary).text())
    print()
    print(bullets([done, *adapted.notes]))


def embed(arguments: argparse.Namespace) -> None:
    """Write a vector for each utterance and each speaker of a Kaldi data directory, as ark and scp files."""
    from bagvox.commands.embedding import embed_directory
    from bagvox.recogniser.model import Model

    print(embed_directory(Model(arguments.model), arguments.data_dir, arguments.out, arguments.nj))


def _open_speakers(arguments: argparse.Namespace) -> Speakers:
    from bagvox.recogniser.model import Model
    from bagvox.recogniser.speakers import Speakers

    model = Model(arguments.model) if arguments.model else None  # the ready one is loaded only if it is needed
    return Speakers(arguments.speakers, model)


def _report_decision(decision: Decision, arguments: argparse.Namespace) -> int:
    """Print a decision, and return its exit status."""
    answer = ANSWERS[decision.accept]
    if arguments.json:
        print(json.dumps(asdict(decision)))
    else:
        print(answer.words)
        print(_details(decision))
    return answer.exit_status


def _identified_as(result: Identification) -> str | None:
    """Return the speaker's name or "unknown", or None where there is no decision."""
    from bagvox.recogniser.speakers import UNKNOWN

    if result.accept is None:
        return None
    return result.name or UNKNOWN


def _identification_json(audio: str, result: Identification) -> str:
    ranking = [{"name": name, "llr": match.llr, "score": match.score} for name, match in result.ranking.items()]
    fields = {"audio": audio, "answer": _identified_as(result), "best_match": result.best_match, "ranking": ranking}
    return json.dumps(fields | asdict(result.best) | {"names": result.names} | {"accept": result.accept})


def _identification_text(audio: str, result: Identification) -> str:
    answer = (
        ", ".join(result.names)
        or _identified_as(result)
        or f"no decision; the best match, unconfirmed, is {result.best_match}"
    )
    lines = [f"{audio}: {answer}"]
    for rank, name in enumerate(list(result.ranking)[:RANKS_SHOWN], 1):
        match = result.ranking[name]
        line = f"  {rank}. {name}: score {match.score:.2f}"
        if match.llr is not None:
            line += f", llr {match.llr:+.2f}"
        lines.append(line)
    lines.append(_details(result.best))
    return "\n".join(lines)


def _details(decision: Decision) -> str:
    """Lay out a decision's figures and notes as indented lines."""
    from bagvox.recogniser.conversation import describe_turns

    rows = {"score": f"{decision.score:.2f}"}
    if decision.spread:
        rows["score"] += f"; the ensemble's spread is {decision.spread:.2f}"
    if decision.llr is not None and decision.llr_range:
        favoured = "the same speaker" if decision.llr > 0 else "different speakers"
        odds = f"{math.exp(abs(decision.llr)):.1f} to 1 for {favoured}"
        lowest, highest = decision.llr_range
        members = f"; members {lowest:+.2f} to {highest:+.2f}" if decision.spread else ""
        rows["likelihood ratio"] = f"{odds} (llr {decision.llr:+.2f}{members})"
        rows["threshold"] = f"{decision.threshold:.2f}, for at most {decision.false_accept:.3g}% false accepts"
    enrolled_seconds, tested_seconds = decision.seconds
    rows["speech"] = f"{enrolled_seconds:.1f} s against {tested_seconds:.1f} s"
    if decision.turns and decision.talkers:
        rows["talks at"] = describe_turns(decision.turns)
    if any(talker.score is not None for talker in decision.talkers) and decision.talkers[-1].file == 1:
        rows |= {f"talker {talker.number}": _talker_details(talker) for talker in decision.talkers}
    lines = [f"{label:<17} {text}" for label, text in rows.items()] + decision.notes
    return "\n".join(f"  {line}" for line in lines)


def _talker_details(talker: TalkerAnswer) -> str:
    if talker.score is None:
        return f"not judged; {talker.seconds:.1f} s of speech"
    answer = talker.name or ANSWERS[talker.accept].words
    return f"{answer}; score {talker.score:.2f} on {talker.seconds:.1f} s of speech"
