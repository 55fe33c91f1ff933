"""NIST speaker recognition evaluations: one-speaker detection in 1999 and 2000, the core condition in 2008 and 2010.

None of this has been tried on real discs; docs/corpora.md says which layouts are confirmed.
"""

from collections.abc import Iterator

import sre_1999
import sre_2008
from sre_discs import Discs, Lists, SreOptions

from bagvox.corpus import Corpus, Request, data_dir
from bagvox.errors import BagvoxError
from bagvox.evaluation.cost import Cost
from bagvox.trials.trial_list import make_trials

COST_2010 = Cost(c_miss=1, c_fa=1, p_target=0.001)  # of its core conditions


def prepare(request: Request) -> Corpus:
    options = request.options(SreOptions)
    root = request.directory
    key = request.key
    background = request.background()
    if not background:
        raise BagvoxError(
            "an SRE has no background speech of its own, and training on its enrolments or tests would flatter the "
            "results; give other speakers with --background-dir DIR (a folder of audio, or a Kaldi data directory)"
        )
    discs = Discs(root, request.problems, request.notes, skip=request.background_dir)
    if discs.files_named(options.train or sre_2008.TRAIN_LISTS):
        lists = sre_2008.read(discs, options, key)
    else:
        lists = sre_1999.read(discs, options, key)

    trials = make_trials(_trials_with_audio(lists))
    enroll = data_dir(lists.enroll)
    test = data_dir(lists.test, anonymous=True)
    if not key or not all(recording.person for recording in lists.test):
        test.utt2person.clear()
    if not all(recording.person for recording in lists.enroll):
        enroll.spk2person.clear()
    notes = list(lists.notes)
    if not key:
        notes.append("To evaluate the scores, give the answer key with --key FILE.")
    description = f"The files in '{root.name}', read in the layout of NIST SRE {lists.years}"
    cost = COST_2010 if lists.years == "2010" else Cost()
    return Corpus(description, background, enroll, test, trials, notes, cost=cost)


def _trials_with_audio(lists: Lists) -> Iterator[tuple[str, str, bool | None]]:
    """Yield the trials whose audio was found. The missing files of the others have been reported already."""
    models = {recording.speaker for recording in lists.enroll}
    tests = {recording.name for recording in lists.test}
    for (model, test), is_target in lists.trials.items():
        if model in models and test in tests:
            yield model, test, is_target
