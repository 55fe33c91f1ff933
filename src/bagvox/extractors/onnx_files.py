"""Reading an ONNX file, and starting onnxruntime on it."""

import hashlib
import os
import re
import shutil
import tempfile
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from bagvox.errors import BagvoxError
from bagvox.files import stamp

# A tensor whose values lie in another file has an entry with this key. The length of that file's name follows.
EXTERNAL_DATA = re.compile(b"\x0a\x08location\x12([\x01-\x7f])")


@dataclass(frozen=True)
class LoadedNetwork:
    session: Any  # onnxruntime's
    digest: str  # of the graph and all its weights


def load_network(file: str) -> LoadedNetwork:
    if not Path(file).is_file():
        raise BagvoxError(f"{file}: there is no such network file")
    return _load(file, *stamp(file))


def read_network(file: Path) -> bytes:
    """The contents of an ONNX file that needs no other. Weights that this one keeps beside it are put in."""
    contents = file.read_bytes()
    weights = _weight_files(file, contents)
    if not weights:
        return contents

    import onnx

    # onnx refuses files that are links, as those in the hub's cache are, so it is given copies.
    with tempfile.TemporaryDirectory() as folder:
        for name, source in weights.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, Path(folder, name))
        try:
            model = onnx.load_model_from_string(contents)
            onnx.load_external_data_for_model(model, folder)
            return bytes(model.SerializeToString())
        except Exception as error:  # its errors have no narrower base
            raise BagvoxError(f"{file} is not a whole ONNX network ({' '.join(str(error).split())})") from None


def network_files(file: Path) -> list[Path]:
    """The file, and any that hold its weights."""
    return [file, *_weight_files(file, file.read_bytes()).values()]


def _weight_files(file: Path, contents: bytes) -> dict[str, Path]:
    """By the names that the network has for them. None may lie outside its folder."""
    names = {os.fsdecode(contents[key.end() : key.end() + ord(key[1])]) for key in EXTERNAL_DATA.finditer(contents)}
    files = {}
    for name in names:
        places = [folder / name for folder in (file.parent, file.resolve().parent) if (folder / name).is_file()]
        if not places or Path(name).is_absolute() or ".." in Path(name).parts:
            raise BagvoxError(f"{file} keeps its weights in another file, {name}, which must lie beside it")
        files[name] = places[0]
    return files


@lru_cache(2)
def _load(file: str, *_stamp: int) -> LoadedNetwork:
    """Optimising the graph takes longer than hearing two files, so the result is kept."""
    from bagvox.kernels.caching import host_features, kept_code

    onnxruntime = _import_onnxruntime()
    contents = read_network(Path(file))
    digest = hashlib.sha256(contents).hexdigest()

    def optimise() -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            _start(file, contents, optimized_model_filepath=f"{folder}/network.onnx")
            return Path(folder, "network.onnx").read_bytes()

    optimised = kept_code("network", (digest, onnxruntime.__version__, host_features()), optimise)
    session = _start(file, optimised, graph_optimization_level=onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL)
    return LoadedNetwork(session, digest)


def _start(file: str, contents: bytes, **settings: object) -> Any:
    """A session with one thread, as every job has."""
    onnxruntime = _import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.log_severity_level = 4
    for name, value in settings.items():
        setattr(options, name, value)
    try:
        return onnxruntime.InferenceSession(contents, options, ["CPUExecutionProvider"], enable_fallback=False)
    except Exception as error:  # its errors have no narrower base
        if "bad_alloc" in str(error):
            raise MemoryError from None
        raise BagvoxError(f"{file} is not a whole ONNX network ({' '.join(str(error).split())})") from None


def _import_onnxruntime() -> Any:
    """Unless it is told not to before its import, onnxruntime reports on its use and stores a device id."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # in case the calling program has imported it already
    return onnxruntime
