"""Nothing is sent, and nothing private is left for others to read."""

import os
import sys
import time

from running import ENVIRONMENT, QUICK, bagvox, call
from synthetic_audio import write_speech
from toy_networks import toy_network

from bagvox.kernels import caching


def test_onnxruntime_is_loaded_without_its_telemetry(tmp_path):
    variables = {name: value for name, value in ENVIRONMENT.items() if name not in ("ORT_DISABLE_TELEMETRY", "CI")}
    variables |= {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / ".cache")}
    variables["BAGVOX_PRETRAINED"] = str(toy_network(tmp_path / "toy.onnx"))
    # If the import came too early, this stops it before it could send anything.
    script = """import os, sys
def watch(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime" and os.environ.get("ORT_DISABLE_TELEMETRY") != "1":
        os._exit(9)
sys.addaudithook(watch)
import bagvox.api
bagvox.api.Model()
assert "onnxruntime" in sys.modules"""
    call(sys.executable, "-c", script, env=variables)
    assert [path.name for path in tmp_path.iterdir()] == ["toy.onnx"]


def test_no_copy_of_a_private_network_can_be_read_by_others(recipe, corpus, tmp_path):
    network = toy_network(tmp_path / "private.onnx", seed=21)
    network.chmod(0o600)
    recipe.config(QUICK)
    recipe.run_kaldi(corpus, "--pretrained", network, "--stop-stage", 7, systems="neural")
    for speaker in range(6):
        for take in range(2):
            write_speech(tmp_path / f"voices/{speaker}/{take}.wav", speaker, take, 4)
    bagvox("adapt", tmp_path / "voices", tmp_path / "adapted", env=ENVIRONMENT | {"BAGVOX_PRETRAINED": str(network)})
    cached = list(caching.cache_folder().glob("network.*"))
    assert cached
    for copy in (*cached, recipe.root / "exp/kaldi/model/network.onnx", tmp_path / "adapted/network.onnx"):
        assert not copy.stat().st_mode & 0o077


def test_caches_lose_what_is_long_unused_and_networks_that_others_can_read(tmp_path):
    ages = {"bagvox-0123456789abcdef/kernel.a": 40, "bagvox-fedcba9876543210/kernel.b": 1, "bagvox-mine/notes": 40}
    ages |= {"bagvox-fedcba9876543210/network.private": 1, "bagvox-fedcba9876543210/network.open": 1}
    for name, days in ages.items():
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.touch()
        path.chmod(0o600 if name.endswith("private") else 0o644)
        os.utime(path, (time.time() - days * 86400,) * 2)
    script = "from bagvox.kernels.caching import cache_folder; cache_folder()"
    call(sys.executable, "-c", script, env=ENVIRONMENT | {"NUMBA_CACHE_DIR": str(tmp_path)})
    assert sorted(path.name for path in tmp_path.glob("*/*")) == ["kernel.b", "network.private", "notes"]
    assert not (tmp_path / "bagvox-0123456789abcdef").exists()
