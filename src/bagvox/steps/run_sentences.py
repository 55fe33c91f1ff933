"""The experiments with few training sentences, on a finished run's features."""

from pathlib import Path

from bagvox.errors import BagvoxError
from bagvox.files import read_json
from bagvox.papers import sentences
from bagvox.recipe import additions
from bagvox.recipe.context import Context
from bagvox.recipe.finished_run import Run
from bagvox.recipe.storage.featuredir import FeatureDir
from bagvox.recipe.work import Work
from bagvox.report.sections import Section
from bagvox.steps.evaluate import RESULTS
from bagvox.systems.vq import VqSystem


def run(context: Context, data: Path, exp: Path) -> None:
    results, settings = read_json(exp / RESULTS), context.settings
    if "vq" not in results["identification"]:
        raise BagvoxError("this experiment needs a run with labelled trials that identified its tests with vq")
    options = settings.section("sentences", "experiment", sentences.SentenceOptions)
    work = Work(additions.directory(exp, "sentences"), "run_sentences", [results["id"], options], [additions.SECTION])
    if context.start(work, "Tables 2, 3, 5 and 6"):
        system = settings.section("vq", "system", VqSystem, name="vq", kind="vq")
        seed, evaluation = results["seed"], settings.evaluation()
        finished = Run(data, exp, [system])
        enroll, test = (FeatureDir(data / system.frontend / part) for part in ("enroll", "test"))
        frontend = enroll.frontend(settings.processing(system.frontend))
        tests = {name: [test.utterances[name].read(frontend.columns)] for name in finished.trials.tests}
        identifier = sentences.Identifier(finished.trials, finished.people, tests, frontend, evaluation, seed)
        section = Section("VQ paper: few training sentences")
        sentences.small_database(section, finished, enroll, frontend, options.codewords, evaluation, seed)
        sentences.single_sentences(section, finished, enroll, frontend, identifier, system.codewords)
        additions.publish(work, section, results["id"])
    additions.show(work)
