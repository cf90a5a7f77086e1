import re

import moocore
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from moo_nas import UserError, get_problem, get_representation, optimize
from moo_nas.formulas.model import predict_table

SMALL = {"pop_size": 50, "evaluations": 600}


def outcome(path, **settings):
    result = optimize(get_problem(path, **settings), **SMALL)
    return result.texts, result.F.tolist(), result.test_F.tolist()


@pytest.mark.parametrize("representation", ["tree", "lgp", "ge"])
@pytest.mark.parametrize("settings", [{"margin": 0}, {"preset": "paper"}], ids=str)
def test_a_fronts_text_gives_its_rates_on_both_parts(csv, patients, representation, settings):
    result = optimize(get_problem(csv, **settings), "nsga2", representation, seed=3, **SMALL)
    assert moocore.is_nondominated(result.F, maximise=True).all()
    problem, sick = result.problem, (patients.outcome == "sick").to_numpy()
    for text, *rates in zip(result.texts, result.F, result.test_F, strict=True):
        right = (problem.model(text).predict(patients) == "sick") == sick
        for rows, pair in zip((problem.training, problem.held_out), rates, strict=True):
            assert list(pair) == [right[rows][sick[rows]].mean(), right[rows][~sick[rows]].mean()]


def test_a_training_row_counts_in_full_only_past_the_margin(csv, patients):
    result = optimize(csv, **SMALL)
    problem, sick = result.problem, (patients.outcome == "sick").to_numpy()
    rows, sick = problem.training, sick[problem.training]
    for text, rates in zip(result.texts, result.F, strict=True):
        outputs = problem.model(text).decision_function(patients)[rows]
        sides, counted = (outputs[sick], -outputs[~sick]), ((outputs[sick] >= 0).mean(), (outputs[~sick] < 0).mean())
        margin = 6 * np.sqrt(sum(1 / len(side) for side in sides) * np.mean([side.var() for side in sides]))
        credits = [np.interp(side, [-margin / 2, margin], [0, 1]).mean() if margin > 1e-9 else 1 for side in sides]
        assert rates == pytest.approx(np.minimum(credits, counted), abs=0.005)


@pytest.mark.parametrize(("bound", "side"), [("tpr>=0.9", "sick"), ("specificity>=0.9", "well")])
def test_a_bound_on_a_rate_moves_the_threshold_on_held_out_rows(csv, patients, bound, side):
    result = optimize(csv, **SMALL)
    problem, choice = result.problem, result.select(bounds=bound)
    held_out = patients.iloc[problem.held_out]
    right = problem.model(choice.solution).predict(held_out[held_out.outcome == side]) == side
    assert 0.9 <= right.mean() <= 1
    areas = problem.training_auc(result.solutions)
    outputs = problem.model(choice.solution).decision_function(patients.iloc[problem.training])
    assert areas[choice.index] == pytest.approx(
        roc_auc_score(problem.table.positive[problem.training], outputs), abs=1e-3
    )
    assert areas[choice.index] == areas[result.F[:, int(side == "well")] >= 0.9].max()
    assert right.mean() == choice.test_values["tpr" if side == "sick" else "tnr"]
    risks = problem.model(choice.solution).predict_proba(held_out)[:, 1]
    assert risks.mean() == pytest.approx((held_out.outcome == "sick").mean(), abs=0.01)
    assert result.select(bounds="precision>=0.7").test_values != result.select().test_values


def test_the_front_is_what_the_engine_evolved():
    result = optimize("breast-cancer", **SMALL)
    assert np.array_equal(result.F, result.history[-1][1])
    assert not result.report


def test_held_out_rows_change_nothing_but_test_scores(csv, patients, tmp_path):
    altered, held_out = patients.copy(), get_problem(csv).held_out
    altered.loc[held_out, ["a b", "lambda"]] *= -7.5
    altered.iloc[held_out, 3] = "paris"
    altered.to_csv(tmp_path / "altered.csv", index=False)
    before, after = outcome(csv), outcome(tmp_path / "altered.csv")
    assert before[:2] == after[:2]
    assert before[2] != after[2]


def test_a_users_grammar_is_not_scaled():
    grammar = get_representation(
        "ge", grammar="<e> ::= x[<i>] - <c>\n<i> ::= GE_RANGE:dataset_n_vars\n<c> ::= 1 | 13 | 700"
    )
    result = optimize("wine", "nsga2", grammar, **SMALL)
    assert all(re.fullmatch(r"\w+ - (1|13|700)", text) for text in result.texts)
    assert len(result.texts) > 1 and not result.report


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_rule_classifies_by_its_truth(csv, patients, preset):
    grammar = get_representation("ge", grammar="<e> ::= <t> | <t> and <t>\n<t> ::= x[0] > 50 | x[0] > 60 | smoker > 0")
    result = optimize(get_problem(csv, preset), "nsga2", grammar, **SMALL)
    assert result.hypervolume > 0.4
    assert "`a b` > 50" in result.texts
    assert np.array_equal(result.problem.model("`a b` > 50").predict(patients) == "sick", patients["a b"] > 50)


SAVED = {
    "semicolons": lambda frame: frame.to_csv(index=False, sep=";", decimal=","),
    "tabs": lambda frame: frame.to_csv(index=False, sep="\t"),
    "mark and CRLF": lambda frame: "\ufeff" + frame.to_csv(index=False, lineterminator="\r\n"),
    "blank rows": lambda frame: frame.to_csv(index=False).replace("\n", "\n\n,,,,,,\n", 20),
    "title": lambda frame: "Patients in 2024\n\n" + frame.to_csv(index=False),
    "padding": lambda frame: frame.to_csv(index=False).replace(",well", " ,  well ").replace(",True", ", True "),
    "index": lambda frame: frame.to_csv(),
}


@pytest.mark.parametrize("saved", SAVED)
def test_however_a_table_is_saved_the_result_and_predictions_are_the_same(csv, patients, tmp_path, saved):
    path = tmp_path / "saved.csv"
    path.write_bytes(SAVED[saved](patients).encode())
    assert outcome(path) == outcome(csv)
    (model,) = get_problem(csv).export(outcome(csv)[0][0], tmp_path / "model")
    assert predict_table(model, [path]).score.tolist() == predict_table(model, [csv]).score.tolist()


def test_a_cap_on_rows_spares_the_rare_class(csv):
    whole, capped = get_problem(csv), get_problem(csv, class_rows=40)
    assert np.bincount(capped.table.positive[capped.training]).tolist() == [
        40,
        whole.table.positive[whole.training].sum(),
    ]
    assert np.array_equal(capped.held_out, whole.held_out)


def test_groups_stay_in_one_part(patients, tmp_path):
    patients.assign(ward=np.arange(300) // 10).to_csv(tmp_path / "wards.csv", index=False)
    problem = get_problem(tmp_path / "wards.csv", groups="ward").for_run(5, "tree")
    assert not set(problem.training // 10) & set(problem.held_out // 10)
    assert "ward" not in problem.space.variables


def test_a_class_in_one_group_is_refused(patients, tmp_path):
    wards = np.where(patients.outcome == "sick", 0, np.arange(300) % 9 + 1)
    patients.assign(ward=wards).to_csv(tmp_path / "wards.csv", index=False)
    with pytest.raises(UserError, match="one group"):
        get_problem(tmp_path / "wards.csv", groups="ward")


@pytest.mark.parametrize("values", [[1, 2, 8, 9], [0, 0, 0, 1], [1e-20, 3e-20, 2e-20, 5e-20], [1e90, -1e90, 3.5, 4.5]])
def test_four_rows_are_enough(tmp_path, values):
    pd.DataFrame({"dose": values, "y": [0, 0, 1, 1]}).to_csv(tmp_path / "four.csv", index=False)
    for seed in (1, 2, 3):
        assert len(optimize(tmp_path / "four.csv", seed=seed, **SMALL).F) >= 1


def test_predict_matches_columns_by_name_and_names_a_missing_one(csv, patients, tmp_path):
    (model,) = get_problem(csv).export("`a b` - 10 * `lambda` - 30", tmp_path / "model.json")
    patients[["lambda", "smoker", "a b"]].to_csv(tmp_path / "new.csv", index=False)
    predicted = predict_table(model, [csv, tmp_path / "new.csv"])
    assert list(predicted) == ["file", "row", "label", "score", "risk"]
    assert predicted.label[:300].tolist() == predicted.label[300:].tolist()
    assert predicted.score[0] == pytest.approx(patients["a b"][0] - 10 * patients["lambda"][0] - 30)
    patients.drop(columns="lambda").to_csv(tmp_path / "new.csv", index=False)
    with pytest.raises(UserError, match="no column 'lambda'"):
        predict_table(model, [tmp_path / "new.csv"])


@pytest.mark.parametrize("made", [{}, {"id_column": None, "noise": 0, "rows": 5}], ids=["ids", "copies"])
def test_coin_toss_labels_score_as_a_coin_toss(coin_toss, tmp_path, made):
    scores = []
    for seed in range(6):
        coin_toss(seed, **made).to_csv(tmp_path / "null.csv", index=False)
        scores.append(sum(optimize(tmp_path / "null.csv", seed=seed, **SMALL).select().test_values.values()) / 2)
    assert np.mean(scores) <= 0.58


def test_parkinsons_is_split_by_speaker_except_in_the_papers_protocol(shared):
    data = shared / "data" / "uci"
    speakers = pd.read_csv(data / "parkinsons.data")["name"].str[:12].to_numpy()

    def speakers_in_both(*preset, **settings):
        problem = get_problem("parkinsons", *preset, data=data, **settings)
        return len(set(speakers[problem.training]) & set(speakers[problem.held_out]))

    assert speakers_in_both() == 0
    assert min(speakers_in_both("paper"), speakers_in_both(groups="off"), speakers_in_both(rules=1)) > 25


def test_a_model_does_not_drift_with_the_calendar_unless_asked_to(patients, csv):
    later = patients.assign(seen=patients.seen + pd.DateOffset(years=28))  # The same months and weekdays.
    for settings, steady in (({}, True), ({"keep": "seen"}, False)):
        problem = get_problem(csv, **settings)
        model = problem.model(" + ".join(f"x[{column}]" for column in range(len(problem.space.variables))))
        assert np.array_equal(model.decision_function(later), model.decision_function(patients)) == steady


def test_a_table_is_known_by_its_names_and_values_and_not_by_its_path(csv, patients, tmp_path):
    patients.to_csv(tmp_path / "moved.csv", index=False)
    patients.rename(columns={"a b": "lambda", "lambda": "a b"}).to_csv(tmp_path / "swapped.csv", index=False)
    assert get_problem(tmp_path / "moved.csv").describe() == get_problem(csv).describe()
    assert get_problem(tmp_path / "swapped.csv").describe() != get_problem(csv).describe()


def test_the_first_rules_give_the_problem_that_version_1_stored(csv):
    problem = get_problem(csv, rules=1)
    assert problem.describe()["fingerprint"] == "635def7ea72c5b2c" != get_problem(csv).describe()["fingerprint"]
    assert "columns" not in problem.describe()
    assert "seen" in problem.space.variables


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_grammar_numbers_the_files_columns_whatever_the_seed(tmp_path, preset):
    rows = np.arange(24)
    frame = pd.DataFrame({"age": np.where(rows == 5, np.nan, 20 + rows * 7 % 31), "dose": rows % 5 + 0.5})
    frame.assign(rare=np.where(rows == 7, "a", "b"), y=rows % 3 == 0).to_csv(tmp_path / "gap.csv", index=False)

    def texts(grammar, **settings):
        problem, grammar = (
            get_problem(tmp_path / "gap.csv", preset),
            get_representation("ge", grammar=grammar, **settings),
        )
        results = (optimize(problem, "nsga2", grammar, seed=seed, pop_size=20, evaluations=60) for seed in range(1, 7))
        return {text for result in results for text in result.texts}

    assert texts("<e> ::= x[1] - 2") == texts("<e> ::= x1 - 2") == {"dose - 2"}
    assert texts("<e> ::= x[1] - 2", syntax=1) == {"dose - 2", "`age is missing` - 2"}
    assert texts("<e> ::= x[<i>] - 0.7\n<i> ::= GE_RANGE:dataset_n_vars") <= {
        f"{name} - 0.7" for name in ("age", "dose", "`rare=a`", "0")
    }
    with pytest.raises(UserError, match=r"x\[0\] to x\[2\]"):
        texts("<e> ::= x[3]")
