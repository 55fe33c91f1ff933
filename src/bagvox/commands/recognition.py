"""Subcommands that use an exported model on new audio."""

import argparse
import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from bagvox.commands.parsing import AddParser, add_command, percent
from bagvox.program import cores, say

if TYPE_CHECKING:
    from bagvox.api import Decision, Speakers

ANSWERS = {True: ("accept", 0), False: ("reject", 1), None: ("no decision", 3)}
STATUSES = "Exit status: 0 accept, 1 reject or unknown, 2 error, 3 no decision."
MODEL = "a folder such as <exp>/model (default: the ready pretrained model)"
RANKS_SHOWN = 5


def register(add_parser: AddParser) -> None:
    parsers = {run: add_command(add_parser, run) for run in (compare, enroll, verify, identify, speakers, remove)}
    for run, parser in parsers.items():
        reads_audio = run not in (speakers, remove)
        meaning = MODEL if reads_audio else argparse.SUPPRESS
        parser.add_argument("--model", type=Path, metavar="DIR", help=meaning)
        if run is not compare:
            parser.add_argument("--speakers", type=Path, required=True, metavar="STORE", help="the store, a folder")
        if run in (enroll, verify, remove):
            parser.add_argument("name")
        if reads_audio:
            parser.add_argument("audio", nargs=2 if run is compare else 1 if run is verify else "+")
            parser.add_argument("--channel", type=int, default=0, metavar="N", help="from 1 (default: mix them all)")
        if run in (compare, verify, identify):
            parser.add_argument(
                "--false-accept", type=percent, metavar="PERCENT", help="the risk to meet (default: the model's)"
            )
            parser.epilog = STATUSES
        if run is identify:
            meaning = "name the best of those enrolled, for a speaker who is known to be one of them"
            parser.add_argument("--closed-set", action="store_true", help=meaning)
        parser.add_argument("--json", action="store_true", help="print JSON in place of text")

    parser = add_command(add_parser, adapt)
    parser.add_argument("--model", type=Path, metavar="DIR", help=f"the model to start from: {MODEL}")
    parser.add_argument("voices", type=Path, help="a folder of audio for each speaker; subfolders are sessions")
    parser.add_argument("out", type=Path, help="a new folder, for the model")
    parser.add_argument("--false-accept", type=percent, metavar="PERCENT", help="the new model's default risk")
    parser.add_argument("--json", action="store_true", help="print JSON in place of text")

    parser = add_command(add_parser, embed)
    parser.add_argument("--model", type=Path, metavar="DIR", help=MODEL)
    parser.add_argument("--nj", type=int, default=cores(), metavar="N", help="threads (default: %(default)s)")
    parser.add_argument("data_dir", type=Path, help="with wav.scp and utt2spk")
    parser.add_argument("out", type=Path, help="gets xvector.scp, spk_xvector.scp and num_utts.ark")


def embed(arguments: argparse.Namespace) -> None:
    """Write a vector for each utterance and each speaker of a Kaldi data directory, as ark and scp files."""
    from bagvox.commands.embedding import embed_directory
    from bagvox.recogniser.model import Model

    print(embed_directory(Model(arguments.model), arguments.data_dir, arguments.out, arguments.nj))


def compare(arguments: argparse.Namespace) -> int:
    """Decide whether two audio files are of the same speaker."""
    from bagvox.recogniser.model import Model

    first, second = arguments.audio
    return _show(Model(arguments.model).compare(first, second, arguments.false_accept, arguments.channel), arguments)


def enroll(arguments: argparse.Namespace) -> None:
    """Add a speaker to a store, or add speech to one who is there."""
    store = _store(arguments)
    seconds = store.enroll(arguments.name, *arguments.audio, channel=arguments.channel)
    for limit in store.limits(arguments.name):
        say(limit)
    text = f"{arguments.name} is enrolled, with {seconds:.1f} s of speech in all."
    print(json.dumps({"name": arguments.name, "seconds": round(seconds, 2)}) if arguments.json else text)


def verify(arguments: argparse.Namespace) -> int:
    """Decide whether an audio file is of the named speaker."""
    decision = _store(arguments).verify(arguments.name, arguments.audio[0], arguments.false_accept, arguments.channel)
    return _show(decision, arguments)


def identify(arguments: argparse.Namespace) -> int:
    """Name the enrolled speaker of each audio file, or answer "unknown". With --json, each has one line.

    Where the model cannot vouch for a name, it gives the best match as unconfirmed.
    """
    from bagvox.recogniser.speakers import UNKNOWN

    store, options = _store(arguments), (arguments.false_accept, arguments.channel, arguments.closed_set)
    results = [store.identify(audio, *options) for audio in arguments.audio]
    for audio, found in zip(arguments.audio, results, strict=True):
        best = found.ranking[found.best_match]
        answer = None if found.accept is None else found.name or UNKNOWN
        if arguments.json:
            ranking = [{"name": name, "llr": each.llr, "score": each.score} for name, each in found.ranking.items()]
            named = {"audio": audio, "answer": answer, "best_match": found.best_match, "ranking": ranking}
            print(json.dumps(named | asdict(best) | {"accept": found.accept}))
            continue
        print(f"{audio}: {answer or f'no decision; the best match, unconfirmed, is {found.best_match}'}")
        for rank, (name, each) in enumerate(list(found.ranking.items())[:RANKS_SHOWN], 1):
            print(f"  {rank}. {name}: score {each.score:.2f}" + ("" if each.llr is None else f", llr {each.llr:+.2f}"))
        print(_details(best))
        if arguments.closed_set:
            print("  This is the best of those enrolled. No risk is stated: a stranger would be named too.")
    return max(ANSWERS[found.accept][1] for found in results)


def adapt(arguments: argparse.Namespace) -> None:
    """Make a model that is calibrated on your own folders of speakers. Existing stores work with it."""
    from bagvox import api
    from bagvox.report.summary import bullets, duration_table

    made = api.adapt(api.Model(arguments.model), arguments.voices, arguments.out, arguments.false_accept)
    summary = {name: value for name, value in vars(made).items() if name != "model"}
    done = f"{arguments.out} is calibrated on {made.people} people. Use it with --model; its stores stay the same."
    text = f"{duration_table(summary).text()}\n\n{bullets([done, *made.notes])}"
    print(json.dumps(summary, indent=1) if arguments.json else text)


def speakers(arguments: argparse.Namespace) -> None:
    """List the speakers in a store."""
    listing = _store(arguments).listing().items()
    rows = [{"name": name, "seconds": round(seconds, 2), "recordings": count} for name, (seconds, count) in listing]
    lines = (f"{name}: {seconds:.1f} s of speech; recordings: {count}" for name, (seconds, count) in listing)
    print(json.dumps(rows) if arguments.json else "\n".join(lines) or "The store has no speakers.")


def remove(arguments: argparse.Namespace) -> None:
    """Remove a speaker from a store, overwriting their voiceprint."""
    _store(arguments).remove(arguments.name)
    print(json.dumps({"removed": arguments.name}) if arguments.json else f"{arguments.name} is removed.")


def _store(arguments: argparse.Namespace) -> "Speakers":
    from bagvox.recogniser.model import Model
    from bagvox.recogniser.speakers import Speakers

    return Speakers(arguments.speakers, arguments.model and Model(arguments.model))


def _show(decision: "Decision", arguments: argparse.Namespace) -> int:
    answer, status = ANSWERS[decision.accept]
    print(json.dumps(asdict(decision)) if arguments.json else f"{answer}\n{_details(decision)}")
    return status


def _details(decision: "Decision") -> str:
    rows = {"score": f"{decision.score:.2f}"}
    if decision.spread:
        rows["score"] += f"; the ensemble's spread is {decision.spread:.2f}"
    if decision.llr is not None and decision.llr_range:
        side, (low, high) = "the same speaker" if decision.llr > 0 else "different speakers", decision.llr_range
        odds = f"{math.exp(abs(decision.llr)):.1f} to 1 for {side}"
        members = f"; members {low:+.2f} to {high:+.2f}" if decision.spread else ""
        rows["likelihood ratio"] = f"{odds} (llr {decision.llr:+.2f}{members})"
        rows["threshold"] = f"{decision.threshold:.2f}, for at most {decision.false_accept:.3g}% false accepts"
    rows["speech"] = "{:.1f} s against {:.1f} s".format(*decision.seconds)
    return "\n".join(f"  {line}" for line in [*(f"{name:<17} {text}" for name, text in rows.items()), *decision.notes])
