"""Refusing to mix results that were made under different settings."""

import dataclasses
import json
from collections.abc import Mapping
from typing import Any

from moo_nas.analysis.records import ProblemRecord
from moo_nas.core.errors import UserError
from moo_nas.study.grid import spelt


def plain(value: Any) -> Any:
    """As it would be read back from a study's folder."""
    return json.loads(json.dumps(value, default=lambda other: getattr(other, "tolist", other.__str__)()))


def check_same(before: Mapping[str, Any], now: Mapping[str, Any], subject: str, fix: str) -> None:
    for name in {**before, **now}:
        old, new = before.get(name), now.get(name)
        if isinstance(old, dict) and isinstance(new, dict):
            check_same(old, new, subject, fix)
        elif old != new:
            raise UserError(f"{subject} at {name} = {spelt(old)[:80]}, not {spelt(new)[:80]}.\n{fix}")


def check_same_problem(before: ProblemRecord, now: ProblemRecord, owner: str) -> None:
    first, second = (
        {"objectives": each.objectives, "maximise": each.maximise, "reference": each.reference} | each.data
        for each in (before, now)
    )
    fix = "All methods must meet the same problem. Keep that setting, or start a study in another folder."
    check_same(first, second, f"{owner} has {now.name}", fix)


def shared(before: ProblemRecord, now: ProblemRecord, owner: str) -> ProblemRecord:
    """What two descriptions have in common. A sweep may change a problem, but not its objectives."""
    data = {key: value for key, value in before.data.items() if now.data.get(key) == value}
    common = dataclasses.replace(before, data=data)
    check_same_problem(common, dataclasses.replace(now, data=data), owner)
    return common
