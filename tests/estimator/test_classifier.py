import runpy

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, precision_score, recall_score, roc_auc_score, roc_curve
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from moo_nas import UserError, get_representation
from moo_nas.estimator import GPClassifier, Model
from moo_nas.formulas.fitting.logistic import Logistic
from moo_nas.formulas.fitting.operating import TradeOff
from moo_nas.formulas.fitting.sample import Sample


def quick(mode="vote", **settings):
    return GPClassifier(mode, **{"runs": 4, "evaluations": 500, "rounds": 0, "random_state": 0, **settings})


def rare_events(rows, seed):
    random = np.random.default_rng(seed)
    table = random.normal(size=(rows, 5))
    return table, (table[:, 0] * table[:, 1] + table[:, 2] + 0.7 * random.normal(size=rows) > 1.8).astype(int)


X, Y = rare_events(1500, 0)
NEW_X, NEW_Y = rare_events(8000, 1)


@pytest.fixture(scope="module")
def fitted():
    return GPClassifier(random_state=0).fit(X, Y)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("mode", ["vote", "formula"])
def test_scikit_learns_checks_all_pass(mode):
    check_estimator(quick(mode, runs=2, evaluations=300, rounds=1))


def test_it_works_inside_scikit_learns_tools():
    table, labels = load_breast_cancer(return_X_y=True)
    search = GridSearchCV(make_pipeline(StandardScaler(), quick()), {"gpclassifier__mode": ["vote", "formula"]}, cv=2)
    assert search.fit(table, labels).best_score_ > 0.93
    assert TunedThresholdClassifierCV(quick(), cv=2).fit(table, labels).best_score_ > 0.93


def test_evolution_finds_what_no_scorecard_can(fitted):
    line = LogisticRegression().fit(X, Y).decision_function(NEW_X)
    assert roc_auc_score(NEW_Y, fitted.decision_function(NEW_X)) > max(0.93, roc_auc_score(NEW_Y, line) + 0.1)


def test_probabilities_are_calibrated_in_every_form(fitted, tmp_path):
    chances, odds = fitted.predict_proba(NEW_X), fitted.decision_function(NEW_X)[:, None]
    assert chances[:, 1].mean() == pytest.approx(Y.mean(), abs=0.01)
    assert log_loss(NEW_Y, chances) < log_loss(NEW_Y, LogisticRegression().fit(odds, NEW_Y).predict_proba(odds)) + 0.005
    assert np.array_equal(Model.load(fitted.export(tmp_path / "model")).predict_proba(NEW_X), chances)
    assert runpy.run_path(fitted.export(tmp_path / "model.py"))["predict_proba"](NEW_X[:99]) == pytest.approx(
        chances[:99]
    )


def test_costs_flag_the_rows_whose_risk_makes_a_miss_dearer(fitted):
    risks = fitted.predict_proba(NEW_X)[:, 1]
    flagged = fitted.set_operating_point(miss_cost=6, false_alarm_cost=2).predict(NEW_X)
    bounded = fitted.set_operating_point(miss_cost=3, recall=0.97).predict(NEW_X)
    fitted.set_operating_point()
    assert np.mean(flagged != (risks >= 0.25)) < 1e-3
    assert recall_score(NEW_Y, flagged) < 0.9 < recall_score(NEW_Y, bounded)


def test_equal_rows_of_a_coarse_table_are_separate_cases():
    random = np.random.default_rng(0)
    table = random.integers(0, 2, (20_000, 4))
    positive = table.sum(axis=1) + random.logistic(size=20_000) > 5
    model = quick(operating_point={"recall": 0.9}).fit(table, positive)
    assert f"{positive.sum():,} positive rows" in model.promise_.basis
    assert model.promise_.rates["recall"].value == pytest.approx(recall_score(positive, model.predict(table)), abs=0.03)


@pytest.mark.parametrize(
    ("bound", "measure"),
    [
        ("recall", recall_score),
        ("precision", precision_score),
        ("specificity", lambda truth, guess: recall_score(truth, guess, pos_label=0)),
    ],
)
@pytest.mark.parametrize("least", [0.7, 0.9])
def test_the_operating_point_holds_on_new_rows(fitted, tmp_path, bound, measure, least):
    labels, chances = fitted.predict(NEW_X), fitted.predict_proba(NEW_X)
    moved = fitted.set_operating_point(**{bound: least}).predict(NEW_X)
    assert measure(NEW_Y, moved) == pytest.approx(least, abs=0.07)
    assert np.array_equal(Model.load(fitted.export(tmp_path / "moved")).predict(NEW_X), moved)
    assert fitted.predict_proba(NEW_X) == pytest.approx(chances)
    assert np.array_equal(fitted.set_operating_point().predict(NEW_X), labels)


def test_the_rarer_class_is_positive_unless_another_is_named():
    words = np.array(["usual", "alarm"])[Y]
    model = quick("formula", operating_point={"recall": 0.95}).fit(X, words)
    assert model.pos_label_ == "alarm"
    assert 0.95 <= recall_score(words, model.predict(X), pos_label="alarm") < 0.99
    assert np.array_equal(model.decision_function(X) > 0, model.predict(X) == model.classes_[1])
    other = quick("formula", operating_point={"recall": 0.95}, pos_label="usual").fit(X, words)
    assert 0.95 <= recall_score(words, other.predict(X), pos_label="usual") < 0.97


@pytest.mark.parametrize("nodes", [5, 13, 25])
def test_one_formula_keeps_to_its_size_and_uses_the_columns_names(nodes):
    frame, labels = load_wine(return_X_y=True, as_frame=True)
    model = quick("formula", max_nodes=nodes).fit(frame, labels == 0)
    assert model.n_nodes_ <= nodes
    assert any(name in model.formula_ for name in frame)
    assert model.score(frame[frame.columns[::-1]], labels == 0) > 0.85


@pytest.mark.parametrize(
    "settings",
    [
        {"algorithm": "moead+sno"},
        {"representation": "lgp"},
        {"representation": "ge", "mode": "formula"},
        {"representation": get_representation("ge", grammar="<e> ::= x[<i>]*x[<i>]+x[<i>] > 1\n<i> ::= GE_RANGE:5")},
        {"functions": ("add", "mul", "div", "exp", "pow"), "mode": "formula"},
    ],
    ids=["moead+sno", "lgp", "ge", "own grammar", "own functions"],
)
def test_any_engine_representation_and_functions(settings):
    assert roc_auc_score(NEW_Y, quick(**settings).fit(X, Y).decision_function(NEW_X)) > 0.75


def test_threads_and_the_order_of_rows_change_nothing():
    alone = quick(rounds=1).fit(X, Y).decision_function(NEW_X)
    assert np.array_equal(quick(rounds=1, n_jobs=2).fit(X[::-1], Y[::-1]).decision_function(NEW_X), alone)


def test_weights_decide_which_rows_matter():
    labels = np.where(np.arange(1500) < 750, X[:, 0] > 1, X[:, 1] > 1)
    model = quick().fit(X, labels, sample_weight=np.where(np.arange(1500) < 750, 1, 0.01))
    assert roc_auc_score(NEW_X[:, 0] > 1, model.decision_function(NEW_X)) > 0.98


def test_several_classes():
    frame, labels = load_wine(return_X_y=True, as_frame=True)
    model = quick().fit(frame[::2], labels[::2])
    assert model.score(frame[1::2], labels[1::2]) > 0.9
    assert set(model.front_.label) == {0, 1, 2}
    with pytest.raises(UserError, match="needs two classes"):
        model.set_operating_point(recall=0.9)


def test_an_id_is_no_feature(caplog):
    frame = pd.DataFrame({"Id": np.arange(1500), "dose": X[:, 3]})
    assert quick().fit(frame, np.sort(Y)).model_.encoder.columns == ["dose"]
    assert "'Id'" in caplog.text


@pytest.mark.parametrize("mode", ["vote", "formula"])
def test_columns_that_tell_nothing_give_the_prevalence(mode):
    model = quick(mode, rounds=2).fit(np.ones((20, 2)), np.arange(20) < 5)
    assert model.predict_proba(np.ones((1, 2)))[0] == pytest.approx([0.75, 0.25], abs=0.02)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a"] * 6, "only one class"),
        ([0, 0, 0, 0, 0, 1], "Only one row"),
        ([0.1, 0.2, 0.3, 0.4, 0.5, 0.6], "continuous"),
        (["Yes", "Yes", "yes", "yes", "no", "no"], "letter case"),
        (["a", "a", None, "b", "b", "b"], "no label in 1 rows"),
    ],
)
def test_a_bad_target_gets_a_clear_message(labels, message):
    with pytest.raises(UserError, match=message):
        quick().fit(X[:6], labels)


def test_bad_settings_get_a_clear_message(fitted):
    with pytest.raises(UserError, match="Did you mean 'formula'"):
        quick("formulas").fit(X, Y)
    with pytest.raises(UserError, match="No point of the front"):
        fitted.set_operating_point(recall=0.99, specificity=0.99)


def test_the_front_is_the_corners_of_the_roc_curve():
    sample = Sample.of(X, Y == 1, np.ones(len(Y)))
    scores = sample.features[:, 2].round(1)
    points = TradeOff.of(scores, sample, Y.mean()).front()
    fpr, tpr, _ = roc_curve(sample.positive, scores, drop_intermediate=False)
    corners = [(a, 1 - b) for a, b in zip(tpr, fpr, strict=True) if a and ((tpr >= a) & (fpr <= b)).sum() == 1]
    assert points[["tpr", "tnr"]].to_numpy() == pytest.approx(np.array(corners))
    for point in points.itertuples():
        assert precision_score(sample.positive, scores >= point.threshold) == pytest.approx(point.precision)


def test_the_logistic_fit_is_scikit_learns():
    sample = Sample.of(NEW_X, NEW_Y == 1, np.ones(len(NEW_Y)))
    ours = Logistic.fit(sample.features.T, sample, np.zeros(5), 0)
    theirs = LogisticRegression(C=1e9).fit(sample.features, sample.positive, sample_weight=8000 * sample.weights)
    assert ours.weights == pytest.approx(theirs.coef_[0], abs=0.01)


@pytest.mark.parametrize("mode", ["vote", "formula"])
def test_a_wild_value_does_not_flatten_its_column(mode):
    table = X.copy()
    table[:2, 2], table[:, 4] = (1e9, -1e9), table[:, 4] * 1e-200
    model = quick(mode).fit(table, X[:, 2] + X[:, 3] > 2)
    assert roc_auc_score(NEW_X[:, 2] + NEW_X[:, 3] > 2, model.decision_function(NEW_X)) > 0.99


def test_an_unusable_table_gets_a_clear_message():
    with pytest.raises(UserError, match="empty"):
        quick().fit(pd.DataFrame({"dose": []}), [])
    with pytest.raises(UserError, match="'x0' holds values past"):
        quick().fit(X * [1e200, 1, 1, 1, 1], Y)


@pytest.mark.parametrize("mode", ["vote", "formula"])
@pytest.mark.parametrize("name", ["mrn", "patient_id"])
def test_coin_toss_labels_give_the_front_of_a_coin_toss(coin_toss, caplog, mode, name):
    best = []
    for seed in range(5):
        frame = coin_toss(seed, name)
        model = quick(mode, runs=8, rounds=1).fit(frame.drop(columns="outcome"), frame.outcome)
        best.append((model.front_.tpr + model.front_.tnr).max() / 2)
        assert name not in model.model_.encoder.columns
    assert np.mean(best) <= 0.58
    assert f"rows with one {name!r}" in caplog.text


def test_groups_may_be_given_named_or_turned_off(coin_toss):
    frame = coin_toss(0)
    labels = frame.pop("outcome")
    found = quick().fit(frame, labels).front_
    pd.testing.assert_frame_equal(quick().fit(frame, labels, groups="mrn").front_, found)
    pd.testing.assert_frame_equal(quick().fit(frame[::-1], labels[::-1]).front_, found)
    pd.testing.assert_frame_equal(quick().fit(frame.drop(columns="mrn"), labels, groups=frame.mrn).front_, found)
    leaky = quick().fit(frame, labels, groups="off").front_
    assert (leaky.tpr + leaky.tnr).max() / 2 > 0.8
    assert "mrn" in quick(keep=["mrn"]).fit(frame, labels).model_.encoder.columns
    with pytest.raises(UserError, match="in one group"):
        quick().fit(frame, labels, groups=labels)


def test_a_date_has_no_trend_unless_it_is_kept():
    frame = pd.DataFrame({"seen": pd.date_range("2020-01-01", periods=1500), "dose": X[:, 3]})
    assert "seen" not in quick().fit(frame, np.sort(Y)).model_.encoder.names
    assert "seen" in quick(keep=["seen"]).fit(frame, np.sort(Y)).model_.encoder.names
