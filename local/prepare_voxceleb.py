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
LISTS = ("veri_test2.txt", "voxceleb1_test_v2.txt", "veri_test.txt", "voxceleb1_test.txt")  # the corrected ones first
COST = Cost(c_miss=1, c_fa=1, p_target=0.01)  # as in its papers and in Kaldi's recipes for it
META = ("vox1_meta.csv", "vox2_meta.csv")


@dataclass(frozen=True)
class VoxcelebOptions:
    background_speakers: int
    background_utterances: int

    def __post_init__(self) -> None:
        least = min(self.background_speakers, self.background_utterances)
        require(least >= 1, "background-speakers and background-utterances must be at least 1")


@dataclass
class Tree:
    files: dict[str, dict[str, Path]] = field(default_factory=lambda: defaultdict(dict))  # by person, then by id
    lists: dict[str, Path] = field(default_factory=dict)
    held_out: set[str] = field(default_factory=set)  # the people of either test part
    sexes: dict[str, str] = field(default_factory=dict)

    def add(self, root: Path, notes: list[str], skip: Path | None = None) -> None:
        twins, others = [], []
        for path in walk(root, skip, notes):
            *above, person, video, _ = "", "", *path.parts[len(root.parts) :]
            if path.name in (*LISTS, *META):
                self.lists.setdefault(path.name, path)
            elif not PERSON.fullmatch(person) or path.suffix.lower() not in SUFFIXES:
                if path.suffix.lower() not in (".txt", ".csv", ".zip"):
                    others.append(path.relative_to(root))
            else:
                if "test" in above[-2:]:
                    self.held_out.add(person)
                if (first := self.files[person].setdefault(f"{person}-{video}-{path.stem}", path)) != path:
                    best, twin = sorted((first, path), key=lambda each: SUFFIXES.index(each.suffix.lower()))
                    self.files[person][f"{person}-{video}-{path.stem}"] = best
                    twins.append(twin.relative_to(root))
        notes += counted("Files that repeat another's person, video and number, counted once", twins)
        notes += counted("Files that are not VoxCeleb's audio by their names, passed over", others)
        for name in (*LISTS, *META):
            if (root.parent / name).exists():
                self.lists.setdefault(name, root.parent / name)

    def read_meta(self) -> None:
        """The first has tabs, and the second commas with stray spaces. In both, the sex is third and the part last."""
        for _, line in (row for name in META if name in self.lists for row in read_lines(self.lists[name])):
            cells = [cell.strip(' "').lower() for cell in re.split("\t" if "\t" in line else "[,;]", line)]
            if len(cells) >= 4 and cells[2] in SEXES:
                self.sexes[cells[0]] = SEXES[cells[2]]
                if cells[-1] == "test":
                    self.held_out.add(cells[0])

    def recordings(self, person: str, names: list[str]) -> list[Recording]:
        return [Recording(name, person, self.files[person][name], self.sexes.get(person)) for name in names]


def prepare(request: Request) -> Corpus:
    options, root, tree = request.options(VoxcelebOptions), request.directory, Tree()
    tree.add(root, request.notes, skip=request.background_dir)
    if not tree.files:
        raise BagvoxError(f"{root} has no files such as wav/id10270/x6uYqmx31kE/00001.wav, or .m4a below aac")
    # A second tree of VoxCeleb has the same ids, so it takes the first one's place as the source of the background.
    outside, others = request.background_dir, tree
    if outside and not (outside / "utt2spk").exists() and any(map(_is_utterance, itertools.islice(walk(outside), 100))):
        others = replace(tree, files=defaultdict(dict))  # it shares the lists
        others.add(outside, request.notes)
        tree.files, outside = others.files | tree.files, None  # the trials may name people who are only there
    tree.read_meta()

    trials = request.trials or _official_trials(root, tree)
    names = {*trials.models, *trials.tests}
    tested = {person for person in map(person_in, names) if person in tree.files}
    owners = {name: person for person in tested for name in tree.files[person]}
    used = sorted(set(match_names(names, owners).values()) | {name for name in owners if owners[name] in names})
    data = data_dir(each for name in used for each in tree.recordings(owners[name], [name]))
    request.notes += counted(
        "Recordings of tested people that are in no trial, passed over", sorted(owners.keys() - used)
    )

    if outside:
        background = _without(request.background() or DataDir(), tested, request.notes)
    else:
        background = _background(others, sorted(others.files.keys() - tested), options, request.notes)
    if not background.utt2spk:
        raise BagvoxError(
            f"{root} has nobody for the background, who must be in no trial and in no test part; put the dev part of "
            "VoxCeleb 1 or 2 there, or give --background-dir"
        )
    request.notes += counted(f"People whose sex is not in {' or '.join(META)}", sorted(tested - tree.sexes.keys()))
    description = (
        f"The files in '{root.name}', read in VoxCeleb's layout, with the trials of '{Path(trials.origin).name}'"
    )
    return replace(labelled_by_people(corpus_for_trials(request, description, data, trials, background)), cost=COST)


def _is_utterance(path: Path) -> bool:
    return bool(PERSON.fullmatch(path.parent.parent.name))


def _official_trials(root: Path, tree: Tree) -> Trials:
    if not (found := [tree.lists[name] for name in LISTS if name in tree.lists]):
        raise BagvoxError(f"{root} has no {LISTS[0]}; put VoxCeleb's list of trials there, or give one with --trials")
    return read_trials(found[0])


def _background(tree: Tree, people: list[str], options: VoxcelebOptions, notes: list[str]) -> DataDir:
    """Some utterances of some people, spread over their videos.

    A person of one test part may be in the other VoxCeleb under another id, so neither test part is used.
    """
    notes += counted(
        "People of a test part who are in no trial, passed over", [p for p in people if p in tree.held_out]
    )
    people = [person for person in people if person not in tree.held_out]
    chosen = {
        p: spread(sorted(tree.files[p]), options.background_utterances)
        for p in spread(people, options.background_speakers)
    }
    notes.append(
        f"The background is {sum(map(len, chosen.values()))} of the {sum(len(tree.files[p]) for p in people)} "
        f"utterances, from {len(chosen)} of the {len(people)} people who are in no trial; conf/corpora.conf sets that."
    )
    return data_dir(each for person, names in chosen.items() for each in tree.recordings(person, names))


def _without(background: DataDir, tested: set[str], notes: list[str]) -> DataDir:
    """VoxCeleb's ids mean the same people wherever they are."""
    people = {name: person_in(spk.removeprefix(BACKGROUND_PREFIX)) for name, spk in background.utt2spk.items()}
    notes += counted("Tested people who were taken out of the background", sorted(tested.intersection(people.values())))
    return background.subset(name for name, person in people.items() if person not in tested)
