"""What earlier versions stored must still open. Never rewrite these files: add an archive for a new version."""

import json
import zipfile
from pathlib import Path

import pytest

from moo_nas import get_problem, start
from moo_nas.api import resolve
from moo_nas.loop.migrations import FORMER_DEFAULTS
from moo_nas.study import open_study, run_study

ARCHIVES = sorted((Path(__file__).parent / "stored").glob("*.zip"))


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.stem)
def stored(request, tmp_path):
    zipfile.ZipFile(request.param).extractall(tmp_path)
    return tmp_path, json.loads((tmp_path / "expected.json").read_text())


def test_checkpoints_give_their_fronts_and_go_on(stored):
    folder, expected = stored
    for file, (arguments, options, texts) in expected["checkpoints"].items():
        run = start(*arguments, **options)
        run.load(folder / file)
        assert run.result().texts == texts, file
        run.budget += 30
        assert run.finish().evaluations == options["evaluations"] + 30


def test_a_study_opens_and_extends(stored):
    folder, expected = stored
    assert open_study(folder / "study").fronts["solution"].tolist() == expected["study"]["solutions"]
    assert len(run_study(**expected["study"]["flags"] | {"runs": 3}, out=folder / "study", workers=1).runs) == 6


def test_a_model_gives_its_labels(stored):
    from moo_nas.formulas.model import predict_table

    folder, expected = stored
    assert predict_table(folder / "model.json", [folder / "rows.csv"])["label"].tolist() == expected["labels"]


def test_the_training_store_answers_and_its_export_predicts(stored):
    from moo_nas.evaluation.training.store import Store
    from moo_nas.problems.cnn.export import predict_images

    folder, expected = stored
    network = expected["network"]
    problem = get_problem("digits", store=folder / "trainings.sqlite", edition=1, **network["settings"])
    assert problem.evaluate([problem.space.parse(network["text"])]).values.tolist() == network["values"]
    assert Store(folder / "trainings.sqlite").totals()["networks"] == 1
    assert predict_images(folder / "network.keras", [folder / "images.npy"])["label"].tolist() == network["labels"]


def test_a_checkpoints_former_defaults_reach_a_problem_that_is_already_built(coin_toss, tmp_path):
    coin_toss(0).to_csv(table := tmp_path / "table.csv", index=False)
    former = resolve(get_problem(table, target="outcome"), "spea2", None, FORMER_DEFAULTS)
    assert (
        former.identity()
        == resolve(get_problem(table, target="outcome", rules=1, margin=0), "spea2", None, FORMER_DEFAULTS).identity()
    )
    assert former.problem.table.groups is None
