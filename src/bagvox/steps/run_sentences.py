"""The experiments with few training sentences, on a finished run's features."""

from pathlib import Path

from bagvox.errors import BagvoxError
from bagvox.evaluation.run import Run
from bagvox.experiments import additions, sentences
from bagvox.files import read_json
from bagvox.io.enrolled import Enrolled
from bagvox.io.featuredir import FeatureDir
from bagvox.jobs.context import Context
from bagvox.jobs.work import Work
from bagvox.report.sections import Section
from bagvox.steps.evaluate import RESULTS


def run(context: Context, data: Path, exp: Path) -> None:
    results, settings = read_json(exp / RESULTS), context.settings
    if "vq" not in results["identification"]:
        raise BagvoxError("this experiment needs a run with labelled trials that identified its tests with vq")
    options = settings.section("sentences", "experiment", sentences.SentenceOptions)
    work = Work(additions.directory(exp, "sentences"), "run_sentences", [results["id"], options], [additions.SECTION])
    if context.start(work, "Tables 2, 3, 5 and 6"):
        (system,) = settings.systems(["vq"])
        finished, scorer = Run(data, exp, [system]), Enrolled.read(exp / system.folder, system).scorers()[0].load()
        enroll, test = (FeatureDir(data / system.parts()[0].frontend / part) for part in ("enroll", "test"))
        tests = {name: [test.utterances[name].read(scorer.frontend.columns)] for name in finished.trials.tests}
        identifier = sentences.Identifier(scorer, finished.trials, finished.people, tests, settings.evaluation())
        section = Section("VQ paper: few training sentences")
        sentences.small_database(section, finished, enroll, scorer, options.codewords, settings.evaluation())
        sentences.single_sentences(section, finished, enroll, scorer.frontend, identifier, scorer.system.codewords)
        additions.publish(work, section, results["id"])
    additions.show(work)
