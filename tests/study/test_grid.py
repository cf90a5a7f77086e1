import shlex

import pytest

from moo_nas.core.errors import UserError
from moo_nas.study.grid import StudyGrid, grids_of

FILE = """
problem = "zdt1"
generations = 5
set = { real.crossover = 0.9 }

[[grid]]
algo = ["nsga2", "spea2"]

[[grid]]
algo = "moead"
evaluations = 700
[grid.sweep]
moead.decomposition = ["pbi", "tchebycheff"]
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "study.toml").write_text(FILE)
    return tmp_path / "study.toml"


def test_grids_inherit_from_the_top_of_the_file(file):
    first, second = grids_of(file, {})
    assert (first.algo, first.generations, first.set) == (("nsga2", "spea2"), 5, {"real.crossover": 0.9})
    assert (second.generations, second.evaluations) == (None, 700)
    assert second.sweep == {"moead.decomposition": ["pbi", "tchebycheff"]}


def test_a_version_may_have_quotes(file):
    file.write_text('version = "1"\nproblem = "wine"')
    assert grids_of(file, {})[0].problem == ("wine",)


def test_flags_override_the_file(file):
    _, second = grids_of(file, {"steps": "3", "set": {"moead.decomposition": "pbi"}})
    assert (second.steps, second.evaluations, second.sweep) == (3, None, {})
    assert second.set == {"real.crossover": 0.9, "moead.decomposition": "pbi"}


def test_paths_are_found_beside_the_file(file):
    file.write_text('problem = ["mine.csv", "wine"]')
    (file.parent / "mine.csv").touch()
    (file.parent / "wine").mkdir()
    assert grids_of(file, {})[0].problem == (str(file.parent / "mine.csv"), "wine")


def test_the_command_keeps_names_as_single_words():
    grid = StudyGrid(problem="a b; ls.csv", target="$(x)", preselect=True, sweep={"pop": [1, 2]})
    words = "benchmark", "--algo", "auto", "--problem", "a b; ls.csv", "--target", "$(x)", "--preselect"
    assert shlex.split(grid.command()) == [*words, "--sweep", "pop=1,2"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("problem = zdt1", "line 1"),
        ("version = 2", "format 2.*Upgrade"),
        ('version = "0.1.0"', "Write: version = 1"),
        ('problem = "zdt1"\nrun = 3', "Did you mean 'runs'"),
        ('problem = "zdt1"\nruns = 0', "runs must be"),
        ('problem = "zdt1"\n[grid]', r"\[\[grid\]\]"),
        ('problem = "zdt1"\nset = 3', "table of settings"),
        ('problem = "zdt1"\nsweep = { pop = 3 }', "list of values"),
        ('problem = "zdt1"\nsweep = { seed = [1] }', "cannot be swept"),
        ("", "Name a problem"),
    ],
)
def test_a_faulty_file_is_explained(file, text, message):
    file.write_text(text)
    with pytest.raises(UserError, match=message):
        grids_of(file, {})
