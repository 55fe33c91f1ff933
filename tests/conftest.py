import fcntl
import os
import pickle
import shutil
import subprocess

# Tests run side by side, so each keeps to one thread. To the scripts, this also makes --nj 1 the default.
os.environ["OMP_NUM_THREADS"] = "1"
# No test downloads a network, or uses one that this user has.
os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_CACHE=os.devnull, BAGVOX_PRETRAINED="")
# sherpa-onnx brings an onnxruntime of its own.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import pytest
from running import ROOT, TINY, Recipe

# The longest files start first, so that the workers end together.
LONGEST = (
    "deciding",
    "kinds",
    "real_speech",
    "real_crowds",
    "real_talkers",
    "real_network",
    "research",
    "report",
    "resuming",
    "interruptions",
    "keeping",
    "edited_scripts",
    "vectors",
)


def pytest_collection_modifyitems(items):
    places = {f"test_{name}": place for place, name in enumerate(LONGEST)}
    items.sort(key=lambda item: places.get(item.path.stem, len(places)))


def is_excused(report):
    """Only the maintainers have their audio and their copy of the network."""
    return "needs the maintainers'" in report.longrepr[2] and not (ROOT.parent / "shared").exists()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("BAGVOX_NO_SKIPS") and not is_excused(report):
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


@pytest.fixture(scope="module")
def network():
    if not (given := os.environ.get("BAGVOX_TEST_NETWORK")):
        pytest.skip("needs the maintainers' copy of CAM++ in BAGVOX_TEST_NETWORK")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BAGVOX_PRETRAINED", given)
        yield given


@pytest.fixture(scope="module")
def readers(shared):
    """Two chapters' files of each reader who has two."""
    chapters = (sorted(folder.iterdir()) for folder in sorted(shared.glob("speech/dev-other/*/")))
    return [
        [sorted(each[n].iterdir(), key=lambda path: -path.stat().st_size) for n in (0, -1)]
        for each in chapters
        if each[1:]
    ]


@pytest.fixture
def recipe(tmp_path):
    return Recipe(tmp_path / "recipe")


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """A finished run on a tiny demo corpus, which all the workers share. Tests must leave it as it is."""
    folder = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        folder = folder.parent
    with (folder / "demo.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (made := folder / "demo.pickle").exists():
            finished = Recipe(folder / "demo/recipe")
            finished.first = finished.run("--config", finished.config(TINY), "--nj", 2)
            made.write_bytes(pickle.dumps(finished))
    return pickle.loads(made.read_bytes())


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
