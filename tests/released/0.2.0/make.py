"""Write the files in this folder with the code of the release that it is named after. All speech is synthetic.

From a checkout of that release, with CAM++ in BAGVOX_PRETRAINED: PYTHONPATH=tests:local python THIS_FILE
"""

import json
import shutil
import sqlite3
import tempfile
from dataclasses import asdict
from pathlib import Path

import soundfile
from running import QUICK, ROOT, Recipe, call
from synthetic_audio import babble
from toy_networks import toy_network

from bagvox.api import Model, Speakers

HERE = Path(__file__).resolve().parent
SMALL = """--demo.speakers=12
--demo.background-speakers=8
--best.ubms=ubm_linear,ubm_short
--ubm_linear.num-gauss=8
--best.rank=8
--vq.codewords=2
--vq_bagging.replicates=2
--ubm.num-gauss=2
--gmm_bagging.replicates=2
--neural_plda_bagging.replicates=2
--neural_plda_bagging.lda-dim=3
"""
EXPORTED = ("best", "vq_bagging", "gmm_bagging", "neural_plda_bagging")


def write_store(name, model, audio):
    """Return what the store answers."""
    people = Speakers(HERE / name / "store", model)
    people.enroll("Ada", audio / "0.wav")
    people.enroll("李白", audio / "1.wav", audio / "2.wav")
    decisions = {person: asdict(people.verify(person, audio / "3.wav")) for person in people.listing()}
    for decision in decisions.values():
        del decision["notes"]  # they hold paths
    database = sqlite3.connect(HERE / name / "store/speakers.db", isolation_level=None)
    database.executescript("UPDATE model SET place = 'model'; VACUUM")  # it held the model's absolute path
    return {"listing": people.listing(), "decisions": decisions}


def write_steps_folders(folder):
    """The VQ and GMM models of single steps, with their scores."""
    (folder / "data").mkdir()
    (folder / "data/wav.scp").write_text("".join(f"s{n} {folder}/{n}.wav\n" for n in range(4)))
    (folder / "data/utt2spk").write_text("".join(f"s{n} s{n}\n" for n in range(4)))
    (folder / "my.conf").write_text(SMALL)
    (folder / "trials").write_text("s0 s0\ns1 s0\ns3 s2\n")
    for step in (
        "make_mfcc --frontend mfcc_vq data vq",
        "make_mfcc data gmm",
        "train_ubm gmm exp/ubm",
        "train_vq --systems vq_bagging vq vq exp",
        "adapt_speakers --systems gmm_bagging exp/ubm gmm exp/speakers",
        "score_vq --systems vq_bagging exp vq trials scoring",
        "score_gmm --systems gmm_bagging exp/speakers gmm trials scoring",
        "combine_scores --systems vq_bagging,gmm_bagging scoring trials .",
    ):
        script, *arguments = step.split()
        call(ROOT / f"steps/{script}.sh", "--config", "my.conf", *arguments, cwd=folder)
    shutil.copytree(folder / "exp", HERE / "folders", ignore=shutil.ignore_patterns("log", "lock"))
    shutil.copytree(folder / "scores", HERE / "folders/expected")
    for file in ("my.conf", "trials"):
        shutil.copy(folder / file, HERE / "folders")


with tempfile.TemporaryDirectory() as temporary:
    folder = Path(temporary)
    for seed in range(4):
        soundfile.write(folder / f"{seed}.wav", babble(5, seed).astype("i2"), 16000)
    expected = {"ready": write_store("ready", Model(), folder)}
    recipe = Recipe(folder / "recipe")
    options = ["--config", recipe.config(QUICK + SMALL), "--pretrained", toy_network(folder / "toy.onnx")]
    for system in EXPORTED:
        recipe.run(*options, "--systems", system, f"--model.system={system}", "--exp", f"exp/{system}")
        model = Model(shutil.copytree(recipe.root / "exp" / system / "model", HERE / system / "model"))
        expected[system] = write_store(system, model, folder)
        description = model.directory / "model.json"
        description.write_text(json.dumps(json.loads(description.read_text())) + "\n")  # without its indents
    (HERE / "expected.json").write_text(json.dumps(expected) + "\n")
    write_steps_folders(folder)
