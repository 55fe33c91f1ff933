"""A speaker network that is small enough to write by hand, and two ways to run any."""

import numpy as np
import onnx
from running import ROOT

from bagvox.features.sound import Sound
from bagvox.settings.conf import Settings

EVERY_FRAME = "--embedding.vad.vad-detector=false\n--embedding.vad.vad-energy-threshold=-1000\n"
AS_SHERPA = EVERY_FRAME + "--embedding.mfcc.high-freq=7600\n--embedding.mfcc.snip-edges=false\n"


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
    extractor = Settings(ROOT / "conf", folder / "network.conf", str(source)).frontend("embedding").extractor()
    return extractor.embed(extractor.analyse(Sound(samples, 16000))).vectors
