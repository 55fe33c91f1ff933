"""Write the files in this folder with the code of the release that it is named after.

From a checkout of that release: PYTHONPATH=tests:local python THIS_FILE
"""

import json
import shutil
import sqlite3
import tempfile
from pathlib import Path

import soundfile
from support import QUICK, Recipe, babble

from bagvox.api import Model, Speakers

HERE = Path(__file__).resolve().parent
SMALL = "--best.ubms=ubm_linear,ubm_short\n--ubm_linear.num-gauss=8\n--best.rank=8\n--demo.speakers=12\n"

with tempfile.TemporaryDirectory() as folder:
    recipe = Recipe(Path(folder, "recipe"))
    recipe.run("--config", recipe.config(QUICK + SMALL + "--demo.background-speakers=8"), "--systems", "best")
    model = Model(shutil.copytree(recipe.root / "exp/demo/model", HERE / "model"))
    for seed in range(4):
        soundfile.write(f"{folder}/{seed}.wav", babble(5, seed).astype("i2"), 16000)
    people = Speakers(HERE / "store", model)
    people.enroll("Ada", f"{folder}/0.wav")
    people.enroll("李白", f"{folder}/1.wav", f"{folder}/2.wav")
    scores = {name: people.verify(name, f"{folder}/3.wav").score for name in people.listing()}
    (HERE / "expected.json").write_text(json.dumps({"listing": people.listing(), "scores": scores}) + "\n")

database = sqlite3.connect(HERE / "store/speakers.db", isolation_level=None)
database.executescript("UPDATE model SET place = 'model'; VACUUM")  # it held the model's absolute path
