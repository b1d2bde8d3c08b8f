"""Typed TOML files."""

import difflib
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import msgspec

from cismo.errors import CismoError
from cismo.io.files import read_text


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads("\n".join(read_text(path).splitlines()))
    except tomllib.TOMLDecodeError as error:
        raise CismoError(
            f'{path} is not valid TOML: {error}. Text needs straight quotes, as in mask = "none".'
        ) from None


def check_keys(table: Mapping[str, Any], known: Collection[str], origin: object) -> None:
    for key in table:
        if key not in known:
            close = difflib.get_close_matches(key.lower(), known, 1)
            hint = f"did you mean {close[0]}?" if close else f"the keys are {', '.join(sorted(known))}."
            raise CismoError(f"{origin}: unknown key {key}; {hint}")


def convert(value: Any, kind: Any, origin: object) -> Any:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise CismoError(f"{origin}: {str(error).replace('`', '').replace('$.', '')}.") from None
