import pytest
from running import ROOT

from bagvox.errors import BagvoxError
from bagvox.recipe.sharing import ensembles
from bagvox.settings.conf import Settings


def settings(tmp_path, text):
    (tmp_path / "my.conf").write_bytes(text.encode())
    loaded = Settings(ROOT / "conf", tmp_path / "my.conf")
    loaded.check()
    return loaded


@pytest.mark.parametrize(
    "text",
    [
        "--ubm.num-gauss=64",
        "\ufeff--ubm.num-gauss=64\r\n\r\n",
        "# a comment\n  ubm.num_gauss = 64 # why\n",
        'ubm.num_gauss="64"',
        "--ubm.num-gauss\t64",
    ],
)
def test_spellings(tmp_path, text):
    assert settings(tmp_path, text).ubm("ubm").num_gauss == 64


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--ubm.num-gaus=64", "did you mean num-gauss"),
        ("--umb.num-gauss=64", "did you mean ubm"),
        ("--ubm.num-gauss=many", "a whole number"),
        ("--ubm.num-gauss=0", "at least 1"),
        ("--ubm.variance-floor=0,02", "a number"),
        ("--ubm.variance-floor=nan", "a number"),
        ("--vq.resample=word", "one of none, frame"),
        ("--vq.frontend=plp", "no frontend 'plp'"),
        ("--vq.like=vq_bagging", "cannot be like"),
        ("--gmm_baseline.adapt=x", "letters from"),
        ("--mfcc_gmm.mfcc.high-freq=7000", "between 0 and 4000"),
        ("--mfcc_gmm.mfcc-config=absent.conf", "no file"),
        ("--scores.like=vq", "taken"),
        ("--mine.kind=gm", "did you mean gmm"),
        ("--model.system=bets", "did you mean best"),
        ("$(touch x)", "expected"),
    ],
)
def test_a_slip_is_named_with_its_line(tmp_path, line, message):
    with pytest.raises(BagvoxError, match=rf"\.conf:\d+: .*{message}"):
        settings(tmp_path, f"\n{line}\n")


def test_a_change_reaches_the_systems_that_are_like_it(tmp_path):
    (system,) = settings(tmp_path, "--vq.codewords=16").systems(["vq_bagging"])
    assert (system.codewords, system.replicates, system.baseline) == (16, 10, "vq")


def test_systems_share_an_ensemble_only_if_their_models_are_the_same(tmp_path):
    text = "--more.like=gmm_bagging\n--more.replicates=21\n--stiff.like=gmm_bagging\n--stiff.relevance-factor=32"
    shared = ensembles(settings(tmp_path, text).systems(["gmm_bagging", "more", "stiff"]))
    assert {name: (each.name, each.replicates) for name, each in shared.items()} == {
        "gmm_bagging": ("gmm_bagging", 21),
        "more": ("gmm_bagging", 21),
        "stiff": ("stiff", 10),
    }


def test_the_reports_settings_reproduce_the_run(tmp_path):
    first = settings(tmp_path, "--mine.like=vq\n--mine.codewords=7\n--mfcc_vq.mfcc.num-ceps=9")
    lines = first.lines(first.systems(), "timit")
    second = settings(tmp_path, "\n".join(lines))
    assert second.extraction("mfcc_vq") == first.extraction("mfcc_vq")
    assert second.systems() == first.systems()


def test_a_system_that_is_like_another_is_compared_with_something(tmp_path):
    loaded = settings(tmp_path, "--a.like=gmm_bagging\n--b.like=vq\n--c.like=best\n--best.baseline=c")
    assert [each.baseline for each in loaded.systems(["a", "b", "c"])] == ["gmm_baseline_full", "vq", "best"]


def test_a_dash_in_a_name_is_an_underscore_wherever_it_is_used(tmp_path):
    lines = (
        "my-ubm.like=ubm-linear my-best.like=best my-best.ubms=my-ubm my-best.baseline=vq-bagging model.system=my-best"
    )
    loaded = settings(tmp_path, lines.replace(" ", "\n"))
    (system,) = loaded.systems(["my-best"])
    assert (loaded.model().system, system.ubms, system.baseline) == (system.name, ("my_ubm",), "vq_bagging")
