"""Planning a UBM: whether each sex gets a mixture, how large the mixtures are, and how their frames are sharded."""

from dataclasses import dataclass
from pathlib import Path

from bagvox.errors import BagvoxError
from bagvox.maths import em
from bagvox.program import shown
from bagvox.recipe.jobs.tasks import split
from bagvox.recipe.storage.feature_dir import FeatureDir, Utterance
from bagvox.settings.training import UbmOptions

MIN_SHARE_OF_A_SEX = 0.1  # of the speech; with less, that sex does not get half of the model


@dataclass(frozen=True)
class Submixture:
    """One of the mixtures that are trained apart, and then joined into the UBM."""

    name: str  # male, female or pooled
    size: int  # the number of components
    frames: int  # the number of frames of speech that it is trained on
    shards: dict[Path, list[Utterance]]  # the files that will cache those frames, and the utterances of each


@dataclass(frozen=True)
class UbmPlan:
    """The mixtures of a UBM, and sentences that tell the user where they differ from what was asked."""

    parts: list[Submixture]
    notes: list[str]


def plan_ubm(features: FeatureDir, options: UbmOptions, scratch: Path) -> UbmPlan:
    """Decide on the mixtures that the background can support. Their shards are to lie in `scratch`."""
    total_frames = sum(features.frames.values())
    if total_frames < options.min_frames_per_gauss:
        raise BagvoxError(f"{shown(features.path)} has only {total_frames} frames of speech; the UBM needs more")

    notes = []
    groups = {"pooled": list(features.frames)}
    if options.by_sex and options.num_gauss > 1:
        by_sex = _utterances_by_sex(features)
        reason = _reason_to_pool(by_sex, features.frames)
        if reason:
            notes.append(f"The UBM is one pooled mixture, since {reason}.")
        else:
            groups = by_sex

    parts = []
    wanted_size = options.num_gauss // len(groups)
    for group, names in groups.items():
        utterances = [features.utterances[name] for name in names]
        lengths = [features.frames[name] for name in names]
        size = em.supported_size(wanted_size, sum(lengths), options.min_frames_per_gauss)
        shares = split(utterances, em.FRAMES_PER_SHARD, lengths)
        shards = {scratch / f"{group}.{number}.npy": share for number, share in enumerate(shares)}
        parts.append(Submixture(group, size, sum(lengths), shards))

    total_size = sum(part.size for part in parts)
    if total_size < options.num_gauss:
        notes.append(
            f"The UBM has {total_size} components, not {options.num_gauss}: "
            f"the background has {total_frames} frames of speech, "
            f"and a mixture is halved until it has {options.min_frames_per_gauss} a component."
        )
    return UbmPlan(parts, notes)


def _utterances_by_sex(features: FeatureDir) -> dict[str, list[str]]:
    """Return the names of the men's and the women's utterances. Speakers of unknown sex are left out."""
    data = features.data
    male = []
    female = []
    for name in features.frames:
        sex = data.spk2gender.get(data.utt2spk[name])
        if sex == "m":
            male.append(name)
        elif sex == "f":
            female.append(name)
    return {"male": male, "female": female}


def _reason_to_pool(by_sex: dict[str, list[str]], frame_counts: dict[str, int]) -> str:
    """Return why the sexes cannot have a mixture each, or an empty string if they can."""
    if sum(len(names) for names in by_sex.values()) < len(frame_counts):
        return "the sex of some background speakers is unknown"
    min_frames = MIN_SHARE_OF_A_SEX * sum(frame_counts.values())
    for names in by_sex.values():
        if sum(frame_counts[name] for name in names) < min_frames:
            return f"one sex has under {MIN_SHARE_OF_A_SEX:.0%} of the speech"
    return ""
