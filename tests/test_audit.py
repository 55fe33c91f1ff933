"""Finding wrong labels, in made-up scores and in folders of synthetic voices."""

import json
import shutil

import numpy as np
import pytest
import soundfile
from running import bagvox
from synthetic_audio import write_speech

from bagvox.api import BagvoxError, Model, adapt, audit
from bagvox.recogniser.audit.labels import find_contradictions


def cosines(people, rng, shared=0):
    """Scores of a file of each of these people. `shared` is what all of them have in common."""
    vectors = rng.normal(size=(people.max() + 1, 100))[people] + 0.7 * rng.normal(size=(len(people), 100)) + shared
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.where(np.eye(len(people), dtype=bool), np.nan, vectors @ vectors.T)


@pytest.mark.parametrize("shared", [0, 1.5])
def test_doubled_folders_and_misfiled_files_are_found_on_any_scale(rng, shared):
    people = np.arange(20).repeat(6)
    folders = people.copy()
    folders[3:6] = 20  # half of the first person's
    folders[[12, 18, 30]] = [7, 7, 1]  # two go into one folder
    people[-1] = 25  # somebody who has no folder
    scores = cosines(people, rng, shared)
    scores[-1, 114:-1] = scores[114:-1, -1] = np.nanmean(scores)
    found = find_contradictions(scores, folders)
    assert found == ([(0, 20)], {12: 2, 18: 3, 30: 5}, [119])


@pytest.mark.parametrize("sizes", [[1], [1, 1, 1], [4], [2, 2], [5, 1, 1], [3] * 3, [2] * 30])
def test_right_labels_raise_no_alarm(rng, sizes):
    people = np.arange(len(sizes)).repeat(sizes)
    assert find_contradictions(cosines(people, rng), people) == ([], {}, [])


@pytest.fixture(scope="module")
def voices(tmp_path_factory):
    root = tmp_path_factory.mktemp("audit") / "voices"
    for speaker, take in np.ndindex(8, 4):
        write_speech(root / f"p{speaker}/{take}.wav", 300 + speaker, 0, 6)
    return root


@pytest.fixture
def spoilt(voices, tmp_path):
    root = shutil.copytree(voices, tmp_path / "voices")
    (root / "p8").mkdir()
    for take in (2, 3):
        (root / f"p0/{take}.wav").rename(root / f"p8/{take}.wav")
    (root / "p1/0.wav").rename(root / "p2/lost.wav")
    soundfile.write(root / "p3/cut.ogg", soundfile.read(root / "p3/0.wav")[0][8000:], 16000)
    return root


def test_the_command_lists_every_kind_of_fault_and_changes_nothing(demo, voices, spoilt):
    model = ["--model", demo.root / "exp/demo/model"]
    assert bagvox("audit", *model, voices).stdout == "32 files in 8 folders: nothing was found.\n"
    shutil.copy(spoilt / "p4/0.wav", spoilt / "p4/again.wav")
    (spoilt / "p5/broken.wav").write_text("nothing")
    before = sorted(spoilt.rglob("*"))
    done = bagvox("audit", *model, "voices", "--json", cwd=spoilt.parent, ok=False)
    found = json.loads(done.stdout)
    assert done.returncode == 1
    assert found["same_person"] == [["p0", "p8"]]
    assert found["misfiled"] == [{"file": "voices/p2/lost.wav", "belongs_to": "p1"}]
    assert found["same_recording"] == [
        ["voices/p3/0.wav", "voices/p3/cut.ogg"],
        ["voices/p4/0.wav", "voices/p4/again.wav"],
    ]
    assert [entry["file"] for entry in found["unusable"]] == ["voices/p5/broken.wav"]
    lines = bagvox("audit", *model, "voices", cwd=spoilt.parent, ok=False).stdout.splitlines()
    assert "  voices/p2/lost.wav sounds like p1" in lines
    assert sorted(spoilt.rglob("*")) == before


def test_it_says_what_it_cannot_check(demo, voices, tmp_path):
    model = Model(demo.root / "exp/demo/model")
    with pytest.raises(BagvoxError, match="no folders with audio"):
        audit(model, voices / "p0")
    for name in ("p0", "p1"):
        shutil.copytree(voices / name, tmp_path / name)
    assert "fewer than 4 folders" in audit(model, tmp_path).notes[0]


def test_adapt_leaves_out_what_the_audit_doubts_and_names_it(demo, spoilt, tmp_path):
    made = adapt(Model(demo.root / "exp/demo/model"), spoilt, tmp_path / "model")
    assert made.people == 8
    for name in ("p8 (as p0)", "p2/lost.wav (as p1)", "p3/cut.ogg (as p3/0.wav)"):
        assert any(name in note for note in made.notes)
