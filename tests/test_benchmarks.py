"""The benchmarks check what they need, and that the outputs agree."""

import os

from running import ENVIRONMENT, QUICK, ROOT, call


def test_the_benchmark_names_a_missing_peer_before_any_work(tmp_path):
    command, bare = (
        [ROOT / "local/benchmark.sh", "--exp", tmp_path / "exp", tmp_path],
        ENVIRONMENT | {"PATH": os.defpath},
    )
    assert "top needs Kaldi's programs" in call(*command, "--only", "jobs,top", env=bare, ok=False).stderr
    assert "did you mean kernels" in call(*command, "--only", "kernel", ok=False).stderr
    assert not (tmp_path / "exp").exists()


def test_the_kernels_agree_with_numpy_in_the_benchmark(corpus, tmp_path):
    (tmp_path / "my.conf").write_text(QUICK + "systems=vq_bagging,gmm_baseline")
    options = ["--exp", tmp_path / "exp", "--config", tmp_path / "my.conf", "--only", "kernels"]
    assert call(ROOT / "local/benchmark.sh", *options, corpus).stdout.count("relative values within") == 7
