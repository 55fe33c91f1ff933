"""Settings on the command line, sweeps, outside systems, and the tutorial."""

import re
import shutil

import numpy as np
import pytest
from list_files import edit, table
from running import ROOT, TINY, call, code_blocks, worked_on

from bagvox.files import write_lines
from bagvox.settings.conf import Settings
from bagvox.settings.options import read_options


def codewords(recipe, system):
    return np.load(recipe.root / f"exp/kaldi/{system}/codebooks.npz")["codebooks"].shape[2]


def test_settings_on_the_command_line_win_add_up_and_can_be_dropped(recipe, corpus):
    recipe.config("--vq.codewords=16")
    short = ["--stop-stage", 2]
    recipe.run_kaldi(corpus, "--vq.codewords=4", *short, systems="vq")
    assert codewords(recipe, "vq") == 4
    recipe.run("--stage", 2, "--vq_bagging.replicates", 3, *short)
    assert "--vq.codewords=4 --vq_bagging.replicates=3" in recipe.run("--stage", 2, *short).stderr
    assert codewords(recipe, "vq") == 4
    recipe.run("--stage", 2, "--set", "", *short)
    assert codewords(recipe, "vq") == 16


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--vq.codeword=4"], "codewords"),
        (["--vq.codewords=many"], "--vq.codewords"),
        (["--sweep", "vq.codewords=8"], "two values or more"),
        (["--sweep", "vq.codewords=8,many"], "many"),
        (["--sweep", "vq.codeword=8,16"], "codewords"),
        (["--sweep", "vq:ubm.num-gauss=8,16"], "is not a setting of vq"),
        (["--sweep", "8,16"], "expected --sweep"),
        (["--scores", "mine=absent"], "there is no file"),
        (["--scores", "vq=run.sh"], "choose another"),
        (["--scores", "../mine=run.sh"], "expected --scores"),
    ],
)
def test_mistakes_are_named_before_any_work(recipe, arguments, message):
    assert message in recipe.run(*arguments, ok=False).stderr
    assert not (recipe.root / "data/demo").exists()


def test_a_sweep_equals_separate_runs_and_shares_their_work(recipe, corpus):
    exp = recipe.root / "exp/kaldi"
    recipe.run_kaldi(corpus, "--vq.codewords=4", "--stop-stage", 6, systems="vq,gmm_baseline")
    alone = recipe.scores("kaldi", "vq")
    sweeps = ["--sweep", "vq.codewords=4,32", "--sweep", "ubm.num-gauss=8,32,4096,8192"]
    done = recipe.run_kaldi(corpus, "--set", "", *sweeps, systems="vq,gmm_baseline")
    assert recipe.scores("kaldi", "vq_codewords_4") == alone != recipe.scores("kaldi", "vq")
    assert not [folder for folder in worked_on(done) if folder.startswith("data") or folder.endswith("/ubm")]
    assert "so it is trained once" in done.stderr
    assert "The values 32, 4096 and 8192 come to the same thing" in " ".join(done.stdout.split())
    assert "For 8192: The UBM has 32 components, not 8192" in " ".join(done.stdout.split())

    four, own = table(exp, "sweep_1_eer")
    eers = {name: entry["eer"] for name, entry in recipe.results("kaldi")["verification"].items()}
    assert float(four["Change"]) == pytest.approx(eers["vq_codewords_4"] - eers["vq"], abs=1e-3)
    assert own["Verdict"] == table(exp, "sweep_1_identified")[1]["Verdict"] == "the same scores"
    assert (exp / "figures/sweep_2.pdf").exists()
    assert not worked_on(recipe.run("--stage", 1))
    recipe.run("--stage", 6, "--sweep", "")
    assert sorted(path.name for path in exp.glob("scores/*")) == ["gmm_baseline", "vq"]
    assert not [*exp.glob("*/sweep_*")]


def test_sweeps_add_up_share_sections_and_tell_files_of_one_name_apart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, cepstra in (("mfcc_vq.conf", 4), ("other/mfcc_vq.conf", 5)):
        write_lines(tmp_path / name, [f"--num-ceps={cepstra}"])
    write_lines(tmp_path / "my.conf", ["--sweep=ubm.num-gauss=8,16", "--sweep=ubm.num-gauss=64"])
    lines = [read_options(tmp_path / "my.conf")["sweep"].text, "gmm_bagging:ubm.num-gauss=8,16"]
    settings = Settings(
        ROOT / "conf", sweeps="\n".join([*lines, "mfcc_vq.mfcc-config=mfcc_vq.conf,other/mfcc_vq.conf"])
    )
    systems = {each.name: each for each in settings.systems()}
    baseline, bagging, files = ([systems[name] for name in sweep.systems.values()] for sweep in settings.sweeps)
    assert [settings.ubm(each.ubm).num_gauss for each in baseline] == [8, 16, 64]
    assert [each.ubm for each in bagging] == [each.ubm for each in baseline[:2]]
    assert [settings.extraction(each.frontend).mfcc.num_ceps for each in files] == [4, 5]


def test_scripts_never_pass_other_settings_off_as_a_runs(recipe, corpus):
    recipe.run_kaldi(corpus, "--vq.codewords=4", systems="vq")
    assert "--vq.codewords=4" in recipe.results("kaldi")["settings"]
    for option in ("--vq.codewords=8", "--sweep=vq.codewords=4,8"):
        assert "run.sh" in call("local/run_seeds.sh", option, cwd=recipe.root, ok=False).stderr
    call("steps/evaluate.sh", "--systems", "vq", "data/kaldi", "exp/kaldi", cwd=recipe.root)
    assert recipe.results("kaldi")["settings"] == []


def test_an_outside_system_gets_the_figures_of_its_scores(recipe, corpus, demo, tmp_path, rng):
    theirs = tmp_path / "their scores.txt"
    shutil.copy(demo.root / "exp/demo/scores/gmm_baseline", theirs)
    edit(theirs, rng.permutation)
    done = recipe.run_kaldi(corpus, "--scores", f"x-vector={theirs}", systems="vq")
    entry, expected = recipe.results("kaldi")["verification"]["x-vector"], demo.results("demo")["verification"]
    assert (entry["eer_ci"], entry["baseline"]) == (expected["gmm_baseline"]["eer_ci"], "vq")
    assert re.search(r"\nx-vector +vq ", done.stdout)
    assert "x-vector" in {row["System"] for row in table(recipe.root / "exp/kaldi", "errors_by_person")}
    assert str(tmp_path) not in (recipe.root / "exp/kaldi/report.html").read_text()

    edit(theirs, lambda lines: lines[1:])
    assert "has no score" in recipe.run("--stage", 7, ok=False).stderr
    assert "x-vector" not in recipe.run("--stage", 7, "--scores", "").stdout


def test_the_tutorials_commands_run_as_they_stand(recipe):
    """On fewer voices than the demo has by default."""
    recipe.change_defaults(TINY)
    commands = code_blocks("docs/tutorial.md", "bash")
    said = call("bash", "-ec", "".join(commands), cwd=recipe.root).stdout
    assert recipe.results("demo")["protocol"]["people"] == 6
    assert "EER at each vq.codewords" in said
    assert "fused" in recipe.results("demo")["verification"]
    assert "fused" in (recipe.root / "fused.html").read_text()
