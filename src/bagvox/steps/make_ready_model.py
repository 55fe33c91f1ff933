"""An exported model as the package's ready one: small, without its network, and with the id that stores know."""

import json
from dataclasses import replace
from pathlib import Path

from bagvox.descriptions import DESCRIPTION
from bagvox.files import write_lines
from bagvox.recipe.context import Context
from bagvox.recogniser.model_description import ModelDescription
from bagvox.recogniser.model_files import copy_file, member_file


def run(context: Context, model: Path, out: Path) -> None:
    """The name of `out` is the id. It changes only if voiceprints or scores do, and then with a migration of stores."""
    exported = ModelDescription.read(model)
    ready = replace(exported, contents=exported.space_id, space_id=out.name, scored="")
    copy_file(member_file(model, 0), member_file(out, 0))
    write_lines(out / DESCRIPTION, [json.dumps(ready.to_dict(), separators=(",", ":"))])
