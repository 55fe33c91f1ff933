"""Finding the file of a pretrained network: the user's own, or CAM++ from the Hugging Face hub."""

import os
import re
from pathlib import Path

from bagvox.errors import BagvoxError
from bagvox.extractors.makers import MAKERS, NetworkFile
from bagvox.extractors.onnx_files import network_digest
from bagvox.program import say

CAMPPLUS = "campplus"
VARIABLE = "BAGVOX_PRETRAINED"  # names a file in place of the download
REPOSITORY = "csukuangfj/speaker-embedding-models"
FILE = "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx"
REVISION = "0743f301363dec56491a490f6d6cbc9d67f9a3bf"
SHA256 = "aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2"


def split_source(source: str) -> tuple[str, str]:
    """A prefix such as "wespeaker:" or "wespeaker:8000:", or else nothing, and the rest."""
    prefix = re.match(rf"(?i)(?:{'|'.join(MAKERS)}):(?:\d+:)?|", source)
    assert prefix
    return prefix[0].lower(), source[prefix.end() :]


def absolute_source(source: str, base: Path) -> str:
    prefix, name = split_source(source)
    if name in ("", CAMPPLUS):
        return name
    return prefix + str((base / Path(name).expanduser()).absolute())


def find_network(source: str) -> NetworkFile:
    if source == CAMPPLUS:
        source = absolute_source(os.environ.get(VARIABLE) or CAMPPLUS, Path.cwd())
    prefix, name = split_source(source)
    maker, _, rate = prefix.rstrip(":").partition(":")
    if rate and not 8000 <= int(rate) <= 96000:
        raise BagvoxError(f"in {source}, the sample rate must be in Hz, such as 8000 or 16000")
    return NetworkFile(_download() if name == CAMPPLUS else Path(name), maker, int(rate) if rate else None)


def _download() -> Path:
    """Once: the hub's library keeps the file in its cache. It is told to send no token and no usage data."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    import huggingface_hub
    from huggingface_hub.constants import HF_HUB_CACHE

    # The cache's layout is documented, and the library's own search takes longer to import than a comparison.
    found = Path(HF_HUB_CACHE, f"models--{REPOSITORY.replace('/', '--')}", "snapshots", REVISION, FILE)
    if not found.exists():
        say(f"Downloading CAM++ (28 MB; by 3D-Speaker, Apache 2.0 licence) from {REPOSITORY} on the Hugging Face hub.")
        try:
            found = Path(huggingface_hub.hf_hub_download(REPOSITORY, FILE, revision=REVISION, token=False))
        except Exception as error:  # from the network, the hub or the disk, with no narrower base
            raise BagvoxError(
                f"CAM++ could not be downloaded ({type(error).__name__}). On any machine, fetch\n"
                f"  https://huggingface.co/{REPOSITORY}/resolve/{REVISION}/{FILE}\n"
                f"  and set {VARIABLE} to that file's path. Its SHA-256 is {SHA256}."
            ) from None
    if network_digest(found) != SHA256:
        raise BagvoxError(f"{found.resolve()} lacks the SHA-256 of CAM++; delete it, and it is downloaded again")
    return found
