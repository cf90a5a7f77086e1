"""Settings are frozen dataclasses, converted and checked once, when they are made."""

import dataclasses
import functools
import math
import numbers
import types
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from moo_nas.core.errors import UserError, unknown

_TRUTH = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


def setting(default: Any, about: str, low: float = -math.inf, high: float = math.inf) -> Any:
    """A dataclass field with its description and, for a number, its inclusive range."""
    return dataclasses.field(default=default, metadata={"about": about, "low": low, "high": high})


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """Base of everything configurable. Values may arrive as text, as they do from `--set`."""

    def __post_init__(self) -> None:
        hints = _hints(type(self))
        for field in dataclasses.fields(self):
            value = _convert(field.name, getattr(self, field.name), hints[field.name])
            low, high = field.metadata.get("low", -math.inf), field.metadata.get("high", math.inf)
            if isinstance(value, int | float) and not low <= value <= high:
                allowed = f"at least {low:,}" if high == math.inf else f"between {low:,} and {high:,}"
                raise UserError(f"{field.name} must be {allowed}, not {value}.")
            object.__setattr__(self, field.name, value)

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """Build from a user's values; a misspelt name is refused with the right one."""
        known = [field.name for field in dataclasses.fields(cls)]
        for name in values:
            if name not in known:
                raise unknown(f"{cls.__name__} setting", name, known)
        return cls(**values)

    def values(self) -> dict[str, Any]:
        """Every setting by name."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}


@functools.cache
def _hints(settings: type) -> dict[str, Any]:
    return typing.get_type_hints(settings)


def _convert(name: str, value: Any, hint: Any) -> Any:
    """`value` as the type `hint`. Types that have no spelling as text pass through."""
    origin, options = typing.get_origin(hint), typing.get_args(hint)
    text = value.strip().lower() if isinstance(value, str) else None
    if origin in (types.UnionType, typing.Union):
        if type(None) in options and (value is None or text == "none"):
            return None
        others = [option for option in options if option is not type(None)]
        return _convert(name, value, others[0]) if len(others) == 1 else value
    if origin is Literal:
        if (choice := value if text is None else text) not in options:
            raise unknown(name, str(value), map(str, options))
        return choice
    if origin is tuple:
        items = [item.strip() for item in value.split(",")] if isinstance(value, str) else value
        items = items if isinstance(items, typing.Iterable) else [items]
        return tuple(_convert(name, item, options[0]) for item in items)
    try:
        if hint is bool:
            return _TRUTH[str(value).strip().lower()]
        if hint is int:
            if not isinstance(value, numbers.Integral) and not float(value).is_integer():
                raise ValueError
            return int(value if isinstance(value, numbers.Integral) else float(value))
        return hint(value) if hint in (float, str, Path) else value
    except (KeyError, TypeError, ValueError):
        wanted = {bool: "true or false", int: "a whole number", float: "a number"}.get(hint, "a path")
        raise UserError(f"{name} must be {wanted}, not {value!r}.") from None
