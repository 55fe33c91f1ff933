"""VoxCeleb 1 and 2, as they unpack: `<person>/<video>/<number>.wav` or `.m4a`, below any folders.

This has not been tried on the real audio.
"""

import itertools
import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from bagvox.audio.folders import walk
from bagvox.audio.suffixes import SUFFIXES
from bagvox.corpus import Corpus, Recording, Request, Trials, data_dir, read_trials
from bagvox.corpus.pairing import corpus_for_trials, labelled_by_people
from bagvox.corpus.request import BACKGROUND_PREFIX
from bagvox.errors import BagvoxError, counted, require
from bagvox.evaluation.cost import Cost
from bagvox.files import read_lines
from bagvox.kaldi.datadir import SEXES, DataDir
from bagvox.seeds import spread
from bagvox.trials.names import match_names, person_in

PERSON = re.compile(r"id\d+")
# The corrected lists come first.
TRIAL_LISTS = ("veri_test2.txt", "voxceleb1_test_v2.txt", "veri_test.txt", "voxceleb1_test.txt")
META = ("vox1_meta.csv", "vox2_meta.csv")  # the tables of people
LIST_NAMES = (*TRIAL_LISTS, *META)
COST = Cost(c_miss=1, c_fa=1, p_target=0.01)  # as in its papers and in Kaldi's recipes for it


@dataclass(frozen=True)
class VoxcelebOptions:
    """The section `voxceleb` of the settings."""

    background_speakers: int
    background_utterances: int

    def __post_init__(self) -> None:
        least = min(self.background_speakers, self.background_utterances)
        require(least >= 1, "background-speakers and background-utterances must be at least 1")


type Files = dict[str, dict[str, Path]]  # by person, then by utterance


@dataclass
class Inventory:
    """What is known of VoxCeleb's lists and people, from one tree of folders or from two."""

    lists: dict[str, Path] = field(default_factory=dict)  # trial lists and tables of people, by the file's name
    held_out: set[str] = field(default_factory=set)  # the people of either test part
    sexes: dict[str, str] = field(default_factory=dict)

    def scan(self, root: Path, notes: list[str], skip: Path | None = None) -> Files:
        """Return the audio files below a folder, and take note of its lists and of who is in a test part."""
        files: Files = defaultdict(dict)
        twins = []
        misnamed = []
        for path in walk(root, skip, notes):
            folders = path.parts[len(root.parts) : -1]
            suffix = path.suffix.lower()
            if path.name in LIST_NAMES:
                self.lists.setdefault(path.name, path)
            elif len(folders) >= 2 and PERSON.fullmatch(folders[-2]) and suffix in SUFFIXES:
                *above, person, video = folders
                if "test" in above[-2:]:
                    self.held_out.add(person)
                utterance = f"{person}-{video}-{path.stem}"
                earlier = files[person].setdefault(utterance, path)
                if earlier != path:
                    preferred, twin = sorted((earlier, path), key=_format_rank)
                    files[person][utterance] = preferred
                    twins.append(twin.relative_to(root))
            elif suffix not in (".txt", ".csv", ".zip"):
                misnamed.append(path.relative_to(root))
        notes += counted("Files that repeat another's person, video and number, counted once", twins)
        notes += counted("Files that are not VoxCeleb's audio by their names, passed over", misnamed)
        for name in LIST_NAMES:
            if (root.parent / name).exists():
                self.lists.setdefault(name, root.parent / name)
        return dict(files)

    def read_meta(self) -> None:
        """Learn people's sexes, and who is in a test part, from the tables of people that were found."""
        for name in META:
            if name in self.lists:
                self._read_meta_file(self.lists[name])

    def _read_meta_file(self, path: Path) -> None:
        """VoxCeleb 1 has tabs, and 2 has commas with stray spaces. In both, the sex is third and the part last."""
        for _, line in read_lines(path):
            separator = "\t" if "\t" in line else "[,;]"
            cells = [cell.strip(' "').lower() for cell in re.split(separator, line)]
            if len(cells) < 4:
                continue
            person, _, sex, *_, part = cells
            if sex in SEXES:
                self.sexes[person] = SEXES[sex]
                if part == "test":
                    self.held_out.add(person)


def prepare(request: Request) -> Corpus:
    options = request.options(VoxcelebOptions)
    root = request.directory
    outside = request.background_dir
    inventory = Inventory()
    files = inventory.scan(root, request.notes, skip=outside)
    if not files:
        raise BagvoxError(f"{root} has no files such as wav/id10270/x6uYqmx31kE/00001.wav, or .m4a below aac")
    background_files = files
    if outside and _is_voxceleb(outside):
        # A second tree has the same ids, so it takes the first one's place as the source of the background.
        background_files = inventory.scan(outside, request.notes)
        files = background_files | files  # the trials may name people who are only there
        outside = None
    inventory.read_meta()

    trials = request.trials or _official_trials(root, inventory)
    names = {*trials.models, *trials.tests}
    tested = {person for person in map(person_in, names) if person in files}
    tested_files = {person: files[person] for person in tested}
    data = _trial_recordings(tested_files, inventory.sexes, names, request.notes)

    if outside:
        background = _without_people(request.background() or DataDir(), tested, request.notes)
    else:
        untested_files = {person: background_files[person] for person in background_files.keys() - tested}
        background = _background(untested_files, inventory, options, request.notes)
    if not background.utt2spk:
        raise BagvoxError(
            f"{root} has nobody for the background, who must be in no trial and in no test part; put the dev part of "
            "VoxCeleb 1 or 2 there, or give --background-dir"
        )
    request.notes += counted(f"People whose sex is not in {' or '.join(META)}", sorted(tested - inventory.sexes.keys()))
    list_name = Path(trials.origin).name
    description = f"The files in '{root.name}', read in VoxCeleb's layout, with the trials of '{list_name}'"
    corpus = corpus_for_trials(request, description, data, trials, background)
    return replace(labelled_by_people(corpus), cost=COST)


def _format_rank(path: Path) -> int:
    return SUFFIXES.index(path.suffix.lower())


def _is_voxceleb(folder: Path) -> bool:
    """Judge by its first files whether a folder is in VoxCeleb's layout, and no Kaldi data directory."""
    if (folder / "utt2spk").exists():
        return False
    first_files = itertools.islice(walk(folder), 100)
    return any(PERSON.fullmatch(path.parent.parent.name) for path in first_files)


def _official_trials(root: Path, inventory: Inventory) -> Trials:
    for name in TRIAL_LISTS:
        if name in inventory.lists:
            return read_trials(inventory.lists[name])
    raise BagvoxError(f"{root} has no {TRIAL_LISTS[0]}; put VoxCeleb's list of trials there, or give one with --trials")


def _trial_recordings(files: Files, sexes: dict[str, str], names: set[str], notes: list[str]) -> DataDir:
    """List the utterances that the trials name, and all those of a person whom they name as a whole."""
    person_of: dict[str, str] = {}
    for person, utterances in files.items():
        person_of |= dict.fromkeys(utterances, person)
    used = set(match_names(names, person_of).values())
    used.update(utterance for utterance, person in person_of.items() if person in names)
    notes += counted("Recordings of tested people that are in no trial, passed over", sorted(person_of.keys() - used))
    recordings = []
    for utterance in sorted(used):
        person = person_of[utterance]
        recordings.append(Recording(utterance, person, files[person][utterance], sexes.get(person)))
    return data_dir(recordings)


def _background(files: Files, inventory: Inventory, options: VoxcelebOptions, notes: list[str]) -> DataDir:
    """Choose some utterances of some of these people, spread over their videos.

    A person of one test part may be in the other VoxCeleb under another id, so neither test part is used.
    """
    held_out = sorted(files.keys() & inventory.held_out)
    notes += counted("People of a test part who are in no trial, passed over", held_out)
    candidates = sorted(files.keys() - inventory.held_out)
    chosen = spread(candidates, options.background_speakers)
    recordings = []
    for person in chosen:
        for utterance in spread(sorted(files[person]), options.background_utterances):
            recordings.append(Recording(utterance, person, files[person][utterance], inventory.sexes.get(person)))
    available = sum(len(files[person]) for person in candidates)
    notes.append(
        f"The background is {len(recordings)} of the {available} utterances, from {len(chosen)} of the "
        f"{len(candidates)} people who are in no trial; conf/corpora.conf sets that."
    )
    return data_dir(recordings)


def _without_people(background: DataDir, tested: set[str], notes: list[str]) -> DataDir:
    """Take the tested people out of another corpus, since VoxCeleb's ids mean the same people wherever they are."""
    person_of = {}
    for utterance, speaker in background.utt2spk.items():
        person_of[utterance] = person_in(speaker.removeprefix(BACKGROUND_PREFIX))
    removed = sorted(tested.intersection(person_of.values()))
    notes += counted("Tested people who were taken out of the background", removed)
    return background.subset(utterance for utterance, person in person_of.items() if person not in tested)
