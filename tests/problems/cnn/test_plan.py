"""Short trainings, finalists and the final training. All but the last two tests use made-up scores."""

import json
import math
import types
import zipfile
import zlib

import numpy as np
import pytest

from moo_nas import get_problem, optimize, start
from moo_nas.core.errors import UserError
from moo_nas.evaluation.training import timetable, trainings, workers
from moo_nas.evaluation.training.record import TrainingRecord
from moo_nas.execution.executor import InProcess
from moo_nas.study import run_study


class Here(InProcess):
    size = 1

    def call(self, trainer, job, limit):
        return trainer(job)


class MadeUp(Here):
    """Scores follow from the network and the epochs. Held-out ones are the epochs in thousandths."""

    def __init__(self):
        self.jobs = []

    def call(self, trainer, job, limit):
        self.jobs.append((trainer, job.network))
        score = np.random.default_rng([zlib.crc32(job.network.text.encode()), job.epochs]).random()
        rows = np.full((job.epochs, 13), score)
        held_out = np.full(13, job.epochs / 1000 % 1)
        tested = {"held_out": held_out, "predicted": trainer.parts.labels[trainer.parts.test] // 2}
        return TrainingRecord(rows, rows[:, :3], rows, np.ones(job.epochs), **tested), b"weights"

    def trained(self, epochs):
        return [(trainer, network) for trainer, network in self.jobs if trainer.recipe.epochs == epochs]


def made_up(**settings):
    problem, workers = get_problem("digits", transforms="none", **settings), MadeUp()
    problem.connect(workers=workers)
    return problem, workers


def test_the_leaders_train_longer_and_the_front_trains_last():
    problem, workers = made_up(train_images=100, family=False)
    result = optimize(problem, "pesa2")
    short, longer, final = (workers.trained(epochs) for epochs in (3, 9, 120))
    networks = [network for _, network in short]
    scores = [training.scores[-1, 0] for training in problem.trainings.train(networks, 3)]
    leaders = [networks[at] for at in np.argsort(scores)[-4:]]
    assert {network.text for _, network in longer} == {network.text for network in leaders}
    assert result.F[0, 0] == max(training.scores[-1, 0] for training in problem.train_finalists(leaders))
    assert result.test_F.tolist() == [[0.12, 0.12]]
    assert result.report["training"]["epochs"] == 3 * len(short) + 4 * 9 + 120
    assert result.report["held_out"][0]["accuracy"]["images"] == len(problem.parts.test)
    assert result.failures == 0

    def images(parts, rows):
        return {image.tobytes() for image in parts.images[rows]}

    ((trainer, _),), parts = final, problem.parts
    assert all(len(each.parts.test) == 0 for each, _ in short + longer)
    assert len(trainer.parts.train) == 500 + len(parts.validation)
    assert images(trainer.parts, trainer.parts.train) > images(parts, [*parts.train, *parts.validation])
    assert images(trainer.parts, trainer.parts.test) == images(parts, parts.test)
    assert not images(trainer.parts, trainer.parts.train) & images(parts, parts.test)


def test_a_resumed_run_has_the_same_finalists(tmp_path):
    options = {"algorithm": "pesa2", "representation": "tree"}
    whole = optimize(made_up(objectives="recall,params")[0], evaluations=32, **options)
    for evaluations in (13, 32):
        problem = made_up(objectives="recall,params")[0]
        resumed = optimize(problem, evaluations=evaluations, checkpoint=tmp_path / "run", **options)
    assert (resumed.texts, resumed.F.tolist()) == (whole.texts, whole.F.tolist())


def test_seconds_scale_the_plan():
    problem = made_up()[0]
    minute, hours = (start(problem, "nsga2", seconds=seconds) for seconds in (75, 4800))
    assert [run.problem.settings.max_flops for run in (minute, hours)] == [2_000_000, 8_000_000]
    assert [run.problem.settings.train_images for run in (minute, hours)] == [4000, 8000]
    assert hours.configuration.options.seconds == 1200
    network = problem.candidate("stage(32) stage(64)").network
    efforts = [get_problem("digits", transforms="none", effort=effort) for effort in (1 / 8, 8)]
    assert [each.final_trainer(network).recipe.epochs for each in efforts] == [80, 240]
    for unscaled in (get_problem("digits", edition=1), get_problem("digits", preset="paper")):
        run = start(unscaled, "nsga2", seconds=4800)
        assert (run.problem.describe(), run.configuration.options.seconds) == (unscaled.describe(), 4800)


class Slow(MadeUp):
    """An epoch takes `pace` seconds of a made-up clock, and a job keeps to its seconds as a real trainer does."""

    def __init__(self, pace):
        super().__init__()
        self.pace, self.now = pace, 0.0

    def call(self, trainer, job, limit):
        self.now += min(self.pace * job.epochs, job.seconds)
        return super().call(trainer, job, limit)


@pytest.mark.parametrize("objectives", ["accuracy", "accuracy,params"])
@pytest.mark.parametrize(("seconds", "pace"), [(20, 5), (120, 1), (120, 10), (600, 1)])
def test_seconds_bound_the_whole_plan(monkeypatch, objectives, seconds, pace):
    problem, slow = get_problem("digits", transforms="none", objectives=objectives), Slow(pace)
    problem.connect(workers=slow)
    clock = types.SimpleNamespace(monotonic=lambda: slow.now, perf_counter=lambda: slow.now)
    monkeypatch.setattr(timetable, "compiling", types.SimpleNamespace(seconds=0))
    monkeypatch.setattr("moo_nas.loop.run._now", clock.perf_counter)
    for module in (timetable, trainings):
        monkeypatch.setattr(module, "time", clock)
    result = optimize(problem, "pesa2", seconds=seconds)
    assert 0.9 * seconds < slow.now <= seconds
    assert np.isfinite(result.test_F).all()
    trained = len(slow.jobs)
    assert np.array_equal(problem.within(seconds).test(result.solutions), result.test_F)  # As an export finds them.
    assert len(slow.jobs) == trained


def test_the_default_engine_is_guided_and_keeps_four_workers_busy():
    run = start(made_up()[0])
    assert (run.algorithm.label, len(run.ask()), run.configuration.brood, run.budget) == ("nsga2+guided", 8, 4, 32)


def test_a_lone_final_training_gets_every_core():
    problem, jobs = get_problem("digits", transforms="none"), []

    class Four(MadeUp):
        size = 4

        def call(self, trainer, job, limit):
            jobs.append((trainer.recipe.sharded, job.cores, job.seconds))
            return super().call(trainer, job, limit)

    problem.connect(workers=Four())
    problem.test(["stage(8)"])
    assert jobs == [(True, 4, math.inf)]


def test_a_run_leaves_its_cluster(monkeypatch):
    clients = []

    class Client(MadeUp):
        def __init__(self, address, **options):
            super().__init__()
            self.is_open = True
            clients.append(self)

        def close(self):
            self.is_open = False

    monkeypatch.setattr(workers, "Cluster", Client)
    problem, local = made_up()
    optimize(problem, "pesa2", cluster="made-up", generations=0)
    assert [(client.is_open, bool(client.jobs)) for client in clients] == [(False, True)] * 2
    assert not local.jobs
    optimize(problem, "pesa2", generations=0, seed=2)
    assert local.jobs


def test_the_report_has_the_family_a_confusion_matrix_and_each_diagram(monkeypatch, tmp_path):
    monkeypatch.setattr(workers, "local_workers", lambda count: MadeUp())
    settings = {"cnn.transforms": "none", "cnn.objectives": "accuracy,params"}
    study = run_study(problem="digits", algo="pesa2", pop=4, generations=0, set=settings, out=tmp_path)
    run = study.results[0].only_run
    assert [each["values"][1] for each in run.report["family"]] == [9_658, 26_834, 73_930, 164_442]
    cells = np.array(run.report["confusions"][run.solutions[run.selected]]["cells"])
    assert cells[:, :2].tolist() == [[digit, digit // 2] for digit in range(10)]
    assert f"{cells[0, 2]} of 269 held-out images are labelled rightly" in (tmp_path / "report.html").read_text("utf-8")
    assert "hand-written family" in (tmp_path / "figures/family-digits.svg").read_text("utf-8")
    assert len(list(tmp_path.glob("figures/network-*.svg"))) == len(run.solutions) > 1


def test_recall_is_that_of_the_named_class():
    assert get_problem("digits", objectives="recall,balanced_accuracy", positive="3").measures == [6, 2]
    assert get_problem("digits", objectives="recall").measures == [3 + 8]  # There are fewest eights.
    with pytest.raises(UserError, match="Unknown class 'cat'"):
        get_problem("digits", objectives="recall", positive="cat")


def test_latency_is_measured_once_and_grows_with_the_network():
    problem = get_problem("digits", objectives="accuracy,latency")
    problem.connect(workers=Here())
    small, large, again = (problem.candidate(text).known()[1] for text in ("gap", "repeat(60, maxpool(1))", "gap"))
    assert 0 < small == again < large


def test_held_out_scores_are_those_of_the_exported_weights(tmp_path):
    import keras

    problem = get_problem("digits", epochs=1, train_images=100, finalists=1, final_epochs=8, transforms="mirror")
    problem.connect(workers=Here())
    result = optimize(
        problem, "nsga2", pop_size=2, generations=0, settings={"ge.grammar": "<n> ::= stage(16, residual, 0)"}
    )
    (model,) = problem.export(result.select().text, tmp_path / "model.keras")
    images = problem.parts.images[problem.parts.test]
    outputs, mirrored = np.split(
        keras.saving.load_model(model).predict(np.r_[images, images[:, :, ::-1]], verbose=0), 2
    )
    assert outputs == pytest.approx(mirrored, abs=1e-4)
    assert not get_problem("digits", objectives="accuracy,flops").settings.mirror_average
    accuracy = np.mean(outputs.argmax(axis=1) == problem.parts.labels[problem.parts.test])
    assert json.loads(zipfile.ZipFile(model).read("moo-nas.json"))["test_accuracy"] == accuracy
    assert result.select().test_values["accuracy"] == accuracy > 0.5
