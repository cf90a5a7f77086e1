import subprocess
import sys

import numpy as np
import pytest

from moo_nas import FunctionProblem, get_algorithm, get_problem, get_representation, optimize
from moo_nas.core.errors import UserError
from moo_nas.loop.code import check_unchanged, fingerprints
from moo_nas.study import run_study

NOTEBOOK = """
import dataclasses, functools, math
import numba, numpy as np, pandas as pd
from moo_nas import Box, FunctionProblem, Objective, Problem

SCALE, WEIGHTS, TABLE = 2, np.array([1.0, 3.0]), {"steel": [7.8], "kinds": {"a", "b", "c"}}
frame = pd.DataFrame({"dose": [0.25], "site": ["north"]})
count, calls, tally = 0, [], {"calls": 0}

@numba.njit
def kernel(x):
    return x * 11

@functools.lru_cache
def cached(x):
    return x * 12

@dataclasses.dataclass
class Model:
    stiffness: float
    runs: int = 0
    def __call__(self, x):
        self.runs += 1
        return self.stiffness * self.bend(x)
    @staticmethod
    def bend(x):
        return x * 13

model = Model(14)

def make(offset, wave):
    made = 0
    def function(x, power=15):
        global count
        nonlocal made
        count, made = count + 1, made + 1
        calls.append(x)
        tally["calls"] += 1
        cost = SCALE * WEIGHTS[0] + TABLE["steel"][0] + offset + len(frame) + cached(1) + model(x[0])
        return wave(cost) ** power, (lambda: 16 if x[0] else kernel(1))()
    return function

def limit(margin, x):
    return x[0] - margin

class Mine(Problem):
    space, objectives = Box([(0, 1)]), [Objective("a"), Objective("b")]
    def __init__(self, gain):
        self.gain, self.seen = gain, []
    def score(self, x):
        self.seen.append(x)
        return x[0], self.gain

function = make(17, math.sin)
parts = FunctionProblem(function, bounds=[(0, 1)], constraints=functools.partial(limit, 18)), Mine(19)
budget = 100
"""


def cell(text):
    """Runs as a notebook's cell does, with no file."""
    namespace = {"__name__": "__main__"}
    exec(compile(text, "<cell>", "exec"), namespace)  # noqa: S102
    return namespace


def changed(before, after):
    return {name for name in before | after if before.get(name) != after.get(name)}


@pytest.mark.parametrize(
    ("old", "new", "names"),
    [
        ("= 2, np", "= 3, np", {"SCALE"}),
        ("3.0]", "4.0]", {"WEIGHTS"}),
        ("7.8", "7.9", {"TABLE['steel']"}),
        ("0.25", "0.5", {"frame"}),
        ("11", "0", {"kernel"}),
        ("12", "0", {"cached"}),
        ("13", "0", {"Model.bend"}),
        ("14", "0", {"Model.stiffness"}),
        ("15", "0", {"power"}),
        ("16", "0", {"function"}),
        ("17", "0", {"offset"}),
        ("18", "0", {"margin"}),
        ("19", "0", {"Mine.gain"}),
        ("math.sin", "math.cos", {"wave"}),
        ("budget = 100", "budget = 200", set()),
        ("        calls.append(x)\n", "\n        # for the log\n        calls.append(x)  # each\n\n", set()),
        ("def limit(margin, x):\n", 'def limit(margin, x):\n    """A docstring."""\n', set()),
    ],
)
def test_an_edit_is_named_and_a_comment_is_none(old, new, names):
    assert old in NOTEBOOK
    before, after = (fingerprints(*cell(text)["parts"]) for text in (NOTEBOOK, NOTEBOOK.replace(old, new)))
    assert changed(before, after) == names


def test_what_changes_as_the_run_goes_is_no_edit():
    namespace = cell(NOTEBOOK)
    before = fingerprints(*namespace["parts"])
    namespace["function"](np.ones(1))
    namespace["parts"][1].score(np.ones(1))
    assert namespace["count"] == namespace["model"].runs == 1
    assert fingerprints(*namespace["parts"]) == before


def test_another_process_agrees():
    script = f"{NOTEBOOK}\nfrom moo_nas.loop.code import fingerprints\nprint(fingerprints(*parts))"
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert printed.strip() == str(fingerprints(*cell(NOTEBOOK)["parts"]))


def test_moo_nas_and_libraries_do_not_count():
    parts = [get_problem(name) for name in ("zdt1", "wine")]
    parts += [get_algorithm("moead+sno"), get_algorithm("pymoo:rvea"), get_representation("tree")]
    assert fingerprints(*parts, FunctionProblem(np.sort, bounds=[(0, 1)] * 2)) == {}


def test_modules_count_however_they_are_imported(tmp_path, monkeypatch):
    files = {
        "beams/__init__.py": "",
        "beams/loads.py": "from .units import KILO\nimport json",
        "beams/units.py": "KILO = 1000",
        "beams/unused.py": "",
        "late_import.py": "X = 1",
    }
    (tmp_path / "beams").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    function = cell("from beams import loads\ndef f(x):\n    import late_import\n    return loads.KILO")["f"]
    before = fingerprints(function)
    assert before.keys() == {"f", *files} - {"beams/unused.py"}
    (tmp_path / "beams/units.py").write_text('"""Units."""\n\nKILO = 1_000  # exactly')
    assert fingerprints(function) == before
    (tmp_path / "beams/units.py").write_text("KILO = 1024")
    with pytest.raises(UserError, match=r"run\.npz was made before a change to beams/units\.py\.\nStart again"):
        check_unchanged(before, fingerprints(function), "run.npz", "Start again.")


def test_an_installed_plugin_counts(tmp_path, monkeypatch):
    (folder := tmp_path / "site-packages").mkdir()
    (folder / "my_engine.py").write_text("from moo_nas import Algorithm\nclass Mine(Algorithm): pass")
    (folder / "my_library.py").write_text("def f(x): return x")
    monkeypatch.syspath_prepend(folder)
    assert fingerprints(__import__("my_engine").Mine(), __import__("my_library").f).keys() >= {"my_engine.py"}
    assert fingerprints(__import__("my_library").f) == {}


EDITS = [
    "class Beam: pass\nload = K\ndef f(x):\n    beam = Beam()\n    beam.load = load\n    return beam.load * x",
    "class Q:\n    def set(self, k): self.k = k\n    def __call__(self, x): return self.k * x\nf = Q()\nf.set(K)",
    "given = {'load': K}\ndef f(x):\n    given['width'] = x[0]\n    return given['load'] * x",
    "given = {'load': K, 'calls': 0}\ndef f(x):\n    given['calls'] += 1\n    return given['load'] * x",
    "import numpy as np\nline = np.poly1d([K, 0])\nf = lambda x: line(x)",
    "from scipy import stats\nlaw = stats.norm(K)\nf = lambda x: law.cdf(x)",
    "import argparse\nflags = argparse.Namespace(k=K)\ndef g(x, k): return k * x\nf = lambda x: g(x, **vars(flags))",
    "class Q:\n    _k = K\n    def __call__(self, x): return self._k * x\nf = Q()",
    "def f(x): return f.k * x\nf.k = K",
    "from pathlib import Path\nplace = Path('caseK/in.txt')\nf = lambda x: x * len(place.parts)",
    "import pandas\nd = pandas.DataFrame([[1, 2]], columns=['a', 'b'][:: 3 - 2 * K])\nf = lambda x: x * d.a[0]",
    "def a(x): return x\ndef b(x): return x - 1\nf, limits = (a, b)[:: 3 - 2 * K]",
    "from pymoo.problems import get_problem\nproblem = get_problem('dtlz4', alpha=K)",
]
HARMLESS = [
    "import tempfile, time\nbegun, work = time.time(), tempfile.mktemp()\nf = lambda x: x if begun and work else 0",
    "import numpy as np\nbest = np.ones(2)\ndef f(x):\n    np.minimum(best, x, out=best)\n    return x",
    "seen = {}\ndef note(table, x): table[str(x)] = 1\ndef f(x):\n    note(seen, x)\n    return x",
    "import numpy as np\nnoise = np.random.default_rng()\nf = lambda x: x + 0 * noise.random()",
]


def problem_in(text):
    made = cell(text)
    return made.get("problem") or FunctionProblem(made["f"], bounds=[(0, 1)] * 2, constraints=made.get("limits"))


@pytest.mark.parametrize("text", EDITS)
def test_a_checkpoint_refuses_other_constants_and_takes_the_same(text, tmp_path):
    def search(k, budget):
        return optimize(
            problem_in(text.replace("K", k)), "nsga2", pop_size=4, evaluations=budget, checkpoint=tmp_path / "run"
        )

    assert [search("1", budget).evaluations for budget in (4, 8)] == [4, 8]
    with pytest.raises(UserError, match="before a change"):
        search("2", 12)


@pytest.mark.parametrize("text", HARMLESS)
def test_what_a_run_or_a_new_process_changes_is_no_edit(text, tmp_path):
    first, second = problem_in(text), problem_in(text)
    for budget, problem in [(4, first), (8, first), (12, second)]:
        assert (
            optimize(problem, "nsga2", pop_size=4, evaluations=budget, checkpoint=tmp_path / "run").evaluations
            == budget
        )


def test_what_a_study_changes_is_no_edit(tmp_path):
    first, second = problem_in(HARMLESS[1]), problem_in(HARMLESS[1])
    for problem in (first, first, second):
        assert len(run_study(problem=problem, pop=4, evaluations=4, out=tmp_path / "study").runs) == 1
