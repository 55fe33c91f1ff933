"""Write `folders`, the VQ and GMM models of the steps, with the code of the release that this folder is named after.

From a checkout of that release: PYTHONPATH=tests:local python THIS_FILE
"""

import shutil
import tempfile
from pathlib import Path

import soundfile
from support import ROOT, babble, call

OUT = Path(__file__).resolve().parent / "folders"

with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    for seed in range(4):
        soundfile.write(folder / f"{seed}.wav", babble(5, seed).astype("i2"), 16000)
    (folder / "data").mkdir()
    (folder / "data/wav.scp").write_text("".join(f"s{n} {folder}/{n}.wav\n" for n in range(4)))
    (folder / "data/utt2spk").write_text("".join(f"s{n} s{n}\n" for n in range(4)))
    (folder / "my.conf").write_text(
        "--ubm.num-gauss=2\n--vq.codewords=2\n--vq_bagging.replicates=2\n--gmm_bagging.replicates=2\n"
    )
    (folder / "trials").write_text("s0 s0\ns1 s0\ns3 s2\n")
    for step in (
        "make_mfcc --frontend mfcc_vq data vq",
        "make_mfcc data gmm",
        "train_ubm gmm ubm",
        "train_vq --systems vq_bagging vq vq exp",
        "adapt_speakers --systems gmm_bagging ubm gmm exp/speakers",
        "score_vq --systems vq_bagging exp vq trials scoring",
        "score_gmm --systems gmm_bagging exp/speakers gmm trials scoring",
        "combine_scores --systems vq_bagging,gmm_bagging scoring trials .",
    ):
        script, *arguments = step.split()
        call(ROOT / f"steps/{script}.sh", "--config", "my.conf", *arguments, cwd=folder)
    shutil.copytree(folder / "exp", OUT, ignore=shutil.ignore_patterns("log", "lock"))
    shutil.copytree(folder / "scores", OUT / "expected")
    for file in ("my.conf", "trials"):
        shutil.copy(folder / file, OUT)
