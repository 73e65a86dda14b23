"""Checked access to the settings in a model's JSON files."""

from __future__ import annotations

import json
import sys
from collections.abc import Collection, Mapping
from typing import Any, NoReturn

import graphbuilder as gb

#: The limit of the counts that size a table before any weight can show them to be wrong.
MAX_TABLE_SIZE = 2**20


class Settings:
    """A JSON object whose errors name the file and the key. A null counts as absent."""

    def __init__(self, origin: str, values: Mapping[str, Any]) -> None:
        self.origin = origin
        self.values = {key: value for key, value in values.items() if value is not None}

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def count(
        self, key: str, default: int | None = None, most: float = sys.float_info.max, least: int = 1
    ) -> int:
        value = self.values.get(key, default)
        if type(value) is not int or value < least:
            self.reject(key, "a positive integer" if least else "an integer that is not negative")
        if value > most:
            self.reject(key, f"at most {most}")
        return value

    def number(self, key: str, default: float | None = None) -> float:
        value = self.values.get(key, default)
        if not isinstance(value, int | float) or not 0 < value <= sys.float_info.max:
            self.reject(key, "a positive number")
        return float(value)

    def numbers(self, key: str, count: int) -> list[float]:
        value = self.values.get(key)
        if not isinstance(value, list) or len(value) != count:
            self.reject(key, f"a list of {count} numbers")
        return [Settings(self.origin, {key: each}).number(key) for each in value]

    def flag(self, key: str, default: bool = False) -> bool:
        value = self.values.get(key, default)
        if not isinstance(value, bool):
            self.reject(key, "true or false")
        return value

    def table(self, key: str) -> dict[str, Any]:
        value = self.values.get(key, {})
        if not isinstance(value, dict):
            self.reject(key, "an object")
        return value

    def ids(self, key: str) -> frozenset[int]:
        value = self.values.get(key, [])
        ids = value if isinstance(value, list) else [value]
        if any(type(token) is not int for token in ids):
            self.reject(key, "an integer or a list of them")
        return frozenset(ids)

    def strings(self, key: str) -> tuple[str, ...]:
        value = self.values.get(key, [])
        strings = value if isinstance(value, list) else [value]
        if not all(isinstance(each, str) and each for each in strings):
            self.reject(key, "a string or a list of them")
        return tuple(strings)

    def choice(self, key: str, choices: Collection[str], default: str | None = None) -> str:
        value = self.values.get(key, default)
        if not isinstance(value, str):
            self.reject(key, f"one of {', '.join(choices)}")
        if value not in choices:
            self.refuse(key, f"; the choices are {', '.join(choices)}")
        return value

    def per_layer(self, key: str, choices: Collection[str], default: list[str]) -> list[str]:
        """A choice for each layer, of which there are as many as in `default`."""
        value = self.values.get(key, default)
        if not isinstance(value, list) or len(value) != len(default):
            self.reject(key, f"a list with an entry for each of the {len(default)} layers")
        if any(str(choice) not in choices for choice in value):
            self.refuse(key, f"; the choices are {', '.join(choices)}")
        return list(map(str, value))

    def require_neutral(self, neutral: Mapping[str, Any]) -> None:
        """Refuses each of these settings unless it has the value at which it does nothing."""
        for key, value in neutral.items():
            if self.values.get(key, value) != value:
                self.refuse(key)

    def reject(self, key: str, expected: str) -> NoReturn:
        found = json.dumps(self.values[key]) if key in self else "missing"
        raise gb.ModelError(f"{self.origin}: {key} is {found}, but must be {expected}")

    def refuse(self, key: str, hint: str = "") -> NoReturn:
        value = json.dumps(self.values[key])
        raise gb.UnsupportedError(f"{self.origin}: {key} = {value} is not supported{hint}")
