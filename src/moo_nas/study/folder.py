"""A study on disk. `study.json` describes it, and each finished run is a file that is never written again."""

import collections
import contextlib
import dataclasses
import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import filelock

from moo_nas.analysis.records import ProblemRecord, RunRecord
from moo_nas.core.errors import UserError, notices
from moo_nas.data.fingerprint import digest
from moo_nas.loop.code import check_unchanged, inherit_state
from moo_nas.loop.migrations import FORMER_DEFAULTS
from moo_nas.output.files import replacing
from moo_nas.study.conflicts import agreed, check_same
from moo_nas.study.manifest import WHOLE_FILE, Manifest, present_versions, reading
from moo_nas.study.methods import Code, Limits, MethodRecord
from moo_nas.study.problems import located, script_digest

RECORD_VERSION = 1
RECORD, CHECKPOINT, LOG = ".json", ".npz", ".log.csv"
"""The endings of a run's files."""
LOCK = ".running.lock"

_MANIFEST = "study.json"
_COPY = "study.json.copy"
"""Beside each method's runs: that method's part of the manifest."""
_OURS = ("runs", "runs.csv", "fronts.csv", "history.csv", "reference-points.json", "report.html", "figures", "tables")
_AFTER_AN_EDIT = "Give another --out folder. If the change alters no result, add --accept-edits (accept_edits=True)."


class Folder:
    """What `path` holds; nothing, if it does not exist yet. Only `force` takes one with somebody else's files."""

    def __init__(self, path: Path, force: bool = False) -> None:
        self.path = path
        if (path / _MANIFEST).exists():
            manifest = Manifest.read(path / _MANIFEST)
        elif any(path.glob(f"runs/*/{_COPY}")) or any(path.glob("runs/*/seed[0-9]*-[0-9]*")):
            manifest = self._recovered()
        elif not force and (taken := [name for name in _OURS if (path / name).exists()]):
            raise UserError(
                f"{path} is not a study's folder, and its {taken[0]} would be lost. Choose another, or add --force."
            )
        else:
            manifest = Manifest()
        self.methods, self.problems = manifest.methods, {problem.name: problem for problem in manifest.problems}
        self.commands, self.versions, self.defaults = manifest.commands, manifest.versions, manifest.defaults
        self.cautions: list[str] = []

    @classmethod
    def existing(cls, path: str | Path) -> "Folder":
        """To read, not to add to."""
        if not (folder := cls(Path(path), force=True)).methods:
            fix = "Run its command again" if folder.defaults else "Give the folder of --out"
            raise UserError(f"{path} is not a study's folder: it has no study.json. {fix}.")
        folder.fall_back()
        return folder

    @property
    def store(self) -> Path:
        return self.path / "trainings.sqlite"

    @property
    def has_work(self) -> bool:
        return any(self.path.glob("runs/*/seed*"))

    def extend(
        self, methods: Sequence[MethodRecord], problems: Mapping[str, ProblemRecord], accept_edits: bool
    ) -> None:
        """Take in a plan, or refuse it. Earlier plans bind only where they have left work."""
        kept = {method.key: method for method in self.methods if self._finished(method)}
        known = {method.problem: self.problems[method.problem] for method in kept.values()}
        for name, record in problems.items():
            known[name] = agreed(known.get(name, record), record, [*kept.values(), *methods], str(self.path))
        earlier = [*kept.values(), *self._begun([method for method in methods if method.key not in kept])]
        for method in methods:
            self._continue(method, kept.pop(method.key, None))
        self._check_code(earlier, methods, accept_edits)
        self._check_unrefined(earlier, methods)
        places = {method.problem: located(method.source) for method in methods}
        for method in kept.values():
            if method.source and (place := places.get(method.problem)) not in (None, located(method.source)):
                method.source["name"] = str(place)  # Its data has moved.
        self.methods = [*kept.values(), *methods]
        self.problems = {method.problem: known[method.problem] for method in self.methods}
        needed = dict.fromkeys(command for method in self.methods for command in method.commands)
        self.commands = [command for command in dict.fromkeys([*self.commands, *needed]) if command in needed]

    def save(self) -> None:
        """Write the description, with the versions of the libraries that are about to add runs."""
        if (versions := present_versions()) not in self.versions:
            self.versions.append(versions)
        whole = Manifest(self.commands, self.versions, self.defaults, self.methods, list(self.problems.values()))
        with replacing(self.path / _MANIFEST) as file:
            file.write(whole.text(indent=1))
        for method in self.methods:
            own = {"commands": method.commands, "methods": [method], "problems": [self.problems[method.problem]]}
            with replacing(self._home(method) / _COPY, durable=False) as file:
                file.write(dataclasses.replace(whole, **own).text())  # type: ignore[arg-type]

    def fall_back(self) -> None:
        """While a raised budget has fewer finished runs than an earlier one, show the earlier one's."""
        counts: dict[Limits, collections.Counter[Limits]] = collections.defaultdict(collections.Counter)
        finished = [self._finished(method) for method in self.methods]
        for method, runs in zip(self.methods, finished, strict=True):
            if len({method.limits, *(limits for _, limits in runs)}) > 1:
                counts[method.limits].update(limits for _, limits in runs if limits.within(method.limits))
        for raised, count in counts.items():
            if (shown := max([raised, *sorted(count, reverse=True)], key=count.__getitem__)) != raised:
                self.cautions.append(f"The runs to {raised} are unfinished, so these results are at {shown}.")
            for method, runs in zip(self.methods, finished, strict=True):
                if method.limits == raised and any(limits == shown for _, limits in runs):
                    method.evaluations, method.seconds = (
                        shown.evaluations,
                        shown.seconds if shown.seconds < math.inf else None,
                    )

    def pending(self, method: MethodRecord) -> list[int]:
        done = self._finished(method)
        return [seed for seed in method.seeds if (seed, method.limits) not in done]

    def add(self, method: MethodRecord, seed: int, files: Mapping[str, str]) -> None:
        """`files` has their text by their endings. The record goes last, since it marks the run as finished."""
        for ending in sorted(files, key=RECORD.__eq__):
            with replacing(self.file(method, seed, ending)) as file:
                file.write(files[ending])

    def records(self, method: MethodRecord) -> Iterator[RunRecord]:
        """The finished runs at the method's present budget, read one at a time."""
        width = len(self.problems[method.problem].objectives)
        for seed in method.seeds:
            if (path := self.file(method, seed, RECORD)).exists():
                with reading(path, RECORD_VERSION, "Delete it, and the same command runs it again.") as stored:
                    run = RunRecord.from_json(stored["run"], width)
                    own = method.problem, method.algo, method.repr, method.swept, seed
                    if (run.problem, run.algo, run.repr, run.swept, run.seed) != own:
                        raise ValueError("it belongs to another run")
                yield run

    def file(self, method: MethodRecord, seed: int, ending: str) -> Path:
        return self._home(method) / (method.limits.stem(seed) + ending)

    def _continue(self, method: MethodRecord, before: MethodRecord | None) -> None:
        subject, fix = f"{self.path} has {method.title}", "Keep that setting, or give another --out folder."
        if before:
            check_same(before.settings, method.settings, subject, fix)
            method.settings = before.settings  # Equal, but perhaps spelt otherwise, and they name its folder.
        done = self._finished(method)
        budgets = {limits for _, limits in done}
        if method.limits not in budgets and (larger := [each for each in budgets if not each.within(method.limits)]):
            raise UserError(f"{subject} at {max(larger)}, and a budget can only grow.\n{fix}")
        if earlier := {seed for seed, _ in done} - set(method.seeds):
            method.seeds = sorted({*earlier, *method.seeds})
            method.commands = list(dict.fromkeys((before.commands if before else []) + method.commands))

    def _begun(self, methods: Sequence[MethodRecord]) -> Iterator[MethodRecord]:
        """What is on record of those of the methods that have a checkpoint."""
        listed = {self._home(method): method for method in self.methods}
        for home in (home for home in map(self._home, methods) if any(home.glob("seed*"))):
            if home in listed:
                yield listed[home]
            elif (home / _COPY).exists():
                yield from Manifest.read(home / _COPY).methods

    def _check_code(self, earlier: Sequence[MethodRecord], methods: Sequence[MethodRecord], accept: bool) -> None:
        present: Code = {subject: method.code[subject] for method in methods for subject in method.code}
        sources = {WHOLE_FILE + method.problem: method.source for method in methods}
        for method in earlier:
            for subject, stored in list(method.code.items()):
                now = script_digest(sources[subject]) if subject in sources else present.get(subject, stored)
                if not accept:
                    check_unchanged(stored, now, f"The study in {self.path}", _AFTER_AN_EDIT)
                inherit_state(now, stored)
                method.code[subject] = now
                if subject in sources:
                    del method.code[subject]

    def _check_unrefined(self, earlier: Sequence[MethodRecord], methods: Sequence[MethodRecord]) -> None:
        """Version 1 replaced a table's evolved formulas with scorecards. No run of today compares with those."""
        refining = [each for each in (*earlier, *methods) if each.settings.get("problem.refine")]
        paths = (self._home(each).glob(f"seed*{RECORD}") for each in refining)
        if any(map(self.pending, methods)) and any(
            b'"refinement_evaluations"' in path.read_bytes() for each in paths for path in each
        ):
            raise UserError(
                f"{self.path} holds runs that moo-nas 0.1 refined with a scorecard, and new runs are not refined, so "
                "the two cannot be compared.\nGive another --out folder. report, select and export still read this one."
            )

    def _recovered(self) -> Manifest:
        """From the copies. Version 1 kept none, so its runs are found only when a command names their methods."""
        copies = sorted(self.path.glob(f"runs/*/{_COPY}"), key=lambda path: (path.stat().st_mtime_ns, path))
        if not (parts := list(map(Manifest.read, copies))):
            return Manifest(defaults=dict(FORMER_DEFAULTS))
        notices.warning("%s is missing. The study is read from the copies beside its runs.", self.path / _MANIFEST)
        parts = [part for part in parts if self._finished(part.methods[0])] or parts[-1:]
        return dataclasses.replace(
            parts[-1],
            commands=list(dict.fromkeys(command for part in parts for command in part.commands)),
            methods=list({part.methods[0].key: part.methods[0] for part in parts}.values()),
            problems=[part.problems[0] for part in parts],
        )

    def _finished(self, method: MethodRecord) -> set[tuple[int, Limits]]:
        """The seed and budget of each finished run."""
        return {run for path in self._home(method).glob("seed*") if (run := Limits.of_file(path.name, RECORD))}

    def _home(self, method: MethodRecord) -> Path:
        words = re.sub("[^a-z0-9]+", "-", f"{Path(method.problem).name} {method.algo} {method.repr}".lower())
        identity = json.dumps([method.key, method.settings], sort_keys=True)
        return self.path / "runs" / f"{words.strip('-')[:80]}-{digest(identity, 12)}"


def serialised(record: RunRecord) -> str:
    """A run's file. Workers make this text, so that the study's own process has only to write it."""
    return json.dumps({"version": RECORD_VERSION, "run": record.to_json()}, default=lambda value: value.tolist())


@contextlib.contextmanager
def claimed(path: Path, patience: float = 1) -> Iterator[Path]:
    """Be the only process that adds runs to the folder. The system lifts the lock when its holder dies."""
    if path.exists() and not path.is_dir():
        raise UserError(f"{path} is a file. Give a folder for the study.")
    path.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(path / LOCK).acquire(timeout=patience)
    except filelock.Timeout:
        raise UserError(f"Another process is running the study in {path}. Wait for it, or stop it.") from None
    with lock:
        yield path
