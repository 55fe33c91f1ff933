"""Stage 0, and input as people really save it."""

import os
import shutil

import numpy as np
import pytest
import soundfile
from list_files import column, edit
from running import AWKWARD, QUICK, ROOT, call

from bagvox.audio import reading as audio
from bagvox.audio.sources import Source, parse_source
from bagvox.errors import BagvoxError
from bagvox.kaldi import archive


def test_all_problems_are_listed_together_with_file_and_line(recipe, corpus):
    sound = corpus / "audio"
    (sound / "synthetic006-background00.wav").write_bytes(b"")
    (sound / "synthetic000-enroll01.wav").write_text("not audio")
    (sound / "synthetic000-test00.wav").unlink()
    os.truncate(sound / "synthetic000-test01.wav", 9000)
    samples, rate = soundfile.read(sound / "synthetic001-enroll00.wav", dtype="int16")
    soundfile.write(sound / "synthetic001-test00.wav", samples, rate, format="FLAC")
    shutil.copy(sound / "synthetic002-test02.wav", sound / "synthetic007-background01.wav")
    edit(corpus / "trials", lambda lines: ["nobody synthetic003-test00 target", "a b yes", "alone", lines[5], *lines])
    edit(corpus / "enroll/spk2gender", lambda lines: [*lines[:-1], "synthetic005 x"])
    edit(corpus / "background/spk2person", lambda lines: [*lines[:-1], "synthetic011 synthetic004"])

    said = recipe.run_kaldi(corpus, ok=False).stderr.replace(f"{corpus}/", "")
    for message in (
        "12 problems",
        "background/wav.scp:1: audio/synthetic006-background00.wav: empty",
        "enroll/wav.scp:2: audio/synthetic000-enroll01.wav: not readable as audio",
        "test/wav.scp:1: audio/synthetic000-test00.wav: no such file",
        "test/wav.scp:2: audio/synthetic000-test01.wav: cut short",
        "trials:1: nobody is not a speaker in enroll",
        "trials:2: the label 'yes' must be",
        "trials:3: expected 'model test label'",
        "trials:10: synthetic000 synthetic001-test02 is listed twice",
        "trials:26: synthetic001-test00 has the same audio as part of the enrolment of synthetic001",
        "background/utt2spk:5: synthetic007-background01 has the same audio as synthetic002-test02 in test",
        "background/utt2spk:18: the background speaker synthetic004 is also enrolled or tested",
        "enroll/spk2gender:6: 'x' is not m or f",
    ):
        assert message in said
    assert not (recipe.root / "data/kaldi/trials").exists()


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("trials", lambda lines: [], "holds no trials"),
        ("trials", lambda lines: [line for line in lines if "non" in line], "needs both target and nontarget"),
        ("trials", lambda lines: [lines[0].replace("target", "nontarget"), *lines[1:]], "trials:1: the label of"),
        ("trials", lambda lines: [lines[0].replace(" target", ""), *lines[1:]], "has no label"),
        ("enroll/utt2spk", lambda lines: [], "utt2spk: missing or empty"),
        ("enroll/wav.scp", lambda lines: lines[1:], "no line for synthetic000-enroll00"),
        ("test/segments", lambda lines: ["synthetic000-test00 synthetic000-test00 1 9"], "ends at 2.49 s"),
        ("test/segments", lambda lines: ["synthetic000-test00 synthetic000-test00 1,5 2"], "numbers of seconds"),
        ("test/segments", lambda lines: ["synthetic000-test00 other 0 2"], "other is not in wav.scp"),
    ],
)
def test_an_unusable_list(recipe, corpus, file, change, message):
    (corpus / file).touch()
    edit(corpus / file, change)
    assert message in recipe.run_kaldi(corpus, ok=False).stderr


def test_overlapping_parts_of_one_recording_cannot_meet_in_a_trial(recipe, corpus):
    edit(corpus / "test/wav.scp", lambda lines: [lines[0].replace("test00.wav", "enroll00.wav"), *lines[1:]])
    for part, span in (("enroll", "0 1.2"), ("test", "1.2 2.4")):
        (corpus / part / "segments").write_text("".join(f"{u} {u} {span}\n" for u in column(corpus / part / "utt2spk")))
    recipe.run_kaldi(corpus, "--stop-stage", 0)
    edit(corpus / "test/segments", lambda lines: [line.replace("1.2", "1.1") for line in lines])
    assert "trials:1: synthetic000-test00 has the same audio" in recipe.run_kaldi(corpus, ok=False).stderr


def test_excluded_utterances_are_counted(recipe, corpus):
    (corpus / "audio/synthetic000-test00.wav").unlink()
    recipe.config("synthetic000-test00\nsynthetic007\n", "bad.txt")
    recipe.config("--lists.exclude=bad.txt")
    assert "4 utterances and 6 trials were left out" in recipe.run_kaldi(corpus, "--stop-stage", 0).stderr
    assert len(column(recipe.root / "data/kaldi/trials")) == 102


def test_messy_lists_and_awkward_paths_give_the_clean_result(demo, recipe, corpus, tmp_path, rng):
    moved = corpus.rename(tmp_path / AWKWARD)
    for path in [moved / "trials", *moved.glob("[bet]*/*")]:
        text = path.read_text().replace("target", "TARGET").replace(" f\n", " F\n")
        lines = [line.replace(" ", "\t", 1).replace(str(corpus), str(moved)) for line in text.splitlines()]
        path.write_bytes(("\ufeff" + " \r\n\r\n".join(rng.permutation(lines))).encode())
    before = {path: path.stat().st_mtime_ns for path in moved.rglob("*")}
    recipe.run_kaldi(moved, "--exp", f"exp/{AWKWARD}", "--data", f"data/{AWKWARD}")
    for system in ("vq", "gmm_bagging"):
        assert recipe.scores(AWKWARD, system) == demo.scores("demo", system)
        assert (
            recipe.results(AWKWARD)["verification"][system].items()
            <= demo.results("demo")["verification"][system].items()
        )
    assert not list(tmp_path.rglob("ran"))
    assert before == {path: path.stat().st_mtime_ns for path in moved.rglob("*")}


def test_a_list_in_another_encoding_is_named(recipe, corpus):
    (corpus / "trials").write_text((corpus / "trials").read_text(), encoding="utf-16")
    assert "trials: not UTF-8" in recipe.run_kaldi(corpus, ok=False).stderr


def test_silent_and_tiny_audio_is_scored_as_rejected_and_named(recipe, corpus):
    for name in ("synthetic000-test00", "synthetic006-background00", *(f"synthetic001-enroll0{n}" for n in range(3))):
        soundfile.write(corpus / f"audio/{name}.wav", np.zeros(16000), 16000)
    for name, length in (("synthetic002-test00", 3), ("synthetic003-test00", 900), ("synthetic004-enroll00", 5)):
        soundfile.write(corpus / f"audio/{name}.wav", np.sin(np.arange(length)) / 2, 16000)
    recipe.run_kaldi(corpus, systems="auto")
    results, silent = recipe.results("kaldi"), ["synthetic000-test00", "synthetic002-test00", "synthetic003-test00"]
    assert results["no_speech"] == {"models": ["synthetic001"], "tests": silent}
    assert any(note.endswith("rest on their others (1): synthetic004-enroll00.") for note in results["notes"])
    assert ", ".join(silent) in (recipe.root / "exp/kaldi/report.html").read_text()
    for system in results["systems"]:
        scores = recipe.scores("kaldi", system)
        assert len(scores) == 108
        for (model, test), score in scores.items():
            if model == "synthetic001" or test in silent:
                assert score == -1e6
            else:
                assert abs(score) < 1e5
        assert results["identification"][system]["accuracy"] <= 100 * 12 / 18 + 1e-3


def test_features_that_do_not_match_a_model_are_refused_by_name(demo, tmp_path):
    data, exp = demo.root / "data/demo", demo.root / "exp/demo"
    wrong = [data / "mfcc_vq/test", data / "trials", tmp_path]
    said = call(ROOT / "steps/score_gmm.sh", exp / "speakers", *wrong, ok=False).stderr
    assert "mfcc_vq/test do not match" in said
    assert "num-ceps 13, not 20" in said
    assert "does not describe a 'gmm'" in call(ROOT / "steps/score_gmm.sh", exp / "vq", *wrong, ok=False).stderr


def test_the_users_files_are_never_lost(recipe, corpus):
    theirs = recipe.root / "data/kaldi/trials"
    theirs.parent.mkdir(parents=True)
    theirs.write_text("mine")
    assert "was not written by bagvox" in recipe.run_kaldi(corpus, ok=False).stderr
    assert theirs.read_text() == "mine"
    theirs.unlink()
    recipe.run_kaldi(corpus, "--stop-stage", 6, systems="vq")
    theirs.write_text("edited")
    (recipe.root / "exp/kaldi/scores/xvector").write_text("mine")
    recipe.config(QUICK + "--vq.codewords=4")
    assert "changed by hand" in recipe.run_kaldi(corpus, "--stop-stage", 6, "--force", "true", systems="vq").stderr
    assert [path.read_text() for path in theirs.parent.glob(".backup/*")] == ["edited"]
    assert (recipe.root / "exp/kaldi/scores/xvector").read_text() == "mine"
    assert "inside the corpus" in recipe.run_kaldi(corpus, "--exp", corpus / "exp", ok=False).stderr


def test_headers_that_claim_too_much_are_refused_unread(tmp_path):
    fields = "sample_count -i 9000000000\nsample_rate -i 8000\nchannel_count -i 1\nsample_n_bytes -i 2\nend_head\n"
    (tmp_path / "a.sph").write_bytes(f"NIST_1A\n   1024\n{fields}".ljust(2000).encode())
    soundfile.write(tmp_path / "a.flac", np.zeros(100), 8000)
    flac = bytearray((tmp_path / "a.flac").read_bytes())
    flac[22] = 0xFF  # the high byte of its sample count
    (tmp_path / "a.flac").write_bytes(flac)
    for name in ("a.sph", "a.flac"):
        with pytest.raises(BagvoxError, match="claims more than the limit"):
            audio.read_audio(Source(str(tmp_path / name)))
    (tmp_path / "a.ark").write_bytes(b"a \0BFM \x04\xff\xff\xff\x7f\x04\xff\x7f\0\0" + bytes(100))
    with pytest.raises(BagvoxError, match="more than the file holds"):
        archive.read_matrix(f"{tmp_path}/a.ark:2")


def test_an_endless_pipe_is_stopped(monkeypatch):
    monkeypatch.setattr("bagvox.audio.opening.MAX_BYTES", 2**20)
    with pytest.raises(BagvoxError, match="limit of 1 MiB"):
        audio.read_audio(parse_source("yes |"))


@pytest.mark.parametrize("kind", ["WAV", "FLAC", "NIST"])
def test_damaged_headers_never_crash(tmp_path, rng, kind):
    soundfile.write(tmp_path / "a", rng.normal(0, 0.1, 2000), 8000, format=kind)
    whole, refused = np.frombuffer((tmp_path / "a").read_bytes(), np.uint8), 0
    for _ in range(300):
        damaged = whole.copy()
        damaged[rng.integers(170 if kind == "NIST" else 60, size=2)] = rng.integers(256, size=2)
        (tmp_path / "b").write_bytes(damaged)
        try:
            assert np.isfinite(audio.read_audio(Source(str(tmp_path / "b"))).samples).all()
        except BagvoxError:
            refused += 1
    assert refused > 100


def test_person_lists_hide_no_leak_and_spoil_no_label(demo, recipe, corpus):
    (corpus / "test/utt2person").rename(corpus / "test/utt2spk")
    for name in ("trials", "test/spk2utt", "background/spk2utt", "background/spk2person"):
        (corpus / name).unlink()
    edit(corpus / "enroll/spk2person", lambda lines: ["synthetic000 Ann", *lines[1:]])
    recipe.run_kaldi(corpus, "--stop-stage", 0)
    assert (recipe.root / "data/kaldi/trials").read_text() == (demo.root / "data/demo/trials").read_text()
    edit(corpus / "background/utt2spk", lambda lines: ["synthetic006-background00 synthetic000", *lines[1:]])
    assert "background speaker synthetic000 is also" in recipe.run_kaldi(corpus, ok=False).stderr
