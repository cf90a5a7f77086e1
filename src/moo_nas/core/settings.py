"""Settings are frozen dataclasses, converted and checked once, when they are made."""

import dataclasses
import functools
import math
import numbers
import types
import typing
from collections.abc import KeysView, Mapping
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from moo_nas.core.errors import UserError, unknown

_TRUTH = {
    "true": True,
    "yes": True,
    "on": True,
    "1": True,
    "false": False,
    "no": False,
    "off": False,
    "0": False,
}


def setting(default: Any, about: str, low: float = -math.inf, high: float = math.inf) -> Any:
    """A dataclass field with its description and, for a number, its inclusive range."""
    return dataclasses.field(default=default, metadata={"about": about, "low": low, "high": high})


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """Base of everything configurable. Values may arrive as text, as they do from `--set`."""

    def __post_init__(self) -> None:
        hints = _hints(typing.cast(Any, type(self)))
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
        cls.check_names(values)
        return cls(**values)

    @classmethod
    def names(cls) -> KeysView[str]:
        return dict.fromkeys(field.name for field in dataclasses.fields(cls)).keys()

    @classmethod
    def check_names(cls, values: Mapping[str, Any]) -> None:
        for name in values:
            if name not in cls.names():
                raise unknown(f"{cls.__name__} setting", name, cls.names())

    def values(self) -> dict[str, Any]:
        """Every setting by name."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Plugin(Settings):
    """Settings that remember which the user gave, so that a preset fills only the others."""

    name: ClassVar[str] = ""
    """Its name in the registry, and the prefix of its settings in `--set`."""
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__.lower())

    def __new__(cls, **given: Any) -> Self:
        cls.check_names(given)
        plugin = super().__new__(cls)
        vars(plugin)["_given"] = given
        return plugin

    @property
    def label(self) -> str:
        """What results call it."""
        return self.name

    def configured(self, preset: str, suggested: Mapping[str, Any], chosen: Mapping[str, Any]) -> Self:
        """A copy with, from weakest to strongest: its preset, the problem's suggestions, its own settings, `chosen`.

        Both mappings are in the keys of `--set`; keys that belong to others are passed over.
        """
        values = {
            **self.presets.get(preset, {}),
            **self._own(suggested),
            **vars(self)["_given"],
            **self._own(chosen),
        }
        return type(self)(**values)

    def identity(self, space: Any) -> dict[str, Any]:
        """What a stored run must match to be continued."""
        return self.values()

    def _own(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        return {name: settings[name] for name in self.values() if name in settings} | section(settings, self.name)


def section(settings: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    """The settings whose keys start with `prefix` and a dot, without those."""
    return {key.removeprefix(f"{prefix}."): value for key, value in settings.items() if key.startswith(f"{prefix}.")}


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
