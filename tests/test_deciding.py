"""The exported model, the speaker store, and the README's walk to them. All voices are synthetic."""

import functools
import itertools
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from list_files import column
from running import ROOT, Recipe, bagvox, call, code_blocks
from scipy.signal import resample_poly
from synthetic_audio import add_whine, write_speech

from bagvox.api import BagvoxError, Model, Speakers, adapt


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    """A recipe in which the README's commands have been run as they stand."""
    recipe = Recipe(tmp_path_factory.mktemp("walk") / "recipe")
    for speaker, session, take in np.ndindex(39, 2, 2):
        write_speech(recipe.root / f"voices/person {speaker}/day {session}/{take}.flac", speaker, session, 6)
    for session, (name, speaker) in enumerate(
        [("ada-1", 100), ("ada-2", 100), ("caller", 100), ("bob", 101), ("eve", 102)]
    ):
        write_speech(recipe.root / f"{name}.wav", speaker, session, 8)
    recipe.change_defaults("--experiments.max-models=1")  # the papers' experiments have their own tests
    recipe.shell, recipe.python = code_blocks("README.md", after="## From your recordings")[:2]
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
    narrow = resample_poly(samples, 1, 2)
    cases = {
        "of speech; at least 1 s": [(samples[:9000], 16000), (0 * samples, 16000), (rng.normal(0, 0.1, 80000), 16000)],
        "has speech up to 4000 Hz": [
            (np.interp(np.arange(len(samples)) / 2, np.arange(len(narrow)), narrow), 16000),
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
    soundfile.write(tmp_path / "fine.wav", resample_poly(np.column_stack([0 * samples, samples]), 3, 1), 48000)
    assert run("compare", "ada-1.wav", tmp_path / "fine.wav").stdout.startswith("accept")
    run("enroll", "Ada", "ada-1.wav", ok=True)
    (tmp_path / "model.json").write_text('{"kind": "recogniser", "format_version": 1}')
    assert run("compare", "ada-1.wav", "caller.wav", model=tmp_path).returncode == 2
    assert "made with another model" in run("verify", "Ada", "caller.wav", model=demo.root / "exp/demo/model").stderr
    assert "SYNTHETIC" in run("compare", "ada-1.wav", "caller.wav", model=demo.root / "exp/demo/model").stdout


def test_the_store_is_private_and_survives_two_writers_and_a_kill(walk, tmp_path):
    store, files = tmp_path / "store", sorted(walk.root.glob("voices/person 1/*/*"))
    model = walk.root / "exp/folders/model"
    command = [sys.executable, "-m", "bagvox", "enroll", "--model", model, "--speakers", store]
    writers = [subprocess.Popen([*command, "Ada", audio]) for audio in files]
    assert [writer.wait() for writer in writers] == [0] * 4
    before = Speakers(store).listing()
    assert before["Ada"][1] == 4
    dying = (
        "import os, pathlib, sys\nfrom bagvox.api import Model\nfrom bagvox.recogniser.store import open_store\n"
        "with open_store(pathlib.Path(sys.argv[1]), Model(sys.argv[2]), write=True) as store:\n"
        "    for n in range(60): store.add(str(n), [store.read('Ada')])\n"
        "    store.remove('Ada'); os.kill(os.getpid(), 9)"
    )
    call(sys.executable, "-c", dying, store, model, ok=False)
    assert len(list(store.iterdir())) == 2  # the database, and the journal that undoes the half-made change
    assert {path.stat().st_mode & 0o077 for path in (store, *store.iterdir())} == {0}
    assert Speakers(store).listing() == before
    Speakers(store).remove("Ada")
    assert b"Ada" not in (store / "speakers.db").read_bytes()


def test_a_shared_tone_is_no_decision_and_no_ratio_with_the_cause_and_the_remedy(walk, run, tmp_path):
    files = [add_whine(walk.root / name, tmp_path / name) for name in ("bob.wav", "eve.wav")]
    done = run("compare", *files, "--json")
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["accept"], answer["llr"], answer["false_accept"]) == (3, None, None, None)
    usual = json.loads(run("compare", "ada-1.wav", "caller.wav", "--json").stdout)["threshold"]
    assert answer["score"] > usual  # so the score alone would have accepted
    assert "The first file is unlike the recordings that this model was calibrated on" in answer["notes"][0]
    assert "bagvox adapt --model exp/folders/model" in answer["notes"][-1]
    run("enroll", "Bob", "bob.wav", ok=True)
    said = run("verify", "Bob", files[1]).stdout
    assert said.startswith("no decision")
    assert "The recording is unlike" in said
    assert "The enrolment" not in said
    assert "It will get no decisions" in run("enroll", "Eve", files[1], ok=True).stderr


def test_a_beep_before_the_speech_changes_next_to_nothing(walk, tmp_path):
    model, beep = Model(walk.root / "exp/folders/model"), 0.3 * np.sin(np.arange(8000) * 0.4)
    for name in ("bob.wav", "eve.wav"):
        soundfile.write(tmp_path / name, np.r_[beep, soundfile.read(walk.root / name)[0]], 16000)
    plain, beeped = (model.compare(root / "bob.wav", root / "eve.wav") for root in (walk.root, tmp_path))
    assert beeped.accept is False
    assert beeped.score == pytest.approx(plain.score, abs=0.3)
    assert beeped.seconds == pytest.approx(plain.seconds, abs=0.2)


def test_a_recording_that_is_in_the_enrolment_is_pointed_out(run):
    run("enroll", "Ada", "ada-1.wav", "ada-2.wav", ok=True)
    assert "This very recording is also in the enrolment of Ada" in run("verify", "Ada", "ada-2.wav").stdout
    assert "This very recording" not in run("verify", "Ada", "caller.wav").stdout
    assert "This very recording is also the other file" in run("compare", "bob.wav", "bob.wav").stdout


def test_background_speakers_are_recognised_as_well_as_the_others(walk, tmp_path):
    model = Model(walk.root / "exp/folders/model")
    numbers = [int(name.split("_")[1]) for name in column(walk.root / "data/folders/background/spk2utt")]
    rates = []
    for group in (numbers, range(200, 213)):
        for number, session in itertools.product(group, (5, 6)):
            write_speech(tmp_path / f"{number}-{session}.wav", number, session, 8)
        first, second = ([model.voiceprint(tmp_path / f"{n}-{session}.wav") for n in group] for session in (5, 6))
        enrolled = [model.templates({"": one}) for one in first]
        accepted = np.array([[model.decide(one, other)[""].accept is True for other in second] for one in enrolled])
        rates.append((np.diag(accepted).mean(), accepted[~np.eye(13, dtype=bool)].mean()))
    assert rates[0][0] >= max(rates[1][0] - 0.16, 0.7)
    assert rates[0][1] <= 0.02


def test_a_name_may_have_any_scripts_spaces_and_joiners(run):
    names = ["山田\u3000太郎", "Ada\u00a0King", "علی\u200cپور", "👩\u200d🔬"]
    for name in names:
        run("enroll", name, "ada-1.wav", ok=True)
    assert [row["name"] for row in json.loads(run("speakers", "--json").stdout)] == sorted(names)
    assert run("verify", names[0], "caller.wav").stdout.startswith("accept")
    for name in ("a\nb", "\x1b[2J", "\u202eadA", "\u200d", "Unknown\u200d"):
        assert "printable text" in run("enroll", name, "ada-1.wav", ok=False).stderr


def test_identify_never_names_at_more_than_the_risk_asked_for(run):
    assert run("enroll", "Ada", "ada-1.wav", ok=True).stderr == ""
    assert run("identify", "caller.wav").stdout.startswith("caller.wav: Ada")
    assert "can name a speaker among at most 1 enrolled; 2 would take" in run("enroll", "Bob", "bob.wav").stderr
    done = run("identify", "caller.wav")
    assert (done.returncode, done.stdout.splitlines()[0]) == (
        3,
        "caller.wav: no decision; the best match, unconfirmed, is Ada",
    )
    answer = json.loads(run("identify", "caller.wav", "--json").stdout)
    assert (answer["answer"], answer["accept"], answer["best_match"]) == (None, None, "Ada")
    assert run("identify", "caller.wav", "--false-accept", 2).stdout.startswith("caller.wav: Ada")

    closed = run("identify", "caller.wav", "eve.wav", "--closed-set", "--json", ok=True)
    caller, stranger = map(json.loads, closed.stdout.splitlines())
    assert (caller["answer"], caller["accept"], caller["false_accept"], caller["threshold"]) == (
        "Ada",
        True,
        None,
        None,
    )
    assert stranger["answer"] in ("Ada", "Bob")
    assert run("identify", "caller.wav", "--closed-set", "--false-accept", 5).returncode == 2


def test_adapting_to_a_new_condition_restores_decisions_for_the_same_store(walk, tmp_path):
    for speaker, session in np.ndindex(20, 2):
        path = tmp_path / f"{'voices' if speaker < 12 else 'new'}/{speaker}/{session}/a.wav"
        write_speech(path, 300 + speaker, session, 9)
        add_whine(path, path)
    soundfile.write(tmp_path / "voices/0/1/silence.wav", np.zeros(32000), 16000)
    model, store = Model(walk.root / "exp/folders/model"), tmp_path / "store"
    for speaker in range(12, 20):
        Speakers(store, model).enroll(str(speaker), tmp_path / f"new/{speaker}/0/a.wav")
    done = bagvox("adapt", "--model", model.directory, tmp_path / "voices", tmp_path / "adapted")
    said = " ".join(done.stdout.split())
    for expected in ("False accepts %", "on 12 people", "decide, at 1% false accepts", "0/1/silence.wav"):
        assert expected in said

    def answers(used):
        tried = itertools.product(range(12, 20), repeat=2)
        used.voiceprint = functools.cache(used.voiceprint)  # each file is heard once
        return [Speakers(store, used).verify(str(a), tmp_path / f"new/{b}/1/a.wav", 5) for a, b in tried]

    before, after = answers(model), answers(Model(tmp_path / "adapted"))
    assert [each.score for each in after] == [each.score for each in before]
    assert {each.accept for each in before} == {None}
    accepted = np.reshape([each.accept is True for each in after], (8, 8))
    assert np.diag(accepted).sum() >= 4
    assert accepted.sum() - np.diag(accepted).sum() <= 2


def test_adapt_overwrites_nothing_and_says_how_many_people_it_needs(walk, tmp_path):
    model = Model(walk.root / "exp/folders/model")
    for speaker in range(6):
        write_speech(tmp_path / f"voices/{speaker}/only.wav", 300 + speaker, 0, 10)
    with pytest.raises(BagvoxError, match="nothing is overwritten"):
        adapt(model, tmp_path / "voices", tmp_path / "voices")
    assert adapt(model, tmp_path / "voices", tmp_path / "kept").supported == model.description.supported
    six = adapt(Model(ROOT / "tests/released/0.1.0/model"), tmp_path / "voices", tmp_path / "six")
    assert (six.people, six.people_needed, six.supported >= 20) == (6, 25, True)
    assert any("accepts nobody" in note for note in six.notes)
    assert six.model.compare(walk.root / "ada-1.wav", walk.root / "ada-1.wav").accept is None
    for speaker in (4, 5):
        shutil.rmtree(tmp_path / f"voices/{speaker}")
    with pytest.raises(BagvoxError, match=r"has 4 speakers with enough speech.*1% false accepts takes 25"):
        adapt(model, tmp_path / "voices", tmp_path / "four")
    assert not (tmp_path / "four").exists()


def test_six_people_are_told_the_truth_at_once(demo, tmp_path):
    model, audio = demo.root / "exp/demo/model", sorted(demo.root.glob("data/demo/audio/synthetic000*"))
    assert "accepts nobody" in " ".join(demo.first.stdout.split())
    assert not demo.results("demo")["model"]["decides"]
    store = ["--model", model, "--speakers", tmp_path / "store"]
    assert "accepts nobody" in bagvox("enroll", *store, "Ada", *audio[:3]).stderr
    assert bagvox("verify", *store, "Ada", audio[0], ok=False).returncode == 3
    assert ": Ada\n" in bagvox("identify", *store, audio[3], "--closed-set").stdout
