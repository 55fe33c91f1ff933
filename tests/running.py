"""Running the programs, in a private copy of the recipe."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import time
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAPER_SYSTEMS = ["vq", "vq_bagging", "gmm_baseline", "gmm_baseline_full", "gmm_bootstrap", "gmm_bagging"]
QUICK = "--ubm.num-iters=3\n--ubm.num-gauss=32\n--evaluation.resamples=100\n--ubm_linear.num-iters=3\n"
TINY = QUICK + "--demo.speakers=6\n--demo.background-speakers=6\n--demo.enroll-utterances=3\n--demo.test-utterances=3\n"
# Shell characters, and a word that job runners replace.
AWKWARD = 'it\'s $(touch ran) `touch ran`; a|b &"é" JOB*'
ENVIRONMENT = os.environ | {"BAGVOX_PYTHON": sys.executable}


def call(*command, cwd=None, ok=True, env=ENVIRONMENT):
    """Run a program. Failure, when `ok` is False, must be a message and not a traceback."""
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True, timeout=900)
    assert ok is None or (done.returncode == 0) == ok, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def bagvox(*arguments, **options):
    return call(sys.executable, "-m", "bagvox", *arguments, **options)


def install_wheel(folder):
    """Build the package, and install it in a new environment. Return that one's folder of programs."""
    call(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder, cwd=ROOT)
    venv.create(folder / "env")
    python = folder / "env/bin/python"
    call(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-index", *folder.glob("*.whl"))
    (libraries,) = folder.glob("env/lib/*/site-packages")
    (libraries / "borrowed.pth").write_text(sysconfig.get_path("purelib"))  # its dependencies, without a download
    return python.parent


class Recipe:
    """A copy of the scripts, so that tests never touch the checkout's own data and exp."""

    def __init__(self, root):
        self.root = root
        for name in ("conf", "local", "steps", "utils"):
            shutil.copytree(ROOT / name, root / name, ignore=shutil.ignore_patterns("__pycache__"))
        for name in ("run.sh", "path.sh", "cmd.sh"):
            shutil.copy(ROOT / name, root)

    def config(self, text, name="my.conf"):
        (self.root / name).write_text(text)
        return self.root / name

    def change_defaults(self, lines):
        """In its conf/, for commands that must run as the manual has them."""
        for path in (self.root / "conf").glob("*.conf"):
            for line in lines.splitlines():
                path.write_text(re.sub(f"(?m)^{line.partition('=')[0]}=.*", line, path.read_text()))

    def run(self, *arguments, **options):
        return call("./run.sh", *arguments, cwd=self.root, **options)

    def run_kaldi(self, corpus, *arguments, systems="vq,gmm_bagging", **options):
        if not (self.root / "my.conf").exists():
            self.config(QUICK)
        common = ["--corpus", "kaldi", "--corpus-dir", corpus, "--config", "my.conf", "--systems", systems]
        return self.run(*common, *arguments, **options)

    def results(self, exp):
        return json.loads((self.root / "exp" / exp / "results.json").read_text())

    def scores(self, exp, system):
        lines = (self.root / "exp" / exp / "scores" / system).read_text().splitlines()
        return {(model, test): float(score) for model, test, score in map(str.split, lines)}


def worked_on(done):
    """The directories in which a run did some work."""
    lines = [line.strip() for line in done.stderr.splitlines() if line.startswith(("  data/", "  exp/"))]
    return {line.split(":")[0] for line in lines if not line.endswith("up to date")}


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)


def code_blocks(page, language=r"\w*", after=""):
    """Those of a page of the manual, from some words on."""
    text = (ROOT / page).read_text()
    return re.findall(rf"```{language}\n(.*?)```", text[text.index(after) :], re.DOTALL)
