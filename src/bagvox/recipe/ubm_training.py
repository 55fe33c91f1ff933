"""Making universal background models (UBMs): which need training, how they share the jobs, and what is published.

A UBM is a mixture for each sex, or one for all speakers. `ubm_plan` decides on the mixtures, `ubm_em` trains them, and
they are joined here.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from bagvox.descriptions import DESCRIPTION, write_description
from bagvox.files import digest
from bagvox.fingerprints import fingerprint
from bagvox.kaldi.dubm import read_dubm, write_dubm
from bagvox.maths import em
from bagvox.program import say, shown
from bagvox.recipe.context import Context
from bagvox.recipe.jobs.tasks import Task
from bagvox.recipe.storage.feature_dir import FeatureDir
from bagvox.recipe.storage.ubm import MODEL, describe_ubm
from bagvox.recipe.ubm_em import EmTrainer
from bagvox.recipe.ubm_plan import UbmPlan, plan_ubm
from bagvox.recipe.work import Work
from bagvox.settings.training import UbmOptions

STEP = "train_ubm"
OUTPUTS = (DESCRIPTION, MODEL)
MIN_SHARED_WORK = 10**9  # frames times components: a few seconds for each pass


class UbmRequest(NamedTuple):
    """One UBM to make."""

    name: str  # in the settings
    background: Path  # the directory of features to train on
    out: Path


class MixtureTask(NamedTuple):
    """A task that trains a whole mixture, and a measure of how long it takes."""

    task: Task
    effort: float


@dataclass(frozen=True)
class Training:
    """One UBM whose work has begun."""

    work: Work
    plan: UbmPlan
    trainer: EmTrainer
    model_key: str  # UBMs with the same key come out the same

    def is_worth_spreading(self, job_count: int) -> bool:
        """Say whether each pass should be a round of jobs.

        Rounds cost time, so each mixture stays in one job if there are no more jobs to use, or little to do.
        """
        parts = self.plan.parts
        work_per_pass = sum(part.frames * part.size for part in parts)
        return job_count > len(parts) and work_per_pass >= MIN_SHARED_WORK

    def mixture_tasks(self) -> list[MixtureTask]:
        """Return a task for each mixture, for a training that is not spread over the jobs."""
        tasks = []
        for part in self.plan.parts:
            effort = part.frames * part.size * self.trainer.options.passes(part.frames, part.size)
            tasks.append(MixtureTask(self.trainer.as_one_task(part), effort))
        return tasks

    def publish(self) -> None:
        """Join the trained mixtures, and publish the UBM with its description."""
        staging = self.work.staging
        mixtures = [self.trainer.trained_mixture(part) for part in self.plan.parts]
        write_dubm(staging / MODEL, em.join(mixtures))
        summary = {}
        for part in self.plan.parts:
            history = self.trainer.log_likelihoods(part)
            summary[part.name] = {"components": part.size, "frames": part.frames, "log_likelihood": history}
        frontend = self.trainer.frontend.to_dict()
        write_description(staging, "ubm", frontend=frontend, parts=summary, notes=self.plan.notes)
        self.work.publish()


def train_ubms(context: Context, requests: Iterable[UbmRequest], seed: int) -> None:
    """Make each UBM that is not up to date. Large ones are trained in turn, and small ones share a round of jobs."""
    trainings: list[Training] = []
    trainers: dict[str, EmTrainer] = {}  # by model key
    mixture_tasks: list[MixtureTask] = []
    for request in requests:
        options = context.settings.ubm(request.name)
        features = FeatureDir(request.background)
        if options.pretrained:
            _copy_pretrained(context, options.pretrained, options.apply_cmn, features, request.out)
            continue
        training = _begin_training(context, request, features, options, seed)
        if training is None:
            continue
        if training.model_key in trainers:
            say("    That is the same as a UBM above, so it is trained once.")
            trainings.append(replace(training, trainer=trainers[training.model_key]))
            continue
        trainers[training.model_key] = training.trainer
        trainings.append(training)
        if training.is_worth_spreading(context.jobs.count):
            training.trainer.train(training.plan.parts, partial(context.jobs.run, training.work))
        else:
            mixture_tasks += training.mixture_tasks()

    if trainings:
        longest_first = sorted(mixture_tasks, key=lambda mixture: -mixture.effort)
        context.jobs.run(trainings[0].work, STEP, [mixture.task for mixture in longest_first])
    for training in reversed(trainings):  # publishing removes a UBM's checkpoints, which a later one may share
        training.publish()


def _begin_training(
    context: Context, request: UbmRequest, features: FeatureDir, options: UbmOptions, seed: int
) -> Training | None:
    """Begin a UBM's work, plan it, and tell the user the plan. Return None if the UBM is up to date."""
    frontend = features.frontend(context.settings.processing(options.frontend))
    inputs = [features.state, features.data.spk2gender, frontend, options, request.name, seed]
    work = Work(request.out, STEP, inputs, OUTPUTS)
    if not context.start(work, f"{options.num_iters} EM iterations"):
        return None

    plan = plan_ubm(features, options, work.scratch)
    for part in plan.parts:
        say(f"    {part.name}: {part.size} components on {part.frames} frames")
    for note in plan.notes:
        say(f"    {note}")

    # UBMs that differ only in a size which the background cannot support come out the same. So the key holds the
    # planned sizes, and not the options that led to them.
    seed_name = options.seed_name or request.name
    sizeless_options = replace(options, num_gauss=1, min_frames_per_gauss=1, seed_name=seed_name)
    sizes = [(part.name, part.size) for part in plan.parts]
    model_key = fingerprint(features.state, frontend, sizeless_options, sizes)
    return Training(work, plan, EmTrainer(work.scratch, frontend, options, seed_name, seed), model_key)


def _copy_pretrained(context: Context, source: Path, apply_cmn: bool, features: FeatureDir, out: Path) -> None:
    """Publish the UBM in `source` in place of training one, provided that it fits the features."""
    description = describe_ubm(source, features, apply_cmn)
    features.require(description.frontend, source)
    work = Work(out, STEP, [description, digest(source / MODEL)], OUTPUTS)
    if context.start(work, f"taking the UBM in {shown(source)}"):
        write_dubm(work.staging / MODEL, read_dubm(source / MODEL))
        write_description(work.staging, "ubm", frontend=description.frontend.to_dict(), notes=description.notes)
        work.publish()
