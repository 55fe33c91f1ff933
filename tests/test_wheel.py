"""The installed package."""

from running import ENVIRONMENT, TINY, call, install_wheel

from bagvox.kernels.caching import cache_folder


def test_a_wheel_lays_out_a_working_recipe_away_from_the_checkout(demo, tmp_path):
    python = install_wheel(tmp_path) / "python"
    (libraries,) = tmp_path.glob("env/lib/*/site-packages")
    plain = {name: value for name, value in ENVIRONMENT.items() if name != "BAGVOX_PYTHON"}
    plain["NUMBA_CACHE_DIR"] = str(cache_folder().parent)  # the same sources need not be compiled again
    assert str(tmp_path) in call(python, "-c", "import bagvox; print(bagvox.__file__)", env=plain).stdout

    call(tmp_path / "env/bin/bagvox", "init", "mine", cwd=tmp_path, env=plain)
    (tmp_path / "mine/tiny.conf").write_text(TINY)
    call("./run.sh", "--config", "tiny.conf", "--systems", "vq", cwd=tmp_path / "mine", env=plain)
    assert (tmp_path / "mine/exp/demo/scores/vq").read_text() == (demo.root / "exp/demo/scores/vq").read_text()
    assert not list(libraries.rglob("against_*"))
    assert "from a clone" in call("local/benchmark.sh", tmp_path, cwd=tmp_path / "mine", env=plain, ok=False).stderr
    call(
        python,
        "-c",
        "import bagvox.api, sys; bagvox.api.mfcc(sys.argv[1])",
        min(demo.root.glob("data/demo/audio/*.wav")),
    )
    assert "already has run.sh" in call(tmp_path / "env/bin/bagvox", "init", "mine", cwd=tmp_path, ok=False).stderr
