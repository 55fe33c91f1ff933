"""Work is redone when its inputs or its code were replaced, however quietly."""

import os
import shutil
import sys

import numpy as np
from list_files import column, write_vectors
from running import ENVIRONMENT, ROOT, call, code_blocks, worked_on

from bagvox.files import stamp
from bagvox.kaldi.archive import entries_state


def test_archives_that_are_replaced_by_others_of_the_same_size_and_time(recipe, corpus, rng):
    def scores_of_new_vectors():
        for name in ("background", "enroll", "test"):
            vectors = {key: rng.normal(size=5) for key in column(corpus / name / "utt2spk")}
            write_vectors(corpus / name / "xvector.scp", vectors)
            os.utime(corpus / name / "xvector.ark", (0, 0))
        recipe.run_kaldi(corpus, "--stop-stage", 6, systems="vectors_cosine")
        return recipe.scores("kaldi", "vectors_cosine")

    assert scores_of_new_vectors() != scores_of_new_vectors()


def test_two_folders_of_like_files_that_are_swapped(tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "x").write_text(folder)
    while stamp(tmp_path / "a/x")[:3] != stamp(tmp_path / "b/x")[:3]:  # until both are changed within one tick
        for folder in "ab":
            os.utime(tmp_path / folder / "x", (0, 0))
    before = stamp(tmp_path / "a/x")
    (tmp_path / "a").rename(tmp_path / "c")
    (tmp_path / "b").rename(tmp_path / "a")
    assert stamp(tmp_path / "a/x") != before


def test_an_archive_behind_a_pipe(tmp_path):
    entries = [f"copy-vector {tmp_path}/x.ark:5 - |"]
    write_vectors(tmp_path / "x.scp", {"a": np.ones(3)})
    before = entries_state(entries)
    write_vectors(tmp_path / "x.scp", {"a": np.ones(4)})
    assert entries_state(entries) != before


def test_an_edit_of_the_users_kind_or_its_helper_redoes_that_system_alone(recipe, corpus):
    def redone():
        done = recipe.run_kaldi(corpus, "--stop-stage", 6, systems="vq,toy", env=variables)
        return {name.replace("/kaldi", "") for name in worked_on(done)}

    toy, settings = code_blocks("docs/developing.md", after="## Adding a kind")[:2]
    recipe.config(settings.replace("--toy.norm=as", ""))
    kinds = recipe.root / "kinds"
    kinds.mkdir()
    variables = ENVIRONMENT | {"PYTHONPATH": str(kinds), "PYTHONDONTWRITEBYTECODE": "1"}
    toy = toy.replace("import numpy", "from _mine import SCALE\nimport numpy").replace("return -(", "return -SCALE * (")
    (kinds / "bagvox_kind_centroid.py").write_text(toy)
    (kinds / "_mine.py").write_text("SCALE = 1")
    redone()
    first = np.array([*recipe.scores("kaldi", "toy").values()])
    assert redone() == set()
    (kinds / "_mine.py").write_text("SCALE = 2")
    assert redone() == {"exp/toy", "exp/scoring/toy", "exp"}
    (kinds / "bagvox_kind_centroid.py").write_text(toy.replace("-SCALE", "-3 * SCALE"))
    redone()
    np.testing.assert_allclose([*recipe.scores("kaldi", "toy").values()], 6 * first, atol=1e-4)


def test_other_code_or_another_numpy_is_another_installation_and_a_move_is_not(tmp_path):
    def installation():
        script = "from bagvox.fingerprints import installation; print(installation())"
        return call(sys.executable, "-c", script, cwd=tmp_path).stdout

    ours = installation()
    shutil.copytree(ROOT / "src/bagvox", tmp_path / "bagvox", ignore=shutil.ignore_patterns("__pycache__"))
    assert installation() == ours
    with (tmp_path / "bagvox/features/mfcc.py").open("a") as file:
        file.write("# edited\n")
    edited = installation()
    (tmp_path / "numpy-9.dist-info").mkdir()
    (tmp_path / "numpy-9.dist-info/METADATA").write_text("Name: numpy\nVersion: 9\n")
    assert len({ours, edited, installation()}) == 3
