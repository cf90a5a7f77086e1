"""How what an earlier release stored keeps its meaning."""

from typing import Any

import numpy as np

from moo_nas.core.population import RAISED, UNSCORED

FORMER_DEFAULTS: dict[str, Any] = {
    "algo": "nsga2",
    "ge.syntax": 1,
    "cnn.rules": 1,
    "cnn.edition": 1,
    "table.rules": 1,
    "table.margin": 0,
    "nsga2.distinct": False,  # but True for a table under the default preset, which still suggests it
    **{f"{engine}.distinct": False for engine in ("spea2", "moead", "smsemoa", "emoea")},
    **{f"pymoo:{engine}.distinct": False for engine in ("nsga3", "agemoea", "rvea")},
    "dbea.strict": False,
    "real.repair": False,
}
"""The defaults of version 1 that have changed since, in the keys of `--set`. What began with them goes on with them."""


def checkpoint_from_version_1(saved: dict[str, Any]) -> dict[str, Any]:
    """Version 1 had no log. It counted a child as soon as it was scored, and had no status for one that was not."""
    loop, status, reasons = saved["loop"], saved["columns"]["status"], dict(saved["reasons"])
    told, scored, bred, cursor = loop["clock"].tolist()
    tally, outcomes = np.append(loop["tally"], 0), list[Any]()
    for birth, slot in enumerate(loop["free"][cursor : cursor + bred - told].tolist(), told):
        rows = saved["live"] == slot
        if birth >= scored:
            status[rows] = UNSCORED
            continue
        tally[status[rows][0]] -= 1
        if status[rows][0] == RAISED:
            reason = next(reason for reason in reversed(reasons) if reasons[reason])
            reasons[reason] -= 1
            outcomes.append([slot, [], [], reason])
    return saved | {
        "defaults": {**FORMER_DEFAULTS, "batch": 1},
        "code": None,
        "loop": loop | {"clock": np.array([told, bred, cursor]), "tally": tally},
        "columns": saved["columns"] | {"seconds": np.full(len(status), np.nan)},
        "reasons": reasons,
        "outcomes": outcomes,
        "log": [],
        "repair": {},
        "stall": [],
    }
