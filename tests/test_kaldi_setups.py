"""Users' own Kaldi directories, models and runners."""

import shutil

import numpy as np
import pytest
import soundfile
from formulas import log_likelihoods, naive_map, naive_ratio
from list_files import column, edit, read_matrices, read_vectors
from running import QUICK, ROOT, bagvox, call

from bagvox.kaldi.dubm import read_dubm

PARTS = ("background", "enroll", "test")
# It treats its arguments as Kaldi's runners do: joined, given to a shell, after ./path.sh.
FOREIGN_RUNNER = r"""#!/bin/bash
while [[ $1 == --* ]]; do shift 2; done
name=${1%%=*} last=${1##*:} log=$2
shift 2
for job in $(seq "$last"); do
  mkdir -p "$(dirname $log)"
  line=". ./path.sh; $* >$log 2>&1"
  env -i PATH=/usr/bin:/bin bash -c "${line//$name/$job}" || exit 1
done
"""


def test_pipes_and_relative_paths(demo, recipe, corpus):
    for path in corpus.glob("audio/*-test*.wav"):
        samples, rate = soundfile.read(path, dtype="int16")
        soundfile.write(path.with_suffix(".sph"), np.column_stack([0 * samples, samples]), rate, format="NIST")
    pipe = "{} /no/kaldi/tools/sph2pipe -f wav -p -c 2 {}sph |"
    edit(corpus / "test/wav.scp", lambda lines: [pipe.format(*line[:-3].split()) for line in lines])
    relative = [line.replace(f"{corpus}/", "").split() for line in (corpus / "enroll/wav.scp").read_text().splitlines()]
    edit(corpus / "enroll/wav.scp", lambda _: [f"{name} cat {path} | cat |" for name, path in relative])
    edit(corpus / "background/wav.scp", lambda lines: [line.replace(f"{corpus}/", "") for line in lines])
    recipe.run_kaldi(corpus, "--stop-stage", 6, systems="vq")
    assert recipe.scores("kaldi", "vq") == demo.scores("demo", "vq")


def test_trials_are_made_from_utt2spk(demo, recipe, corpus):
    (corpus / "test/utt2person").rename(corpus / "test/utt2spk")
    for name in ("trials", "test/spk2utt", "enroll/spk2person"):
        (corpus / name).unlink()
    recipe.run_kaldi(corpus, "--stop-stage", 0)
    assert (recipe.root / "data/kaldi/trials").read_text() == (demo.root / "data/demo/trials").read_text()
    recipe.run_kaldi(corpus / "test", "--exp", "exp/one", "--data", "data/one", "--stop-stage", 0)
    assert [len(column(recipe.root / f"data/one/{part}/utt2spk")) for part in PARTS] == [6, 4, 8]


@pytest.fixture
def features(kaldi, corpus):
    """The corpus with Kaldi's own compressed features in place of its audio."""
    for folder in (corpus / part for part in PARTS):
        kaldi("compute-mfcc-feats", "--dither=0", f"scp:{folder}/wav.scp", f"ark:{folder}/raw")
        kaldi("copy-feats", "--compress=true", f"ark:{folder}/raw", f"ark,scp:{folder}/feats.ark,{folder}/feats.scp")
        kaldi(
            "compute-vad",
            "--vad-energy-threshold=9",
            f"scp:{folder}/feats.scp",
            f"ark,scp:{folder}/vad.ark,{folder}/vad.scp",
        )
        (folder / "wav.scp").unlink()
    shutil.rmtree(corpus / "audio")
    return corpus


def test_supplied_features_with_ranges(recipe, features):
    edit(features / "test/feats.scp", lambda lines: [f"{line}[10:109]" for line in lines])
    assert "has 100 frames, and 247 in vad.scp" in recipe.run_kaldi(features, ok=False).stderr
    edit(features / "test/vad.scp", lambda lines: [f"{line}[10:109]" for line in lines])
    done = recipe.run_kaldi(features, systems="auto")
    ours, theirs = (
        read_matrices(f"scp:{folder}/test/feats.scp") for folder in (recipe.root / "data/kaldi/mfcc_gmm", features)
    )
    assert np.array_equal(list(ours.values()), list(theirs.values()))
    assert np.shape(list(ours.values())) == (18, 100, 13)
    ours, theirs = (
        read_vectors(f"scp:{recipe.root}/data/kaldi/mfcc_gmm/test/vad.scp"),
        read_vectors(f"ark:{features}/test/vad.ark"),
    )
    assert all(np.array_equal(ours[name], theirs[name][10:110]) for name in theirs)
    assert "every system uses its supplied features" in done.stdout
    assert "Left out best: its front ends" in done.stdout
    assert all("supplied features" in text for text in recipe.results("kaldi")["systems"].values())


@pytest.mark.parametrize("kind", ["cepstra", "normalised", "filterbank"])
def test_without_vad_scp_only_an_energy_decides_what_is_speech(kaldi, demo, recipe, features, kind):
    for folder in (features / part for part in PARTS):
        (folder / "vad.scp").unlink()
        archive = f"ark,scp:{folder}/feats.ark,{folder}/feats.scp"
        if kind == "normalised":
            kaldi("apply-cmvn-sliding", f"ark:{folder}/raw", archive)
        if kind == "filterbank":
            kaldi("compute-fbank-feats", f"scp:{demo.root}/data/demo/{folder.name}/wav.scp", archive)
    said = recipe.run_kaldi(features, "--stop-stage", 1).stderr
    kept = np.concatenate(list(read_vectors(f"scp:{recipe.root}/data/kaldi/mfcc_gmm/test/vad.scp").values())).mean()
    assert (kept == 1) == ("every frame counts as speech" in said) == (kind != "cepstra")
    assert kept > 0.5


def test_features_without_their_conf_are_unknown_and_not_different(demo, tmp_path):
    data, exp = demo.root / "data/demo", demo.root / "exp/demo"
    shutil.copytree(data / "mfcc_gmm/test", tmp_path / "test", ignore=shutil.ignore_patterns("conf"))
    scoring = [
        ROOT / "steps/score_gmm.sh",
        "--systems",
        "gmm_baseline",
        exp / "speakers",
        tmp_path / "test",
        data / "trials",
    ]
    call(*scoring, tmp_path / "scoring")
    assert np.array_equal(*(np.load(root / "scoring/gmm_baseline/members.npy") for root in (tmp_path, exp)))
    (tmp_path / "test/conf").mkdir()
    (tmp_path / "test/conf/mfcc.conf").write_text("--htk-compat=true\n")
    assert "has options that the other's lacks" in call(*scoring, tmp_path / "other", ok=False).stderr


def test_channels_in_segments_and_wavs_in_an_archive(kaldi, demo, recipe, corpus):
    names, paths = column(corpus / "test/wav.scp"), column(corpus / "test/wav.scp", 1)
    for first, second in zip(paths[::2], paths[1::2], strict=True):
        sides = [soundfile.read(path, dtype="int16")[0] for path in (first, second)]
        soundfile.write(first, np.column_stack(sides), 16000)
    entries = (f"cat {path} |" if n % 2 else path for n, path in enumerate(paths[::2]))
    edit(corpus / "test/wav.scp", lambda _: [f"call{n} {entry}" for n, entry in enumerate(entries)])
    (corpus / "test/segments").write_text("".join(f"{u} call{n // 2} 0 -1 {n % 2}\n" for n, u in enumerate(names)))
    kaldi("wav-copy", f"scp:{corpus}/enroll/wav.scp", f"ark,scp:{corpus}/wav.ark,{corpus}/wav.scp")
    (corpus / "enroll/wav.scp").write_text((corpus / "wav.scp").read_text().replace(f"{corpus}/", ""))
    recipe.run_kaldi(corpus, "--stop-stage", 6, systems="vq")
    assert recipe.scores("kaldi", "vq") == demo.scores("demo", "vq")
    written = recipe.root / "data/kaldi/test"
    assert len(kaldi("wav-to-duration", f"scp:{written}/wav.scp", "ark,t:-").splitlines()) == len(names)
    edit(corpus / "test/segments", lambda lines: [f"{lines[0][:-1]}2", *lines[1:]])
    assert "has 2 channel(s), so no channel 3" in recipe.run_kaldi(corpus, ok=False).stderr


def test_ids_that_kaldi_would_refuse_are_shown(tmp_path):
    for name, rest in (("utt2spk", "{}"), ("wav.scp", "{}.wav")):
        (tmp_path / name).write_text("".join(f"{speaker}_0 {rest.format(speaker)}\n" for speaker in (1, 13)))
    assert "13_0 sorts before 1_0" in bagvox("validate", tmp_path).stderr


@pytest.mark.parametrize("cmn", [True, False])
def test_adapting_from_kaldis_ubm_with_its_pipeline(kaldi, recipe, features, tmp_path, cmn):
    def pipeline(part):
        deltas = f"add-deltas --delta-window=3 --delta-order=2 scp:{features}/{part}/feats.scp ark:-"
        sliding = "apply-cmvn-sliding --norm-vars=false --center=true --cmn-window=300 ark:- ark:-" if cmn else "cat"
        return f"ark:{deltas} | {sliding} | select-voiced-frames ark:- scp:{features}/{part}/vad.scp ark:- |"

    (tmp_path / "diag_ubm").mkdir()
    (tmp_path / "diag_ubm/delta_opts").write_text("--delta-window=3 --delta-order=2\n")
    kaldi(
        "gmm-global-init-from-feats",
        "--num-gauss=16",
        "--num-iters=6",
        pipeline("background"),
        tmp_path / "diag_ubm/final.dubm",
    )
    recipe.config(QUICK + f"--ubm.pretrained={tmp_path}/diag_ubm\n--ubm.apply-cmn={cmn}")
    assert "The UBM is Kaldi's" in recipe.run_kaldi(features, systems="gmm_baseline").stdout

    ubm, enrolled = read_dubm(tmp_path / "diag_ubm/final.dubm"), read_matrices(pipeline("enroll"))
    model = naive_map(ubm, np.concatenate([enrolled[f"synthetic002-enroll0{n}"] for n in range(3)]), "m", 16)
    for test, frames in read_matrices(pipeline("test")).items():
        assert recipe.scores("kaldi", "gmm_baseline")["synthetic002", test] == pytest.approx(
            naive_ratio(ubm, model, frames, 5), abs=1e-3
        )

    sources = tmp_path / "diag_ubm", recipe.root / "data/kaldi/mfcc_gmm/enroll"
    call(ROOT / "steps/adapt_speakers.sh", "--systems", "gmm_baseline", "--apply-cmn", cmn, *sources, tmp_path / "own")
    ours, runs = (np.load(root / "statistics/1.npz") for root in (tmp_path / "own", recipe.root / "exp/kaldi/speakers"))
    assert np.array_equal(ours["none.statistics"], runs["none.statistics"])

    (tmp_path / "diag_ubm/delta_opts").write_text("--delta-order=1\n")
    assert "has 39 dimensions" in recipe.run_kaldi(features, systems="gmm_baseline", ok=False).stderr


def test_kaldi_gets_our_log_likelihoods_from_a_runs_files(kaldi, demo, recipe, corpus, tmp_path):
    recipe.config(QUICK + "--mfcc_gmm.rasta=false\n--mfcc_gmm.keep-c0=true")
    recipe.run_kaldi(corpus, "--stop-stage", 4, systems="gmm_baseline")
    folder, model = recipe.root / "data/kaldi/mfcc_gmm/test", recipe.root / "exp/kaldi/ubm/final.dubm"
    deltas = f"add-deltas --delta-order=1 scp:{folder}/feats.scp ark:-"
    pipeline = f"ark:{deltas} | select-voiced-frames ark:- scp:{folder}/vad.scp ark:- |"
    kaldi("gmm-global-get-frame-likes", model, pipeline, f"ark:{tmp_path}/likes")
    theirs, frames = read_vectors(f"ark:{tmp_path}/likes"), read_matrices(pipeline)
    assert len(theirs) == 18
    for name, likes in theirs.items():
        np.testing.assert_allclose(log_likelihoods(read_dubm(model), frames[name]), likes, rtol=1e-4)


def test_steps_run_inside_another_recipe_with_its_runner(demo, corpus, tmp_path):
    theirs = tmp_path / "egs"
    for name in (
        "path.sh",
        "cmd.sh",
        "steps/make_mfcc.sh",
        "utils/parse_options.sh",
        "conf/vad.conf",
        "bagvox/__init__.py",
    ):
        (theirs / name).parent.mkdir(parents=True, exist_ok=True)
        (theirs / name).write_text("PATH=/no/python:$PATH\n" if name == "path.sh" else "exit 9\n")
    (theirs / "utils/queue.pl").write_text(FOREIGN_RUNNER)
    (theirs / "utils/queue.pl").chmod(0o755)
    before = {path: path.read_text() for path in theirs.rglob("*") if path.is_file()}

    def step(name, *arguments, **options):
        return call(
            ROOT / f"steps/{name}.sh", "--cmd", "utils/queue.pl --mem 2G", "--nj", 2, *arguments, cwd=theirs, **options
        )

    for part in PARTS:
        step("make_mfcc", "--frontend", "mfcc_vq", corpus / part, f"data/JOBS/{part}")
    step("train_vq", "data/JOBS/background", "data/JOBS/enroll", "exp")
    step("score_vq", "exp", "data/JOBS/test", corpus / "trials", "exp/scoring")
    step("combine_scores", "--systems", "vq,vq_bagging", "exp/scoring", corpus / "trials", "exp")
    scores = list(map(float, column(theirs / "exp/scores/vq_bagging", 2)))
    assert scores == pytest.approx(list(demo.scores("demo", "vq_bagging").values()), abs=0.01)
    assert "would mangle the '$'" in step("make_mfcc", corpus / "test", "data/$x", ok=False).stderr
    assert "was not written by bagvox" in step("make_mfcc", corpus / "test", corpus / "test", ok=False).stderr
    assert all(path.read_text() == text for path, text in before.items())
