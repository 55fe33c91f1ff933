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
    """A network that is ready to run."""

    session: Any  # an onnxruntime.InferenceSession
    digest: str  # of the graph and all its weights
    key: object  # all that its outputs depend on, for caches


def load_network(file: str) -> LoadedNetwork:
    """Load an ONNX file. The last two networks stay in memory for as long as their files do not change."""
    if not Path(file).is_file():
        raise BagvoxError(f"{file}: there is no such network file")
    return _load(file, *stamp(file))


def network_digest(file: Path) -> str:
    """Return the SHA-256 of the graph and its weights. That of a single file is kept until the file is touched."""
    from bagvox.kernels.caching import kept_code

    def digest_if_single() -> bytes:
        contents = file.read_bytes()
        return b"" if _weight_file_names(contents) else hashlib.sha256(contents).hexdigest().encode()

    kept = kept_code("digest", (str(file.resolve()), stamp(file)), digest_if_single)
    return kept.decode() or hashlib.sha256(read_network(file)).hexdigest()


def read_network(file: Path) -> bytes:
    """Return a network as the contents of a single ONNX file, with any weights that lie in other files put in."""
    contents = file.read_bytes()
    weights = _weight_files(file, contents)
    if not weights:
        return contents

    import onnx

    # onnx refuses files that are links, as those in the hub's cache are, so it is given copies.
    with tempfile.TemporaryDirectory() as folder:
        for name, source in weights.items():
            copy = Path(folder, name)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, copy)
        try:
            model = onnx.load_model_from_string(contents)
            onnx.load_external_data_for_model(model, folder)
            return bytes(model.SerializeToString())
        except Exception as error:  # its errors have no narrower base
            raise _broken_network(file, error) from None


def network_files(file: Path) -> list[Path]:
    """Return the ONNX file, and any other files that hold its weights."""
    return [file, *_weight_files(file, file.read_bytes()).values()]


def _weight_files(file: Path, contents: bytes) -> dict[str, Path]:
    """Find the files of a network's weights, by the names that it has for them. None may lie outside its folder."""
    files = {}
    for name in _weight_file_names(contents):
        folders = (file.parent, file.resolve().parent)  # these differ if the file is a link
        candidates = [folder / name for folder in folders if (folder / name).is_file()]
        leaves_folder = Path(name).is_absolute() or ".." in Path(name).parts
        if not candidates or leaves_folder:
            raise BagvoxError(f"{file} keeps its weights in another file, {name}, which must lie beside it")
        files[name] = candidates[0]
    return files


def _weight_file_names(contents: bytes) -> set[str]:
    """Search the bytes of an ONNX file for the names of the other files that its tensors refer to."""
    names = set()
    for match in EXTERNAL_DATA.finditer(contents):
        start = match.end()
        length = ord(match[1])
        names.add(os.fsdecode(contents[start : start + length]))
    return names


@lru_cache(2)
def _load(file: str, *_stamp: int) -> LoadedNetwork:
    """Start a session on a network. The file's stamp only serves as part of the key of the cache in memory.

    Optimising the graph takes longer than embedding two recordings, so the optimised graph is kept on disk.
    """
    from bagvox.kernels.caching import host_features, kept_code

    onnxruntime = _import_onnxruntime()
    digest = network_digest(Path(file))

    def optimise() -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            _start_session(file, read_network(Path(file)), optimized_model_filepath=f"{folder}/network.onnx")
            return Path(folder, "network.onnx").read_bytes()

    cache_key = (digest, onnxruntime.__version__, host_features())
    optimised = kept_code("network", cache_key, optimise)
    no_optimisation = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = _start_session(file, optimised, graph_optimization_level=no_optimisation)
    return LoadedNetwork(session, digest, cache_key)


def _start_session(file: str, contents: bytes, **settings: object) -> Any:
    """Start a session with one thread, as every job has. `settings` are further fields of its SessionOptions."""
    onnxruntime = _import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.log_severity_level = 4  # only fatal errors
    for name, value in settings.items():
        setattr(options, name, value)
    try:
        return onnxruntime.InferenceSession(contents, options, ["CPUExecutionProvider"], enable_fallback=False)
    except Exception as error:  # its errors have no narrower base
        if "bad_alloc" in str(error):
            raise MemoryError from None
        raise _broken_network(file, error) from None


def _broken_network(file: Path | str, error: Exception) -> BagvoxError:
    reason = " ".join(str(error).split())  # on one line
    return BagvoxError(f"{file} is not a whole ONNX network ({reason})")


def _import_onnxruntime() -> Any:
    """Import onnxruntime with its telemetry off.

    Unless it is told not to before its import, it reports on its use and stores a device id.
    """
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # in case the calling program has imported it already
    return onnxruntime
