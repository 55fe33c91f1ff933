"""NIST speaker recognition evaluations: one-speaker detection in 1999 and 2000, the core condition in 2008 and 2010.

None of this has been tried on real discs; docs/corpora.md says which layouts are confirmed.
"""

import sre_1999
import sre_2008
from sre_discs import Discs, SreOptions

from bagvox.corpus import Corpus, Request, data_dir
from bagvox.errors import BagvoxError
from bagvox.evaluation.cost import Cost
from bagvox.trials.trial_list import make_trials

COST_2010 = Cost(c_miss=1, c_fa=1, p_target=0.001)  # of its core conditions


def prepare(request: Request) -> Corpus:
    options, root, key = request.options(SreOptions), request.directory, request.key
    if not (background := request.background()):
        raise BagvoxError(
            "an SRE has no background speech of its own, and training on its enrolments or tests would flatter the "
            "results; give other speakers with --background-dir DIR (a folder of audio, or a Kaldi data directory)"
        )
    discs = Discs(root, request.problems, request.notes, skip=request.background_dir)
    reader = sre_2008 if discs.named(options.train or sre_2008.TRAIN_LISTS) else sre_1999
    lists = reader.read(discs, options, key)
    # A trial whose audio was not found has been reported already.
    models, tests = {each.speaker for each in lists.enroll}, {each.name for each in lists.test}
    trials = make_trials(
        (*pair, label) for pair, label in lists.trials.items() if pair[0] in models and pair[1] in tests
    )
    enroll, test = data_dir(lists.enroll), data_dir(lists.test, anonymous=True)
    if not key or not all(each.person for each in lists.test):
        test.utt2person.clear()
    if not all(each.person for each in lists.enroll):
        enroll.spk2person.clear()
    notes = list(lists.notes)
    if not key:
        notes.append("To evaluate the scores, give the answer key with --key FILE.")
    description = f"The files in '{root.name}', read in the layout of NIST SRE {lists.years}"
    cost = COST_2010 if lists.years == "2010" else Cost()
    return Corpus(description, background, enroll, test, trials, notes, cost=cost)
