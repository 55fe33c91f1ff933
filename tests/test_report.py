"""The report, and the scripts that add to it."""

import re
import shutil

import numpy as np
import pytest
from list_files import table
from running import QUICK, TINY, call, worked_on

from bagvox.report.sections import Figure, ReportTable
from bagvox.report.spreadsheet import write_csv


def test_the_default_run_remakes_the_papers_figures_in_one_file(demo):
    exp = demo.root / "exp/demo"
    page = (exp / "report.html").read_text()
    for stem in ("vq_voters", "gmm_oracle", "gmm_replicates", "gmm_bootstrap", "gmm_bagging", "gmm_bagging_baseline"):
        assert (exp / f"figures/{stem}.pdf").read_bytes().startswith(b"%PDF")
    assert page.count("data:image/png") == len(list(exp.glob("figures/*.png"))) + 1
    assert not re.search(r'(src|href)="(?!data:)', page)
    assert str(demo.root) not in page
    assert len(table(exp, "claims")) == 14
    assert not {row["Verdict"] for row in table(exp, "claims")} & {"helps", "hurts"}
    assert re.findall("<h2>(.*)</h2>", page)[:4] == ["In short", "Protocol", "The systems", "Results"]
    assert [len(table(exp, name)) for name in ("vq_voters", "vq_controls", "gmm_replicates")] == [11, 5, 51]
    assert all("SYNTHETIC" in row["Data"] for path in exp.glob("tables/*") for row in table(exp, path.stem))
    assert "local/run_seeds.sh --exp exp/demo" in demo.first.stdout


def test_the_oracle_is_never_among_the_systems(demo):
    results, exp = demo.results("demo"), demo.root / "exp/demo"
    assert not re.search("oracle", str([results["verification"], *(path.name for path in exp.glob("scores/*"))]), re.I)
    assert sum(row["System"].startswith("ORACLE") for row in table(exp, "gmm_oracle")) == 2


def test_variants_combine_the_same_replicates(demo):
    members = np.load(demo.root / "exp/demo/scoring/gmm_bagging/members.npy")
    for system, expected in (("gmm_bagging_4", members[:, :4].mean(1)), ("gmm_bagging_median", np.median(members, 1))):
        np.testing.assert_allclose(list(demo.scores("demo", system).values()), expected, atol=1e-5)
    assert demo.scores("demo", "gmm_segmented") != demo.scores("demo", "gmm_baseline")
    assert np.load(demo.root / "exp/demo/vq_large/codebooks.npz")["codebooks"].shape[1:3] == (1, 320)
    restarts, single = (
        np.load(demo.root / f"exp/demo/{name}/codebooks.npz")["codebooks"] for name in ("vq_restarts", "vq")
    )
    assert np.array_equal(restarts[:, 0], single[:, 0])
    assert not np.array_equal(restarts[:, 1], single[:, 0])


def test_results_by_sex(demo):
    by_sex = demo.results("demo")["by_sex"]
    assert [(part["protocol"]["trials"], part["protocol"]["people"]) for part in by_sex.values()] == [(27, 3)] * 2


def test_a_large_corpus_leaves_the_experiments_out_and_says_so(recipe, corpus):
    recipe.config(QUICK + "--experiments.max-models=5")
    said = recipe.run_kaldi(corpus, "--stop-stage", 3, systems="auto").stderr
    assert "6 models (the limit is 5). To run them anyway, use --systems all" in said
    assert not (recipe.root / "exp/kaldi/vq_large").exists()


def test_scripts_add_to_the_report_until_the_results_change(recipe):
    small = "--demo.speakers=16\n--demo.seconds=10\n--demo.enroll-utterances=4\n--demo.test-utterances=1\n"
    config = recipe.config(TINY + small + "--waveform.sets=6\n--waveform.test-points=3000\n--waveform.voters=9")
    recipe.run("--config", config, "--systems", "vq,vq_bagging")
    exp = recipe.root / "exp/demo"
    call("local/run_waveform.sh", "--config", config, cwd=recipe.root)
    call("local/run_sentences.sh", cwd=recipe.root)
    call("local/run_seeds.sh", "--seeds", 2, "--compared", "vq,vq_bagging", cwd=recipe.root)

    rows = {row["Classifier"]: row for row in table(exp, "waveform")}
    for row in rows.values():
        total = sum(float(row[f"{part} %"]) for part in ("Bayes error", "Bias", "Variance"))
        assert float(row["Error %"]) == pytest.approx(total, abs=1e-3)
    assert [float(rows[name]["Error %"]) for name in ("CART", "Bagged CART")] == pytest.approx([29, 21.5], abs=3)
    assert [len(table(exp, f"vq_table_{number}")) for number in (2, 3, 5, 6)] == [10, 4, 2, 9]
    assert float(table(exp, "vq_table_5")[1]["Identified %"]) > 90
    seeds = table(exp, "seeds")
    assert [row["Seed"] for row in seeds] == ["0", "1", "mean"]
    assert float(seeds[0]["The system's"]) == pytest.approx(
        recipe.results("demo")["identification"]["vq_bagging"]["accuracy"], abs=1e-3
    )
    assert len({(exp / f"experiments/seeds/{seed}/scores/vq_bagging").read_text() for seed in (0, 1)}) == 2
    assert not worked_on(recipe.run("--stage", 1))

    config.write_text(config.read_text() + "\n--vq.codewords=4")
    assert "local/run_sentences.sh" in recipe.run().stdout
    assert not (exp / "tables/vq_table_5.csv").exists()
    assert (exp / "tables/waveform.csv").exists()


def test_users_names_stay_text(recipe, corpus):
    name = "=1+$x^{<b onclick=a>&"
    recipe.run_kaldi(shutil.copytree(corpus, corpus.with_name(name)), systems="vq")
    page = (recipe.root / "exp/kaldi/report.html").read_text()
    assert "<b onclick" not in page
    assert "=1+$x^{&lt;b onclick=a&gt;&amp;" in page
    assert name in table(recipe.root / "exp/kaldi", "summary")[0]["Data"]


def test_a_cell_is_never_a_formula(tmp_path):

    write_csv(tmp_path / "tables/t.csv", ReportTable("t", "", ["a", "b"], [["=1+1", Figure(-1, (-2, 3), "")]]), "@x")
    assert table(tmp_path, "t") == [{"a": "'=1+1", "b": "-1", "b low": "-2", "b high": "3", "Data": "'@x"}]
