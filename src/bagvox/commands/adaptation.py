"""Subcommands that work on a user's folders of speakers."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bagvox.commands.options import MODEL_HELP, add_json, add_model, add_threads
from bagvox.commands.parsing import AddParser, add_command, percent
from bagvox.files import readable

if TYPE_CHECKING:
    from bagvox.api import Audit

VOICES_HELP = "a folder of audio for each speaker; subfolders are sessions"


def register(add_parser: AddParser) -> None:
    """Add this module's subcommands to the `bagvox` command."""
    parser = add_command(add_parser, audit)
    add_model(parser)
    parser.add_argument("voices", type=Path, help=VOICES_HELP)
    add_threads(parser)
    add_json(parser)
    parser.epilog = "Exit status: 0 nothing was found, 1 something was, 2 error."

    parser = add_command(add_parser, adapt)
    add_model(parser, f"the model to start from: {MODEL_HELP}")
    parser.add_argument("voices", type=Path, help=VOICES_HELP)
    parser.add_argument("out", type=Path, help="a new folder, for the model")
    parser.add_argument("--false-accept", type=percent, metavar="PERCENT", help="the new model's default risk")
    add_json(parser)


def audit(arguments: argparse.Namespace) -> int:
    """Check folders of speakers for doubled people, misfiled or repeated recordings, and several talkers."""
    from bagvox.recipe.jobs.progress import progress
    from bagvox.recogniser.audit.auditing import Auditor
    from bagvox.recogniser.model import Model

    auditor = Auditor(Model(arguments.model), arguments.voices)
    with progress("audit", len(auditor.paths), "file", lambda: len(auditor.heard)) as update:
        for _ in auditor.hear(arguments.nj):
            update()
    found = auditor.findings()
    print(json.dumps(_as_data(found)) if arguments.json else _as_text(found))
    return 0 if found.is_clean else 1


def _as_data(found: Audit) -> dict[str, Any]:
    return vars(found) | {
        "misfiled": [misfiled._asdict() for misfiled in found.misfiled],
        "several_talkers": [crowded._asdict() for crowded in found.several_talkers],
        "unusable": [unusable._asdict() for unusable in found.unusable],
    }


def _as_text(found: Audit) -> str:
    sections = {
        "Two folders of one person": [f"{first} and {second}" for first, second in found.same_person],
        "In the wrong folder": [f"{file} sounds like {folder}" for file, folder in found.misfiled],
        "Unlike their own folder, and any other": found.unlike_their_folder,
        "Several talkers": [f"{file} has {talkers}" for file, talkers in found.several_talkers],
        "The same recording twice": [f"{first} and {second}" for first, second in found.same_recording],
        "Not checked": [unusable.error for unusable in found.unusable],
    }
    verdict = "nothing was found" if found.is_clean else "listen to these before you change anything"
    lines = [f"{found.files} files in {found.folders} folders: {verdict}."]
    for title, entries in sections.items():
        if entries:
            lines += [f"{title} ({len(entries)}):", *(f"  {entry}" for entry in entries)]
    return "\n".join(map(readable, [*lines, *found.notes]))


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
