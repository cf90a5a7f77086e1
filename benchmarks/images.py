"""The search for networks on real images. It writes the tables of docs/results/images.md.

    python benchmarks/images.py --data FOLDER --work FOLDER JOB ...

| Job                      | What                                                                  | Core-minutes |
| default:cifar10:tree:1   | `benchmark --algo pesa2` with the default preset: set, genome, seed   | 5 to 12      |
| hand:mnist               | The hand-written network on the images of a final training            | 2            |
| exports:cifar10:tree:1   | Every exported form of that run's choice                              | 1            |
| recipe                   | The hand-written network for ten epochs on CIFAR-10, with three seeds | 1            |
| params:1                 | `accuracy,params` on CIFAR-10 beside the family, all for 30 epochs    | 10           |
| random:1                 | The default engine against `random` at 16x16, in equal processor time | 2            |
| saving:eurosat:1         | The default plan against a search that trains each candidate in full  | 10, then 2   |
| forecast:cifar10         | The promotion rules' models, on the curves of the `default` jobs      | 0.5          |
| seconds:20               | How long `--seconds` takes on CIFAR-10. For an idle machine           | Its seconds  |
| cores                    | How busy the cores are in a final training. For an idle machine       | 1            |

Each finished job's figures are kept in docs/results/images.json, and only `recipe` and the last two are
ever done again.
The jobs share the store of trainings in `--work`, so one that is interrupted loses little.
"""

import argparse
import itertools
import json
import tempfile
import time
from pathlib import Path
from unittest import mock

import moocore
import numpy as np
import pandas as pd
import psutil
from exports import scored
from tables import RESULTS, write_table

from moo_nas import get_problem, optimize, start
from moo_nas.evaluation.training import workers
from moo_nas.evaluation.training.forecast import CurveForecast, EarlyFeatures, quality
from moo_nas.evaluation.training.rules import RULES
from moo_nas.execution.executor import Executor
from moo_nas.study import run_study

FILES = {
    "cifar10": "cifar10-lossless-5k.npz",
    "eurosat": "eurosat-rgb-subset.zip",
    "mnist": "mnist",
    "pneumoniamnist": "pneumoniamnist-balanced.npz",
}
HAND_WRITTEN = "stage(24) stage(48) stage(96)"
SMALL = {"size": 16, "shares": (0.5, 0.25, 0.25), "train_images": 2000, "test_images": 1000, "max_flops": 8_000_000}
TRANSFORMS = {"cifar10": "mirror,shift", "eurosat": "mirror,flip,transpose,shift"}
EQUAL_SECONDS, FULL_EPOCHS = 50, 30
TWO_STAGES = """
<network> ::= stage(<few>, <block>, 1, <reduction>) stage(<many>, <block>)
<few> ::= 8 | 16 | 32
<many> ::= 32 | 96
<block> ::= residual | separable
<reduction> ::= maxpool | stride
"""


class Timed:
    """A trainer that also says how much processor time its steps took."""

    def __init__(self, trainer):
        self.trainer = trainer

    def __call__(self, job):
        from moo_nas.problems.cnn.trainer import CnnTrainer

        spent, epoch = [], CnnTrainer._epoch

        def timed(*arguments):
            started, loss = time.process_time(), epoch(*arguments)
            spent.append(time.process_time() - started)
            return loss

        with mock.patch.object(CnnTrainer, "_epoch", timed):
            return self.trainer(job), sum(spent)


class Profiled(Executor):
    """Local workers that add up the processor time of training steps, and of the whole run."""

    def __init__(self, count):
        self.pool, self.timed, self.steps = workers.local_workers(count), {}, []
        self.size, self.children = self.pool.size, 0.0

    def call(self, trainer, job, timeout=None):
        answer, seconds = self.pool.call(self.timed.setdefault(trainer, Timed(trainer)), job, timeout)
        self.steps.append(seconds)
        return answer

    def cancel(self):
        self.children += sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())
        self.pool.cancel()


class Jobs:
    def __init__(self, data, work, count, figures):
        self.data, self.work, self.count = data, work, count
        self.figures = figures
        self.pool = workers.local_workers(count)

    def problem(self, name, store="trainings.sqlite", **settings):
        files = {"data": self.data / FILES[name]} if name in FILES else {}
        problem = get_problem(name, store=self.work / store, **files, **settings)
        problem.connect(workers=self.pool)
        return problem

    def study(self, name, representation, out, seed=1, **flags):
        """One run as the command makes it, report included, with its processor and wall seconds."""
        run = start(self.problem("digits"), "pesa2", representation)
        while brood := run.ask():  # Compiles the kernels.
            run.tell(np.ones((len(brood), 2)))
        flags |= {"data": self.data / FILES[name]} if name in FILES else {}
        pool, wall, own = Profiled(self.count), time.perf_counter(), time.process_time()
        with mock.patch.object(workers, "local_workers", lambda count: pool):
            study = run_study(problem=name, algo="pesa2", repr=representation, seed=int(seed), out=out, **flags)
        processor, wall = pool.children + time.process_time() - own, time.perf_counter() - wall
        return study.results[0].only_run, {"processor": processor, "steps": sum(pool.steps), "wall": wall}

    def default(self, name, representation, seed):
        settings, out = {"cnn.store": self.work / f"{name}.sqlite"}, self.work / f"{name}-{representation}-{seed}"
        is_alone = not settings["cnn.store"].exists()
        run, times = self.study(name, representation, out, seed, set=settings)
        return {
            "network": run.solutions[run.selected],
            "held_out": run.report["held_out"][run.selected]["accuracy"],
            "validation": run.values[run.selected, 0],
            "training": run.report["training"]["seconds"],
            **(times if is_alone else {}),
        }

    def hand(self, name):
        problem = self.problem(name, f"{name}.sqlite", final_epochs=10)
        return {"accuracy": problem.test([HAND_WRITTEN])[0, 0]}

    def exports(self, name, *run):
        network = self.figures[":".join(["default", name, *run])]["network"]
        return {"Images": name, **scored(self.problem(name, f"{name}.sqlite"), [network])[0]}

    def recipe(self):
        settings = {"epochs": 10, "final_epochs": 0, "transforms": "mirror,shift", "mirror_average": False}
        with tempfile.TemporaryDirectory() as folder:
            problems = [self.problem("cifar10", Path(folder) / "store", training_seed=n, **settings) for n in range(3)]
            trainings = [each.train_finally([each.candidate(HAND_WRITTEN).network])[0] for each in problems]
        return [[each.held_out[0], each.setup + each.seconds.sum()] for each in trainings]

    def params(self, seed):
        problem = self.problem("cifar10", "cifar10.sqlite", objectives="accuracy,params", final_epochs=FULL_EPOCHS)
        result = optimize(problem, "auto", "ge", seed=int(seed))
        front = [[*row, text] for row, text in zip(result.test_F.tolist(), result.texts, strict=True)]
        return {"front": front, "family": problem.test(problem.family).tolist()}

    def random(self, seed):
        """Each engine's candidates in order, as processor seconds so far, parameters and both accuracies."""
        settings = {"objectives": "accuracy,params", "transforms": TRANSFORMS["cifar10"], "finalists": 0}
        problem, logs = self.problem("cifar10", final_epochs=0, **SMALL, **settings), {}
        for engine in ("auto", "random"):
            options = {"seed": int(seed), "evaluations": 200}
            optimize(problem, engine, "ge", **options, callback=lambda now: spent(now) > EQUAL_SECONDS)
            started = time.process_time()  # Again, from the store and with every kernel loaded: the engine's own time.
            result = optimize(problem, engine, "ge", **options, callback=lambda now: spent(now) > EQUAL_SECONDS)
            own = (time.process_time() - started) / result.evaluations
            networks = {each.text: each for each in (problem.candidate(text).network for text in result.log.solution)}
            trained = zip(networks.values(), problem.trainings.train([*networks.values()], problem.epochs), strict=True)
            rows = np.array(
                [(own + t.setup + t.seconds.sum(), n.params, t.scores[-1, 0], t.held_out[0]) for n, t in trained]
            )
            logs[engine] = np.column_stack([rows[:, 0].cumsum(), rows[:, 1:]]).round(3).tolist()
        return logs

    def small(self, name, **settings):
        return self.problem(
            name, transforms=TRANSFORMS[name], final_epochs=FULL_EPOCHS, family=False, **SMALL, **settings
        )

    def forecast(self, name):
        """Kendall's tau with the last epoch's accuracy, for models that know 12 other networks: 20 draws."""
        problem, taus = self.problem(name, f"{name}.sqlite"), {}
        texts = {text for log in self.work.glob(f"{name}-*/runs/*/*.log.csv") for text in pd.read_csv(log).solution}
        networks = [problem.candidate(text).network for text in sorted(texts)]
        curves = list(zip(networks, problem.trainings.train(networks, problem.epochs), strict=True))
        finals = np.array([training.scores[-1, :1] for _, training in curves])
        models = {
            "early score": (lambda network, training: np.zeros(1), None),
            "curve": (lambda network, training: np.zeros(1), CurveForecast),
            **{f"`{rule}`": (RULES[rule].traits, RULES[rule].fit) for rule in ("thesis", "staged", "joint")},
        }
        for (model, (traits, fit)), epochs, draw in itertools.product(models.items(), (1, 2), range(20)):
            early = [EarlyFeatures.of(t.until(epochs), [0], traits(n, t.until(epochs))) for n, t in curves]
            known, rest = np.split(np.random.default_rng(draw).permutation(len(curves)), [12])
            seen, unseen = (EarlyFeatures.stacked([early[row] for row in rows]) for rows in (known, rest))
            predicted = fit(seen, finals[known]).predict(unseen)[0] if fit else unseen.level
            tau = quality(predicted[:, 0], finals[rest, 0])["tau"] or 0
            taus.setdefault(str(epochs), {}).setdefault(model, []).append(tau)
        means = {epochs: {model: np.mean(each) for model, each in row.items()} for epochs, row in taus.items()}
        return {"networks": len(curves), "taus": means}

    def saving(self, name, seed):
        modes = {"default": ("auto", {}), "plain": ("nsga2", {"epochs": FULL_EPOCHS, "finalists": 0})}
        figures = {}
        for mode, (engine, settings) in modes.items():
            problem, grammar = self.small(name, **settings), {"ge.grammar": TWO_STAGES}
            optimize(problem, engine, "ge", seed=int(seed), settings=grammar)
            started = time.process_time()
            result = optimize(problem, engine, "ge", seed=int(seed), settings=grammar)
            seconds = spent(result) + time.process_time() - started
            figures[mode] = {"accuracy": result.select().test_values["accuracy"], "seconds": seconds}
        return figures

    def seconds(self, given):
        with tempfile.TemporaryDirectory() as out:
            run, times = self.study("cifar10", "ge", out, seconds=float(given))
        return {
            "run": run.seconds,
            "candidates": run.evaluations,
            "accuracy": run.test_values[run.selected, 0],
            **times,
        }

    def cores(self):
        with tempfile.TemporaryDirectory() as folder:
            problem = self.problem("cifar10", Path(folder) / "store", transforms="mirror,shift", final_epochs=6)
            problem.test(["gap"])  # Starts a worker.
            started = time.perf_counter()
            (training,) = problem.train_finally([problem.candidate(problem.space.designs[0]).network])
            wall = time.perf_counter() - started
        return {"workers": self.pool.size, "wall": wall, "processor": training.setup + training.seconds.sum()}


def spent(result):
    return result.report["training"]["seconds"]


def of_kind(figures, kind):
    return {tuple(job.split(":")[1:]): each for job, each in sorted(figures.items()) if job.split(":")[0] == kind}


def mean_and_error(values, digits=3):
    values = pd.Series(values)
    return f"{values.mean():.{digits}f}" + (f" ± {values.sem():.{digits}f}" if len(values) > 1 else "")


def default_rows(figures):
    for (name, representation, seed), run in of_kind(figures, "default").items():
        counts, hand = run["held_out"], figures.get(f"hand:{name}")
        yield {
            "Images": name,
            "Genome": representation,
            "Seed": seed,
            "Held-out accuracy": f"{counts['right'] / counts['images']:.4f}",
            "95% interval": f"{counts['low']:.3f} to {counts['high']:.3f}",
            "Hand-written": f"{hand['accuracy']:.4f}" if hand else "",
            "Training, core-minutes": f"{run['training'] / 60:.1f}",
            "Network": f"`{run['network']}`",
        }


def profile_rows(figures):
    for (name, representation, _), run in of_kind(figures, "default").items():
        if "steps" in run:
            minutes, share = f"{run['processor'] / 60:.1f}", f"{run['steps'] / run['processor']:.0%}"
            yield {"Images": name, "Genome": representation, "Core-minutes": minutes, "In training steps": share}


def exports_rows(figures):
    return of_kind(figures, "exports").values()


def recipe_rows(figures):
    for seed, (accuracy, seconds) in enumerate(figures.get("recipe", [])):
        yield {"Seed": seed, "Held-out accuracy": f"{accuracy:.3f}", "Processor seconds": f"{seconds:.0f}"}


def params_rows(figures):
    for (seed,), run in of_kind(figures, "params").items():
        for accuracy, size in run["family"]:
            half = max((point for point in run["front"] if point[1] <= size / 2), default=None)
            least = min((point[1] for point in run["front"] if point[0] >= accuracy), default=None)
            yield {
                "Seed": seed,
                "Family's parameters": f"{size:,.0f}",
                "Its accuracy": f"{accuracy:.3f}",
                "The front's best with half as many": f"{half[0]:.3f} with {half[1]:,.0f}" if half else "none",
                "Share of the parameters that matches it": f"{least / size:.2f}" if least else "none does",
            }


def volume(log, column):
    """Of the validation front, in accuracy and the logarithm of the parameters from 1,000 to a million."""
    points = np.column_stack([-log[:, 2], np.log10(log[:, 1] / 1e3) / 3])
    front = moocore.is_nondominated(points)
    return moocore.hypervolume(np.column_stack([-log[front, column], points[front, 1]]), ref=[0, 1])


def random_rows(figures):
    runs = [{name: np.array(log) for name, log in run.items()} for run in of_kind(figures, "random").values()]
    logs = {name: [run[name][run[name][:, 0] <= EQUAL_SECONDS] for run in runs] for name in ("auto", "random")}
    measures = {
        "Hypervolume, validation": lambda log: volume(log, 2),
        "Hypervolume, held out": lambda log: volume(log, 3),
        "Held-out accuracy of the most accurate": lambda log: log[log[:, 2].argmax(), 3],
        "Networks trained": len,
    }
    for title, measure in measures.items() if runs else ():
        ours, theirs = (np.array([measure(log) for log in logs[name]]) for name in ("auto", "random"))
        first = [measure(log[:8]) for log in logs["auto"]]
        columns = {"First population": first, "`auto`": ours, "`random`": theirs, "Difference": ours - theirs}
        shown = {name: mean_and_error(each, 1 if measure is len else 4) for name, each in columns.items()}
        yield {"Measure": title, **shown, "Seeds ahead": f"{np.sum(ours > theirs)} of {len(runs)}"}


def saving_rows(figures):
    for name in TRANSFORMS:
        if runs := [run for (images, _), run in of_kind(figures, "saving").items() if images == name]:
            ours, plain = (pd.DataFrame([run[mode] for run in runs]) for mode in ("default", "plain"))
            yield {
                "Images": name,
                "Seeds": len(runs),
                "Default": mean_and_error(ours.accuracy),
                "Plain": mean_and_error(plain.accuracy),
                "Difference": mean_and_error(ours.accuracy - plain.accuracy),
                "Processor seconds": f"{ours.seconds.mean():.0f} against {plain.seconds.mean():.0f}",
                "Share": f"{ours.seconds.sum() / plain.seconds.sum():.2f}",
            }


def forecast_rows(figures):
    for (name,), run in of_kind(figures, "forecast").items():
        for epochs, taus in run["taus"].items():
            shown = {model: f"{tau:.2f}" for model, tau in taus.items()}
            yield {"Images": name, "Networks": run["networks"], "After epoch": epochs, **shown}


def seconds_rows(figures):
    for (given,), run in sorted(of_kind(figures, "seconds").items(), key=lambda item: float(item[0][0])):
        yield {
            "`--seconds`": given,
            "The run took": f"{run['run']:.0f}",
            "With loading and the report": f"{run['wall']:.0f}",
            "Cores that it got": f"{run['processor'] / run['wall']:.2f}",
            "Candidates": run["candidates"],
            "Held-out accuracy": f"{run['accuracy']:.3f}",
        }


def cores_rows(figures):
    for run in of_kind(figures, "cores").values():
        yield {"Workers": run["workers"], "Cores busy in a final training": f"{run['processor'] / run['wall']:.2f}"}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("jobs", nargs="*")
    parser.add_argument("--data", type=Path, help=f"holds {', '.join(FILES.values())}")
    parser.add_argument("--work", type=Path, default=Path("image-benchmarks"))
    parser.add_argument("--figures", type=Path, default=RESULTS / "images.json")
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()

    def kept():
        return json.loads(arguments.figures.read_text()) if arguments.figures.exists() else {}

    for job in arguments.jobs:
        kind, *parts = job.split(":")
        if job not in kept() or kind in ("recipe", "seconds", "cores"):
            jobs = Jobs(arguments.data, arguments.work, arguments.workers, kept())
            with jobs.pool:
                done = {job: getattr(jobs, kind)(*parts)}
            print(done, flush=True)
            lines = (f"{json.dumps(name)}: {json.dumps(each)}" for name, each in sorted((kept() | done).items()))
            arguments.figures.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    for name, rows in globals().items():
        if name.endswith("_rows") and (table := list(rows(kept()))):
            write_table("images", name.removesuffix("_rows"), table)


if __name__ == "__main__":
    main()
