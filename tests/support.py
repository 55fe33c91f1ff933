"""Helpers for the tests: a private copy of the recipe, and plain float64 formulas."""

import csv
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import time
import venv
from pathlib import Path

import av
import kaldi_native_io
import numpy as np
import onnx
import soundfile
from scipy.special import logsumexp
from synthetic_voices import Session, Voice

from bagvox.api import BagvoxError
from bagvox.deciding.voiceprint import enough
from bagvox.features.frontend import Sound
from bagvox.models.mixture import Gmm
from bagvox.seeds import stream
from bagvox.settings.conf import Settings

ROOT = Path(__file__).resolve().parent.parent
PAPER_SYSTEMS = ["vq", "vq_bagging", "gmm_baseline", "gmm_baseline_full", "gmm_bootstrap", "gmm_bagging"]
QUICK = "--ubm.num-iters=3\n--ubm.num-gauss=32\n--evaluation.resamples=100\n--ubm_linear.num-iters=3\n"
TINY = QUICK + "--demo.speakers=6\n--demo.background-speakers=6\n--demo.enroll-utterances=3\n--demo.test-utterances=3\n"
EVERY_FRAME = "--embedding.vad.vad-detector=false\n--embedding.vad.vad-energy-threshold=-1000\n"
AS_SHERPA = EVERY_FRAME + "--embedding.mfcc.high-freq=7600\n--embedding.mfcc.snip-edges=false\n"
# Shell characters, and a word that job runners replace.
AWKWARD = 'it\'s $(touch ran) `touch ran`; a|b &"é" JOB*'
# No test downloads a network, or uses one that this user has.
os.environ |= {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": os.devnull, "BAGVOX_PRETRAINED": ""}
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
            shutil.copytree(ROOT / name, root / name)
        for name in ("run.sh", "path.sh", "cmd.sh"):
            shutil.copy(ROOT / name, root)

    def config(self, text, name="my.conf"):
        (self.root / name).write_text(text)
        return self.root / name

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


def edit(path, change):
    """Replace a file's lines by `change(lines)`."""
    path.write_text("".join(f"{line}\n" for line in change(path.read_text().splitlines())))


def column(path, index=0):
    return [line.split()[index] for line in path.read_text().splitlines()]


def table(exp, name):
    with (exp / f"tables/{name}.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def read_matrices(specifier):
    with kaldi_native_io.SequentialFloatMatrixReader(specifier) as reader:
        return {key: np.array(matrix) for key, matrix in reader}


def read_vectors(specifier):
    with kaldi_native_io.SequentialFloatVectorReader(specifier) as reader:
        return {key: np.array(vector) for key, vector in reader}


def babble(seconds, seed=0):
    """Synthetic 16 kHz speech with whole-number samples."""
    rng = np.random.default_rng(seed)
    return np.rint(Session.draw(Voice.draw("f", rng), rng).speak(seconds, rng)).astype(np.float32)


def say(path, speaker, session, seconds):
    """Write a recording of a numbered synthetic speaker on a numbered day."""
    voice = Voice.draw("fm"[speaker % 2], stream(0, speaker))
    samples = Session.draw(voice, stream(0, speaker, session)).speak(seconds, stream(0, speaker, session, path.name))
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples.astype(np.int16), 16000)


def encode(path, samples, codec, container, rate=16000, **options):
    """Write one channel on the 16-bit scale with FFmpeg."""
    path.parent.mkdir(parents=True, exist_ok=True)
    frame = av.AudioFrame.from_ndarray(samples[None].astype(np.int16), format="s16", layout="mono")
    frame.sample_rate = rate
    with av.open(str(path), "w", container, container_options=options) as file:
        track = file.add_stream(codec, rate=rate, layout="mono")
        file.mux([*track.encode(frame), *track.encode(None)])
    return path


def write_vectors(path, vectors):
    """With Kaldi's own writer."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with kaldi_native_io.FloatVectorWriter(f"ark,scp:{path.with_suffix('.ark')},{path}") as writer:
        for name in sorted(vectors):
            writer.write(name, np.asarray(vectors[name], np.float32))


def toy_weights(seed):
    return np.random.default_rng(seed).normal(size=(80, 96)).astype(np.float32)


def toy_embedding(bands, seed=0):
    """The log variance along some random directions, minus its mean."""
    logs = np.log(((bands - bands.mean(axis=0)) @ toy_weights(seed)).var(axis=0) + 1)
    return logs - logs.mean()


def toy_network(path, framework="3d-speaker", seed=0):
    """Write `toy_embedding` as an ONNX file, with the metadata of a speaker network if a framework is given."""
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 13]>
        toy (float[N, T, 80] x) => (float[N, 96] embedding) <float one = {1}> {
            projected = MatMul(x, weights)
            squares = Mul(projected, projected)
            variances = ReduceMean<axes = [1], keepdims = 0>(squares)
            raised = Add(variances, one)
            logs = Log(raised)
            mean = ReduceMean<axes = [1]>(logs)
            embedding = Sub(logs, mean)
        }""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(toy_weights(seed), "weights"))
    metadata = {"framework": framework, "sample_rate": "16000", "output_dim": "96", "language": "none"}
    metadata |= {"normalize_samples": "1", "feature_normalize_type": "global-mean"}
    onnx.helper.set_model_props(model, metadata if framework else {})
    onnx.save(model, path)
    return path


def sherpa_embedding(network, samples):
    """For samples at 16 kHz, from -1 to 1."""
    import sherpa_onnx

    extractor = sherpa_onnx.SpeakerEmbeddingExtractor(sherpa_onnx.SpeakerEmbeddingExtractorConfig(model=str(network)))
    stream = extractor.create_stream()
    stream.accept_waveform(16000, samples)
    stream.input_finished()
    return np.array(extractor.compute(stream))


def our_embeddings(folder, source, samples, settings=""):
    """Through the settings and the front end, for samples at 16 kHz on the 16-bit scale."""
    (folder / "network.conf").write_text(settings)
    extract = Settings(ROOT / "conf", folder / "network.conf", str(source)).extraction("embedding")
    return extract.network.embed(*extract(Sound(samples, 16000)), extract.mfcc)[0]


def random_gmm(rng, size=12, dimension=5):
    """Its means are far from zero, where a wrong variance update would hide."""
    weights = rng.dirichlet(np.full(size, 5))
    return Gmm(weights, rng.normal(3, 2, (size, dimension)), rng.uniform(0.5, 2, (size, dimension)))


def naive_log_densities(gmm, frames):
    gaps = frames.astype(float)[:, None] - gmm.means
    return np.log(gmm.weights) - 0.5 * (np.log(2 * np.pi * gmm.variances) + gaps**2 / gmm.variances).sum(axis=2)


def log_likelihoods(gmm, frames):
    """Of each frame, as the package computes them."""
    return np.array([gmm.statistics(frame[None])[1] for frame in frames])


def naive_map(ubm, frames, parameters, relevance):
    """The textbook update, from the frames themselves. Variances are right only if the means adapt too."""
    frames, densities = frames.astype(float), naive_log_densities(ubm, frames)
    posteriors = np.exp(densities - logsumexp(densities, axis=1, keepdims=True)) + 1e-300
    n = posteriors.sum(axis=0)[:, None]
    alpha = n / (n + relevance)
    weights = (alpha * n / len(frames))[:, 0] + (1 - alpha[:, 0]) * ubm.weights
    means = alpha * (posteriors.T @ frames) / n + (1 - alpha) * ubm.means
    variances = alpha * (posteriors.T @ frames**2) / n + (1 - alpha) * (ubm.variances + ubm.means**2) - means**2
    return Gmm(
        weights / weights.sum() if "w" in parameters else ubm.weights,
        means if "m" in parameters else ubm.means,
        variances if "v" in parameters else ubm.variances,
    )


def naive_ratio(ubm, model, frames, top):
    background = naive_log_densities(ubm, frames)
    best = np.argsort(-background, axis=1)[:, :top]
    own, other = (np.take_along_axis(each, best, 1) for each in (naive_log_densities(model, frames), background))
    return (logsumexp(own, axis=1) - logsumexp(other, axis=1)).mean()


def naive_distortion(frames, codebook, weights=None):
    return np.average(((frames.astype(float)[:, None] - codebook) ** 2).sum(axis=2).min(axis=1), weights=weights)


def accepted(model, people):
    """The percent of false pairs and of true pairs accepted, given two files of each person."""

    def voiceprint(path):
        try:
            return enough(model.voiceprint(path), path)
        except BagvoxError:
            return None

    first, second = ({n: found for n, own in enumerate(people) if (found := voiceprint(own[side]))} for side in (0, 1))
    first = model.templates(first) if first else {}
    accepts, rate = np.zeros((len(people), len(people)), bool), model.description["supported"]
    for n, test in second.items() if first else ():
        # One call for all, with the risk that gives each comparison the threshold of a lone one.
        for other, decision in model.decide(first, test, min(max(rate, 1) * len(first), 99.9)).items():
            accepts[other, n] = decision.accept is True
    return 100 * accepts[~np.eye(len(people), dtype=bool)].mean(), 100 * np.diag(accepts).mean()


def two_longest(root):
    folders = sorted(path for path in root.iterdir() if path.is_dir())[:60]
    return [sorted(folder.iterdir(), key=lambda path: (-path.stat().st_size, path))[:2] for folder in folders]
