"""`bagvox evaluate`."""

import json

import pytest
from list_files import edit
from running import PAPER_SYSTEMS, bagvox


def test_evaluate_gives_the_recipes_figures_for_lists_in_any_order(demo, corpus, tmp_path, rng):
    files = [tmp_path / name for name in PAPER_SYSTEMS[2:]]
    for path in files:
        path.write_text((demo.root / "exp/demo/scores" / path.name).read_text())
    for path in (*files, corpus / "trials"):
        edit(path, rng.permutation)
    people = ["--spk2person", corpus / "enroll/spk2person", "--utt2person", corpus / "test/utt2person"]
    done = bagvox(
        "evaluate", corpus / "trials", *files, *people, "--resamples", 100, "--json", "--det", tmp_path / "det"
    )
    ours, recipes = json.loads(done.stdout), demo.results("demo")
    assert ours["protocol"] == recipes["protocol"]
    for part in ("verification", "identification"):
        assert list(ours[part]) == PAPER_SYSTEMS[2:]
        assert ours[part]["gmm_bootstrap"] == recipes[part]["gmm_bootstrap"]
    assert (tmp_path / "det.png").exists()
    quick = json.loads(bagvox("evaluate", corpus / "trials", files[0], "--resamples", 0, "--json").stdout)
    entry = quick["verification"]["gmm_baseline"]
    assert (entry["eer"], entry["eer_ci"]) == (recipes["verification"]["gmm_baseline"]["eer"], [0, 50])
    assert "which overcounts" in " ".join(bagvox("evaluate", corpus / "trials", files[0]).stdout.split())


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        ("a x 1", "trials:2: b x has no score"),
        ("a x 1\nb x nan", "scores:2: expected"),
        ("a x 1.5\nb x 0,5", "has both '1.5' and '0,5'"),
        ("a x 1\nb x 2\nb x 3", "b x has two scores"),
    ],
)
def test_evaluate_refuses_incomplete_scores(tmp_path, scores, message):
    (tmp_path / "trials").write_text("a x target\nb x nontarget\n")
    (tmp_path / "scores").write_text(scores)
    assert message in bagvox("evaluate", "trials", "scores", cwd=tmp_path, ok=False).stderr
