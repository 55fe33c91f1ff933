import os
import shutil
import subprocess

# Tests run side by side, so each keeps to one thread. To the scripts, this also makes --nj 1 the default.
os.environ["OMP_NUM_THREADS"] = "1"

import numpy as np
import pytest
from support import ROOT, TINY, Recipe


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("BAGVOX_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"skipping is not allowed here: {report.longrepr[2]}"
    return report


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def kaldi():
    """Runs one of Kaldi's programs, and returns what it printed."""
    if not shutil.which("compute-mfcc-feats"):
        pytest.skip("needs Kaldi's programs on PATH")

    def run(*command):
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def shared():
    if not (ROOT.parent / "shared/speech/make_conditions.py").exists():
        pytest.skip("needs the maintainers' test audio in ../shared")
    return ROOT.parent / "shared"


@pytest.fixture
def recipe(tmp_path):
    return Recipe(tmp_path / "recipe")


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """A finished run on a tiny demo corpus. Tests must leave it as it is."""
    finished = Recipe(tmp_path_factory.mktemp("demo") / "recipe")
    finished.first = finished.run("--config", finished.config(TINY), "--nj", 2)
    return finished


@pytest.fixture
def corpus(demo, tmp_path):
    """The tiny demo as a folder of Kaldi data directories with its own audio, free to be spoilt."""
    folder, source = tmp_path / "corpus", demo.root / "data/demo"
    for name in ("audio", "background", "enroll", "test"):
        shutil.copytree(source / name, folder / name, ignore=shutil.ignore_patterns(".bagvox"))
    shutil.copy(source / "trials", folder)
    for scp in folder.glob("*/wav.scp"):
        scp.write_text(scp.read_text().replace(str(source), str(folder)))
    return folder
