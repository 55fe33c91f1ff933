"""The experiments with few training sentences, on a finished run's features."""

from pathlib import Path

from bagvox.errors import BagvoxError
from bagvox.files import read_json
from bagvox.papers import sentences
from bagvox.papers.identifier import Identifier
from bagvox.recipe import additions
from bagvox.recipe.context import Context
from bagvox.recipe.finished_run import Run
from bagvox.recipe.storage.feature_dir import FeatureDir
from bagvox.recipe.work import Work
from bagvox.report.sections import Section
from bagvox.steps.evaluate import RESULTS
from bagvox.systems.vq import VqSystem


def run(context: Context, data: Path, exp: Path) -> None:
    """Remake the VQ paper's Tables 2, 3, 5 and 6, and add them to the report of the run in `exp`."""
    results = read_json(exp / RESULTS)
    if "vq" not in results["identification"]:
        raise BagvoxError("this experiment needs a run with labelled trials that identified its tests with vq")
    options = context.settings.section("sentences", "experiment", sentences.SentenceOptions)
    work = Work(additions.directory(exp, "sentences"), "run_sentences", [results["id"], options], [additions.SECTION])
    if context.start(work, "Tables 2, 3, 5 and 6"):
        section = _experiment(context, data, exp, options, results["seed"])
        additions.publish(work, section, results["id"])
    additions.show(work)


def _experiment(context: Context, data: Path, exp: Path, options: sentences.SentenceOptions, seed: int) -> Section:
    """Open the features of the run's `vq` system, and make the tables from them."""
    settings = context.settings
    system = settings.section("vq", "system", VqSystem, name="vq", kind="vq")
    evaluation = settings.evaluation()
    finished = Run(data, exp, [system])

    enroll = FeatureDir(data / system.frontend / "enroll")
    test = FeatureDir(data / system.frontend / "test")
    frontend = enroll.frontend(settings.processing(system.frontend))
    tests = {name: [test.utterances[name].read(frontend.columns)] for name in finished.trials.tests}
    identifier = Identifier(finished.trials, finished.people, tests, frontend, evaluation, seed)

    section = Section("VQ paper: few training sentences")
    sentences.add_tables_2_5_and_6(section, finished, enroll, frontend, options.codewords, evaluation, seed)
    sentences.add_table_3(section, finished, enroll, frontend, identifier, system.codewords)
    return section
