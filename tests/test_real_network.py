"""CAM++ on slices of real speech, none of which the ready model was calibrated on."""

import itertools
import json
import os
import sqlite3

import numpy as np
import pytest
import soundfile
from accept_rates import accepted, two_longest
from running import ENVIRONMENT, call, code_blocks, install_wheel
from toy_networks import AS_SHERPA, our_embeddings, sherpa_embedding

from bagvox.api import BagvoxError, Model


def test_its_vectors_are_sherpas_with_sherpas_settings(network, readers, tmp_path):
    """CAM++ averages over windows of 2 s, and the onnxruntime inside sherpa-onnx gets a partial one wrong."""
    samples = soundfile.read(readers[0][0][0], dtype="float32")[0][:64000]
    found = our_embeddings(tmp_path, network, samples * 32768, AS_SHERPA)
    np.testing.assert_allclose(found, [sherpa_embedding(network, samples)], atol=1e-3)


@pytest.mark.parametrize(("snr", "least"), [(100, 75), (20, 65)])
def test_the_ready_model_knows_readers_and_refuses_strangers(network, readers, rng, snr, least):
    def noisy(path):
        samples, rate = soundfile.read(path, frames=96000)
        return np.clip(samples + rng.normal(0, samples.std() * 10 ** (-snr / 20), len(samples)), -1, 1), rate

    assert Model().id == "campplus"
    false, true = accepted(Model(), [[noisy(files[0]) for files in reader] for reader in readers])
    assert false <= 2
    assert true >= least


@pytest.mark.parametrize("folder", ["an4", "speechocean/children"])
def test_nor_does_it_accept_strangers_of_other_kinds(network, shared, folder):
    false, true = accepted(Model(), two_longest(shared / "speech" / folder))
    assert false <= 2
    assert true >= 50


def test_noises_are_refused(network, shared):
    for first, second in itertools.pairwise(sorted(shared.glob("speech/noise/*.flac"))[::4]):
        with pytest.raises(BagvoxError, match="s of speech"):
            Model().compare(first, second)


def test_the_readme_enrols_and_identifies_six_people_from_a_wheel(network, readers, tmp_path):
    names, programs = ["Ada", "Ben", "Cy", "Dee", "Eli", "Flo"], install_wheel(tmp_path)
    for name, (earlier, later) in zip(names, readers, strict=False):
        (tmp_path / "voices" / name).mkdir(parents=True)
        for number, path in enumerate([*earlier[:2], later[0]]):
            soundfile.write(tmp_path / f"voices/{name}/{number}.wav", *soundfile.read(path))
    soundfile.write(tmp_path / "caller.wav", *soundfile.read(readers[0][1][1]))
    shell, python = code_blocks("README.md", after="## Ready to use")[:2]
    env = ENVIRONMENT | {"PATH": f"{programs}:{os.defpath}", "BAGVOX_PRETRAINED": str(network)}
    said = call("bash", "-ec", shell, cwd=tmp_path, env=env).stdout
    assert said.startswith("accept")
    assert "caller.wav: Ada" in said
    assert call(programs / "python", "-c", python, cwd=tmp_path, env=env).stdout.split() == ["True", "Ada"]

    files = [*(later[1] for _, later in readers[:6]), readers[6][0][0]]
    lines = call(
        programs / "bagvox", "identify", "--json", "--speakers", "people", *files, cwd=tmp_path, env=env, ok=None
    )
    assert [json.loads(line)["answer"] for line in lines.stdout.splitlines()] == [*names, "unknown"]
    database = sqlite3.connect(tmp_path / "people/speakers.db")
    assert database.execute("SELECT max(length(arrays)) FROM recordings").fetchone()[0] < 7000
    database.close()
