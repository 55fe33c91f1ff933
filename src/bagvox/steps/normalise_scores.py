"""Z-, T-, S- and adaptive S-norm for VQ and GMM systems. The cohort goes through the systems' own steps."""

import itertools
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bagvox.arrays import Floats
from bagvox.errors import BagvoxError
from bagvox.features.frontend import MIN_SPEECH_FRAMES, NO_SPEECH_SCORE
from bagvox.files import read_lines, write_lines
from bagvox.io.datadir import VAD_CONF
from bagvox.io.featuredir import FeatureDir
from bagvox.io.members import MEMBERS, members_dir, read_members
from bagvox.io.stored import DESCRIPTION, write_array, write_description
from bagvox.io.trials import Trials, make_trials, read_trials
from bagvox.jobs.context import Context
from bagvox.jobs.work import Work
from bagvox.models.normalisation import cohort_statistics, normalise
from bagvox.settings.systems import GmmSystem, VqSystem, ensembles, speakers_dir
from bagvox.steps import adapt_speakers, score_gmm, score_vq, train_vq

MAX_COHORT = 200  # speakers as models, and as many utterances as tests


def run(context: Context, data: Path, exp: Path, systems: tuple[str, ...], seed: int) -> None:
    chosen = [system for system in context.settings.systems(systems) if isinstance(system, VqSystem | GmmSystem)]
    owners, trials = ensembles(chosen), read_trials(data / "trials")
    for owner in dict.fromkeys(owners[system.name] for system in chosen if system.norm != "none"):
        group = [system for system in chosen if owners[system.name] == owner]
        (part,), out = context.settings.trained_parts(owner), exp / "cohort" / owner.name
        _write_cohort(context, FeatureDir(data / part.frontend / part.background), trials, out)
        _score_cohort(context, owner, tuple(system.name for system in group), data / part.frontend, exp, out, seed)
        for system in (system for system in group if system.norm != "none"):
            _normalise(context, system, trials, exp / "scoring", owner.name, out)


def _spread(names: Sequence[str]) -> Sequence[str]:
    return names[:: max(math.ceil(len(names) / MAX_COHORT), 1)]


def _write_cohort(context: Context, background: FeatureDir, trials: Trials, out: Path) -> None:
    """A data directory of background speakers, and the trials of our models (z) and our tests (t) against it."""
    work = Work(out, "write_cohort", [background.state(), trials.models, trials.tests], ["data"])
    if not context.start(work, "choosing the cohort"):
        return
    spoken = [name for name, each in background.utterances.items() if each.voiced().sum() >= MIN_SPEECH_FRAMES]
    speakers = background.data.subset(spoken).spk2utt()
    if len(speakers) < 2:
        raise BagvoxError("score normalisation needs at least two background speakers")
    members = _spread(list(speakers))
    cohort = background.data.subset(name for speaker in members for name in speakers[speaker])
    cohort.write(work.staging / "data")
    if (background.path / VAD_CONF).exists():
        write_lines(work.staging / "data" / VAD_CONF, (line for _, line in read_lines(background.path / VAD_CONF)))
    for side, pairs in (("z", (trials.models, _spread(sorted(cohort.utt2spk)))), ("t", (members, trials.tests))):
        make_trials((model, test, None) for model, test in itertools.product(*pairs)).write(
            work.staging / f"{side}.trials"
        )
    work.publish()


def _score_cohort(
    context: Context,
    owner: VqSystem | GmmSystem,
    names: tuple[str, ...],
    features: Path,
    exp: Path,
    out: Path,
    seed: int,
) -> None:
    cohort, theirs = out / "data", out / "models"
    if isinstance(owner, VqSystem):
        train_vq.run(context, features / owner.background, cohort, theirs, names, seed)
        score_vq.run(context, exp, cohort, out / "z.trials", out / "z", names)
        score_vq.run(context, theirs, features / "test", out / "t.trials", out / "t", names)
    else:
        adapt_speakers.run(context, exp / owner.ubm, cohort, theirs, names, seed)
        score_gmm.run(context, exp / speakers_dir(owner.ubm), cohort, out / "z.trials", out / "z", names)
        score_gmm.run(context, theirs, features / "test", out / "t.trials", out / "t", names)


def _normalise(
    context: Context, system: VqSystem | GmmSystem, trials: Trials, scoring: Path, owner: str, cohort: Path
) -> None:
    raw, description = read_members(scoring / owner, trials, system.members)
    sides = [
        read_members(cohort / side / owner, read_trials(cohort / f"{side}.trials"), system.members) for side in "zt"
    ]
    inputs = [description, [side[1]["id"] for side in sides], system.norm, system.norm_top, system.members]
    work = Work(members_dir(scoring, system, owner), "normalise_scores", inputs, [DESCRIPTION, MEMBERS])
    if not context.start(work, f"{system.norm}-norm"):
        return
    z = sides[0][0].reshape(len(trials.models), -1, system.members).transpose(0, 2, 1)
    t = sides[1][0].reshape(-1, len(trials.tests), system.members).transpose(1, 2, 0)
    of_model, of_test = (cohort_statistics(each, system.norm, system.norm_top) for each in (z, t))
    scores: Floats = normalise(raw, of_model[:, trials.model_index], of_test[:, trials.test_index], system.norm)
    write_array(work.staging / MEMBERS, np.where(raw > NO_SPEECH_SCORE, scores, raw).astype(np.float32))
    write_description(work.staging, **description | {"id": work.fingerprint})
    work.publish()
