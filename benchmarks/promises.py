"""Ask for a recall of 0.9 by every route, on made-up clinics, and measure each model on 20,000 new patients.

python benchmarks/promises.py
"""

import argparse
import contextlib
import io
import logging
import re
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone
from tables import write_table

from moo_nas.analysis.confusion import Confusion
from moo_nas.analysis.risks import Risks
from moo_nas.cli.models import export
from moo_nas.data.tables.encoder import Encoder
from moo_nas.data.tables.labelled import load_labelled
from moo_nas.estimator import GPClassifier, Model
from moo_nas.estimator.assessment import PEERS, assess
from moo_nas.estimator.report import FitReport
from moo_nas.study import run_study

CLINICS = {"600, one visit": (600, (1, 2)), "600, several visits": (600, (2, 9)), "3,000, one visit": (3000, (1, 2))}
RECALL, RATES = 0.9, ("tpr", "tnr", "precision")


def clinic(patients, seed, visits):
    """About 7% die. A patient's visits resemble one another."""
    random, rows = np.random.default_rng(seed), []
    for patient in range(patients):
        age, pressure = random.normal(62, 13), random.normal(125, 17)
        creatinine, lactate = random.lognormal(0, 0.35), random.lognormal(0.4, 0.45)
        ward, smoker = random.choice(["ICU", "Cardio", "General"], p=[0.15, 0.25, 0.6]), random.random() < 0.25
        height, weight, haemoglobin = random.normal([170, 78, 13.5], [9, 14, 1.5])
        risk = -3.9 + 0.04 * (age - 62) + 1.5 * np.log(creatinine) + 1.6 * np.log(lactate) - 0.025 * (pressure - 125)
        died = random.random() < 1 / (1 + np.exp(-risk - 0.8 * (ward == "ICU") - 0.5 * smoker))
        first = pd.Timestamp("2021-01-01") + pd.Timedelta(days=int(random.integers(1095)))
        rows += [
            {
                "patient_id": f"P{seed}-{patient:05d}",
                "seen": first + pd.Timedelta(weeks=visit),
                "age": round(age),
                "ward": ward,
                "smoker": "yes" if smoker else "no",
                "height": round(height),
                "weight": round(weight + random.normal(0, 0.5), 1),
                "haemoglobin": round(haemoglobin + random.normal(0, 0.2), 1),
                "creatinine": round(creatinine * random.lognormal(0, 0.05), 2),
                "pressure": round(pressure + random.normal(0, 4)),
                "lactate": round(lactate * random.lognormal(0, 0.08), 2) if random.random() > 0.15 else np.nan,
                "outcome": "died" if died else "alive",
            }
            for visit in range(random.integers(*visits))
        ]
    return pd.DataFrame(rows)


def routes(frame, path):
    """Each route's model, and the intervals that it states."""
    report = FitReport(assess(load_labelled(path), GPClassifier(operating_point={"recall": RECALL}, random_state=1), 5))
    stated = {name: each[1:3] for name, each in report.scores["vote"].items() if name != "mean_risk"}
    yield "`fit`", report.model("vote"), stated

    study = run_study(problem=str(path), algo="nsga2", runs=5, workers=1)
    with contextlib.redirect_stdout(io.StringIO()):
        export(study.folder.path, path.with_suffix(".json"), bounds=[f"tpr>={RECALL}"])
    model = Model.load(path.with_suffix(".json"))
    ranges = np.array(re.findall(r"of (\d\.\d+) to (\d\.\d+)", model.promise), float)
    yield "`export --bound`", model, dict(zip(RATES, ranges, strict=True))

    for mode, fitted in GPClassifier(random_state=0).fit_both(frame.drop(columns="outcome"), frame.outcome).items():
        rates = fitted.set_operating_point(recall=RECALL).promise_.rates.values()
        yield f"`GPClassifier`, {mode}", fitted.model_, dict(zip(RATES, (rate[1:] for rate in rates), strict=True))


def truth(model, new):
    margins, died = model.decision_function(new), (new.outcome == "died").to_numpy(int)
    confusion = Confusion.of(model.classes, died, 1 * (margins >= 0))
    scores = {name: each.value for name, each in (confusion.summary() | confusion.rates()).items()}
    scores["npv"] = np.mean(died[margins < 0] == 0) if (margins < 0).any() else np.nan
    return scores | Risks(died, model.chances(margins)).scores(np.ones(len(new)))


def logistic_brier(path, new):
    table = load_labelled(path)
    encoder = Encoder.fit(table.frame)
    peer = clone(PEERS["logistic regression"]).fit(encoder.transform(table.frame), table.labels)
    return np.mean((peer.predict_proba(encoder.transform(new))[:, 1] - (new.outcome == "died")) ** 2)


def measure(tables, folder):
    new, rows, covers = clinic(20_000, 1000, (1, 2)), [], []
    for name, (patients, visits) in CLINICS.items():
        for seed in range(tables):
            frame, path = clinic(patients, seed, visits), folder / f"{len(rows)}.csv"
            frame.to_csv(path, index=False)
            brier = logistic_brier(path, new)
            for route, model, stated in routes(frame, path):
                true = truth(model, new)
                held = {key: low <= true[key] <= high for key, (low, high) in stated.items()}
                covers.append({"route": route} | held)
                rows.append(
                    {
                        "patients": name,
                        "route": route,
                        "held": np.mean([*held.values()]),
                        "ratio": true["brier"] / brier,
                    }
                    | true
                )
    return pd.DataFrame(rows), pd.DataFrame(covers), (new.outcome == "died").mean()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tables", type=int, default=10, help="of each size")
    logging.getLogger("moo_nas").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as temporary:
        results, coverage, prevalence = measure(parser.parse_args().tables, Path(temporary))
    summary = [
        {
            "Patients": patients,
            "Route": route,
            "Recall": f"{each.tpr.mean():.3f}",
            "Least": f"{each.tpr.min():.2f}",
            "Specificity": f"{each.tnr.mean():.3f}",
            "Intervals that hold": f"{each.held.mean():.0%}",
            "Brier against logistic": f"{each.ratio.mean() - 1:+.1%}",
            f"Mean risk, for {prevalence:.3f}": f"{each.mean_risk.mean():.3f}",
        }
        for (patients, route), each in results.groupby(["patients", "route"], sort=False)
    ]
    write_table("tables", "promises", summary)
    shares = coverage.set_index("route").astype(float).groupby("route", sort=False).mean()
    write_table(
        "tables",
        "coverage",
        shares.map("{:.0%}".format, na_action="ignore")
        .fillna("")
        .rename_axis("Route")
        .reset_index()
        .to_dict("records"),
    )
