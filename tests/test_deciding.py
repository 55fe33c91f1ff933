"""The exported model, the speaker store, and the README's walk to them. All voices are synthetic."""

import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from scipy.signal import resample_poly
from support import QUICK, ROOT, Recipe, bagvox, call, column, edit
from synthetic_voices import Session, Voice

from bagvox.api import BagvoxError, Model, Speakers
from bagvox.seeds import stream


def say(path, speaker, session, seconds):
    voice = Voice.draw("fm"[speaker % 2], stream(0, speaker))
    samples = Session.draw(voice, stream(0, speaker, session)).speak(seconds, stream(0, speaker, session, path.name))
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples.astype(np.int16), 16000)


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    """A recipe in which the README's commands have been run as they stand."""
    recipe = Recipe(tmp_path_factory.mktemp("walk") / "recipe")
    for speaker, session, take in np.ndindex(39, 2, 2):
        say(recipe.root / f"voices/person {speaker}/day {session}/{take}.flac", speaker, session, 6)
    for session, (name, speaker) in enumerate(
        [("ada-1", 100), ("ada-2", 100), ("caller", 100), ("bob", 101), ("eve", 102)]
    ):
        say(recipe.root / f"{name}.wav", speaker, session, 8)
    section = (ROOT / "README.md").read_text().partition("## From your recordings")[2]
    recipe.shell, recipe.python = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)[:2]
    recipe.done = call("bash", "-ec", recipe.shell, cwd=recipe.root)
    return recipe


@pytest.fixture
def run(walk, tmp_path):
    """Runs a subcommand with that model and a new store."""

    def command(name, *arguments, model="exp/folders/model", ok=None):
        store = [] if name == "compare" else ["--speakers", tmp_path / "store"]
        return bagvox(name, "--model", model, *store, *arguments, cwd=walk.root, ok=ok)

    return command


def test_the_readmes_walk_ends_in_an_accept(walk):
    assert "\naccept\n" in walk.done.stdout
    assert "for at most 1% false accepts" in walk.done.stdout
    lines = call(sys.executable, "-c", walk.python, cwd=walk.root).stdout.splitlines()
    assert float(lines[0]) > 2
    assert lines[1].startswith("True")
    assert lines[2] == "Ada"


def test_the_held_out_risk_is_reported_and_holds(walk):
    """The folds learn from 15 to 21 of these 26 people, who can vouch for about 2%."""
    held_out = walk.results("folders")["model"]["held_out"]
    assert {"3 s against 3 s", "10 s against 10 s", "The run's own trials"} <= held_out.keys()
    assert all(entry["false_accept"] < 2 and entry["cllr"] < 0.5 for entry in held_out.values())


def test_the_apis_raw_scores_are_the_recipes_after_the_model_moves(walk, tmp_path):
    data, scores = walk.root / "data/folders", walk.scores("folders", "best")
    name = column(data / "enroll/spk2utt")[0]
    people = Speakers(tmp_path / "store", Model(shutil.copytree(walk.root / "exp/folders/model", tmp_path / "moved")))
    for take in (0, 1, 0):  # extended, and one recording given twice
        people.enroll(name, walk.root / f"voices/{name.replace('_', ' ')}/day 0/{take}.flac")
    for test in column(data / "test/utt2spk")[:4]:
        audio = walk.root / "voices/{}/day 1/{}.flac".format(test.split("-")[0].replace("_", " "), test[-1])
        assert people.verify(name, audio).score == pytest.approx(scores[name, test], abs=2e-6)


def test_exit_codes_and_json(run):
    run("enroll", "Ada", "ada-1.wav", ok=True)
    same, other = (run("verify", "Ada", audio, "--json") for audio in ("caller.wav", "eve.wav"))
    assert (same.returncode, other.returncode, run("verify", "Adda", "eve.wav").returncode) == (0, 1, 2)
    accepted, rejected = json.loads(same.stdout), json.loads(other.stdout)
    assert (accepted["accept"], rejected["accept"]) == (True, False)
    assert accepted["llr"] > 0 > rejected["llr"]
    assert accepted["spread"] > 0
    for files in (["ada-1.wav", "caller.wav"], ["caller.wav", "ada-1.wav"]):
        assert json.loads(run("compare", *files, "--json").stdout)["llr"] == pytest.approx(accepted["llr"])
    strict = run("verify", "Ada", "caller.wav", "--false-accept", "0.01")
    assert strict.returncode == 3
    assert "only 1% is supported" in strict.stdout


def test_identify_answers_unknown_and_allows_for_the_number_enrolled(run):
    def identify(*audio):
        done = run("identify", *audio, "--json", "--false-accept", 10)
        return done.returncode, [json.loads(line) for line in done.stdout.splitlines()]

    run("enroll", "Ada", "ada-1.wav", ok=True)
    alone = identify("caller.wav")[1][0]
    run("enroll", "'; DROP TABLE speakers; 李", "bob.wav", ok=True)
    status, (caller, stranger) = identify("caller.wav", "eve.wav")
    assert (status, caller["answer"], stranger["answer"], len(caller["ranking"])) == (1, "Ada", "unknown", 2)
    assert caller["threshold"] > alone["threshold"]
    run("remove", "Ada", ok=True)
    assert [row["name"] for row in json.loads(run("speakers", "--json").stdout)] == ["'; DROP TABLE speakers; 李"]


def test_refusals(walk, demo, run, tmp_path, rng):
    samples = soundfile.read(walk.root / "caller.wav")[0]
    cases = {
        "of speech; at least 1 s": [(samples[:9000], 16000), (0 * samples, 16000), (rng.normal(0, 0.1, 80000), 16000)],
        "has speech up to 4000 Hz": [
            (resample_poly(samples, 1, 2), 8000),
            (resample_poly(resample_poly(samples, 1, 2), 6, 1), 48000),
        ],
    }
    for message, sounds in cases.items():
        for sound in sounds:
            soundfile.write(tmp_path / "bad.wav", *sound)
            done = run("compare", "ada-1.wav", tmp_path / "bad.wav")
            assert (done.returncode, done.stdout) == (2, "")
            assert message in done.stderr
    soundfile.write(tmp_path / "fine.wav", np.column_stack([0 * samples, samples]).repeat(3, axis=0), 48000)
    assert run("compare", "ada-1.wav", tmp_path / "fine.wav").returncode in (0, 1)
    run("enroll", "Ada", "ada-1.wav", ok=True)
    (tmp_path / "model.json").write_text('{"kind": "recogniser", "format_version": 1}')
    assert run("compare", "ada-1.wav", "caller.wav", model=tmp_path).returncode == 2
    assert "made with another model" in run("verify", "Ada", "caller.wav", model=demo.root / "exp/demo/model").stderr
    assert "SYNTHETIC" in run("compare", "ada-1.wav", "caller.wav", model=demo.root / "exp/demo/model").stdout


def test_the_store_is_private_and_survives_two_writers_and_a_kill(walk, tmp_path):
    store, files = tmp_path / "store", sorted(walk.root.glob("voices/person 1/*/*"))
    command = [
        sys.executable,
        "-m",
        "bagvox",
        "enroll",
        "--model",
        walk.root / "exp/folders/model",
        "--speakers",
        store,
    ]
    writers = [subprocess.Popen([*command, "Ada", audio]) for audio in files]
    assert [writer.wait() for writer in writers] == [0] * 4
    before = Speakers(store).listing()
    assert before["Ada"][1] == 4
    dying = (
        "import os, pathlib, sys\nfrom bagvox.deciding.store import open_store\n"
        "with open_store(pathlib.Path(sys.argv[1]), None, write=True) as store:\n"
        "    for n in range(60): store.write(str(n), store.read('Ada'))\n"
        "    store.remove('Ada'); os.kill(os.getpid(), 9)"
    )
    call(sys.executable, "-c", dying, store, ok=False)
    assert len(list(store.iterdir())) == 2  # the database, and the journal that undoes the half-made change
    assert {path.stat().st_mode & 0o077 for path in (store, *store.iterdir())} == {0}
    assert Speakers(store).listing() == before
    Speakers(store).remove("Ada")
    assert b"Ada" not in (store / "speakers.db").read_bytes()


def test_without_labels_it_scores_and_a_new_run_strands_no_store(recipe, corpus, tmp_path):
    edit(corpus / "trials", lambda lines: [line.rpartition(" ")[0] for line in lines])
    recipe.run_kaldi(corpus, systems="best")
    model, audio = recipe.root / "exp/kaldi/model", sorted(corpus.glob("audio/synthetic000*"))
    Speakers(tmp_path / "store", Model(model)).enroll("Ada", *audio[:3])
    before = Speakers(tmp_path / "store", Model(model)).verify("Ada", audio[3])
    assert (before.llr, before.accept) == (None, None)
    assert bagvox("compare", "--model", model, *audio[:2], ok=False).returncode == 3

    recipe.config(QUICK + "--best.rank=5")
    recipe.run_kaldi(corpus, systems="best")
    with pytest.raises(BagvoxError, match="use --model") as refusal:
        Speakers(tmp_path / "store", Model(model)).verify("Ada", audio[3])
    kept = re.search(r"use --model (\S+),", str(refusal.value))[1]
    assert Speakers(tmp_path / "store", Model(kept)).verify("Ada", audio[3]) == before


def test_a_corpus_is_processed_at_the_bandwidth_it_really_has(recipe, corpus):
    for path in corpus.glob("audio/*-test*"):
        soundfile.write(path, resample_poly(resample_poly(soundfile.read(path)[0], 1, 2), 2, 1), 16000)
    assert "only the telephone band" in recipe.run_kaldi(corpus, "--stop-stage", 1, systems="best").stderr
    assert "--sample-frequency=8000" in (recipe.root / "data/kaldi/cepstra_linear/enroll/conf/mfcc.conf").read_text()
