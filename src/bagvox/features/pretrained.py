"""Finding the file of a pretrained network: the user's own, or CAM++ from the Hugging Face hub."""

import os
from pathlib import Path

from bagvox.errors import BagvoxError
from bagvox.features.network import MAKERS
from bagvox.files import digest
from bagvox.program import say

CAMPPLUS = "campplus"
VARIABLE = "BAGVOX_PRETRAINED"  # names a file in place of the download
REPOSITORY = "csukuangfj/speaker-embedding-models"
FILE = "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx"
REVISION = "0743f301363dec56491a490f6d6cbc9d67f9a3bf"
SHA256 = "aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2"


def split_source(source: str) -> tuple[str, str]:
    """The maker in "wespeaker:file.onnx", or else nothing, and the rest."""
    maker, colon, rest = source.partition(":")
    return (maker.lower(), rest) if colon and maker.lower() in MAKERS else ("", source)


def absolute_source(source: str, base: Path) -> str:
    maker, name = split_source(source)
    if name in ("", CAMPPLUS):
        return name
    return (f"{maker}:" if maker else "") + str((base / Path(name).expanduser()).absolute())


def find_network(source: str) -> tuple[str, Path]:
    """The maker, if the source names one, and the file."""
    if source == CAMPPLUS:
        source = absolute_source(os.environ.get(VARIABLE) or CAMPPLUS, Path.cwd())
    maker, name = split_source(source)
    return maker, _download() if name == CAMPPLUS else Path(name)


def _download() -> Path:
    """Once: the hub's library keeps the file in its cache."""
    import huggingface_hub
    from huggingface_hub.constants import HF_HUB_CACHE

    # The cache's layout is documented, and the library's own search takes longer to import than a comparison.
    found = Path(HF_HUB_CACHE, f"models--{REPOSITORY.replace('/', '--')}", "snapshots", REVISION, FILE)
    if not found.exists():
        say(f"Downloading CAM++ (28 MB; by 3D-Speaker, Apache 2.0 licence) from {REPOSITORY} on the Hugging Face hub.")
        try:
            found = Path(huggingface_hub.hf_hub_download(REPOSITORY, FILE, revision=REVISION))
        except Exception as error:  # from the network, the hub or the disk, with no narrower base
            raise BagvoxError(
                f"CAM++ could not be downloaded ({type(error).__name__}). On any machine, fetch\n"
                f"  https://huggingface.co/{REPOSITORY}/resolve/{REVISION}/{FILE}\n"
                f"  and set {VARIABLE} to that file's path. Its SHA-256 is {SHA256}."
            ) from None
    if digest(found) != SHA256:
        raise BagvoxError(f"{found.resolve()} lacks the SHA-256 of CAM++; delete it, and it is downloaded again")
    return found
