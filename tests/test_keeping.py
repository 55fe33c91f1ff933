"""Nothing of the user's is lost, and nothing stale passes for new."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from list_files import edit
from running import QUICK, bagvox, call

from bagvox.api import BagvoxError, Model, Speakers

SMALL = QUICK + "--best.ubms=ubm_linear\n--ubm_linear.num-gauss=16\n"


def test_without_labels_it_scores_and_new_runs_strand_no_store_and_no_file(recipe, corpus):
    edit(corpus / "trials", lambda lines: [line.rpartition(" ")[0] for line in lines])
    recipe.config(SMALL)
    recipe.run_kaldi(corpus, "--seed", 1, systems="best")
    model, audio = recipe.root / "exp/kaldi/model", sorted(corpus.glob("audio/synthetic000*"))
    Speakers(model / "people", Model(model)).enroll("Ada", *audio[:3])
    (model / "notes.txt").write_text("mine")
    before = Speakers(model / "people", Model(model)).verify("Ada", audio[3])
    assert (before.llr, before.accept) == (None, None)
    assert bagvox("compare", "--model", model, *audio[:2], ok=False).returncode == 3

    recipe.run_kaldi(corpus, "--seed", 0, systems="best")
    with pytest.raises(BagvoxError, match="use --model") as refusal:
        Speakers(model / "people", Model(model)).verify("Ada", audio[3])
    kept = recipe.root / re.search(r"use --model (\S+),", str(refusal.value))[1]
    assert Speakers(model / "people", Model(kept)).verify("Ada", audio[3]) == before
    (kept / "notes.txt").write_text("mine too")

    for seed in (1, 0):
        recipe.run_kaldi(corpus, "--seed", seed, systems="best")
    assert Speakers(model / "people", Model(kept)).verify("Ada", audio[3]) == before
    assert [(folder / "notes.txt").read_text() for folder in (model, kept)] == ["mine", "mine too"]
    assert len(list(kept.parent.iterdir())) == 2


def test_a_model_that_the_run_did_not_make_is_pointed_out(recipe, corpus):
    recipe.config(SMALL)
    assert "left from an earlier run" not in recipe.run_kaldi(corpus, systems="vq,best").stdout
    edit(corpus / "trials", lambda lines: lines[1:])
    assert "'model' is left from an earlier run" in recipe.run_kaldi(corpus, systems="vq").stdout
    assert "left from an earlier run" in (recipe.root / "exp/kaldi/report.html").read_text()
    assert "left from an earlier run" not in recipe.run_kaldi(corpus, systems="vq,best").stdout


def test_a_log_folder_keeps_what_is_not_a_jobs_log(recipe, corpus):
    recipe.run_kaldi(corpus, "--stop-stage", 0)
    (notes := recipe.root / "data/kaldi/log/inspect.mine.log").write_text("mine")
    recipe.run_kaldi(corpus, "--stop-stage", 0, "--force", "true")
    assert notes.read_text() == "mine"


@pytest.mark.parametrize("name", ["trials", "scores", "spk2person", "utt2person", "new", "link"])
def test_an_output_may_not_be_an_input(demo, tmp_path, name):
    data, scores = demo.root / "data/demo", demo.root / "exp/demo/scores/vq"
    sources = [data / "trials", scores, data / "enroll/spk2person", data / "test/utt2person", scores]
    for source, copy in zip(sources, ("trials", "scores", "spk2person", "utt2person", "new"), strict=True):
        shutil.copy(source, tmp_path / copy)
    (tmp_path / "link").hardlink_to(tmp_path / "scores")
    (tmp_path / "plot.pdf").symlink_to(name)
    before = (tmp_path / name).read_bytes()
    given = ["trials", "scores", "--spk2person", "spk2person", "--utt2person", "utt2person"]
    commands = [
        ["calibrate", *given, "--apply", "new", "--out", name],
        ["calibrate", *given, "--apply", "new", "--out", "fine", "--tippett", "plot"],
        ["evaluate", *given[:2], "new", *given[2:], "--det", "plot.png"],
    ]
    for command in commands:
        assert "would overwrite the input" in bagvox(*command, cwd=tmp_path, ok=False).stderr
    assert (tmp_path / name).read_bytes() == before


def test_an_output_that_is_a_pipe_a_device_or_a_link_is_written_to(demo, tmp_path):
    inputs = [demo.root / "data/demo/trials", demo.root / "exp/demo/scores/vq", "--resamples", "0"]
    bagvox("calibrate", *inputs, "--out", tmp_path / "plain")
    ratios = (tmp_path / "plain").read_text()

    done = bagvox("calibrate", *inputs, "--out", "/dev/fd/1")
    assert done.stdout == ratios
    assert "Cllr" in done.stderr

    os.mkfifo(tmp_path / "pipe")
    with subprocess.Popen(["cat", tmp_path / "pipe"], stdout=subprocess.PIPE, text=True) as reader:
        bagvox("calibrate", *inputs, "--out", tmp_path / "pipe")
        assert reader.communicate(timeout=60)[0] == ratios
    assert (tmp_path / "pipe").is_fifo()

    (tmp_path / "log").write_text("earlier\n")
    (tmp_path / "stdout").symlink_to("/dev/fd/1")
    script = '"$0" -m bagvox calibrate "$@" --out stdout >>log'
    call("bash", "-c", script, sys.executable, *inputs, cwd=tmp_path)
    assert (tmp_path / "log").read_text() == "earlier\n" + ratios

    (tmp_path / "link").symlink_to("log")
    (tmp_path / "log").chmod(0o660)
    bagvox("calibrate", *inputs, "--out", tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "log").read_text() == ratios
    assert (tmp_path / "log").stat().st_mode & 0o777 == 0o660
