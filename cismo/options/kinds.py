"""The types that options may have, and holding a value to its type."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Protocol, Union, get_args, get_origin, runtime_checkable

# The classes that these protocols stand for lie in higher layers or in other libraries. Messages quote the docstrings.


@runtime_checkable
class OpenStore(Protocol):
    """what `build` or `load` returned"""

    def rows_in(self, part: int) -> Any: ...


@runtime_checkable
class DataFrame(Protocol):
    """a DataFrame"""

    def itertuples(self) -> Any: ...


@runtime_checkable
class AnnotatedCounts(Protocol):
    """an AnnData"""

    def obs_names_make_unique(self) -> None: ...


@runtime_checkable
class NamedValues(Protocol):
    """a dict or Series of numbers"""

    def items(self) -> Iterable[tuple[Any, Any]]: ...


@runtime_checkable
class FoundMotifs(Protocol):
    """a result of `motifs`"""

    def as_library(self) -> Sequence[Any]: ...


@runtime_checkable
class CountMatrix(Protocol):
    """a matrix"""

    @property
    def frequencies(self) -> Any: ...


@runtime_checkable
class FittedModel(Protocol):
    """a result of `modules`"""

    @property
    def saved(self) -> Any: ...


PathLike = str | Path
Input = PathLike | OpenStore | Mapping[str, str]
Genes = PathLike | DataFrame | Iterable[object]
GeneSets = Mapping[Any, Iterable[object]]
Expression = PathLike | DataFrame | NamedValues
LibraryItem = PathLike | FoundMotifs | CountMatrix
Library = LibraryItem | Sequence[LibraryItem]
Range = int | str | Sequence[int]

_NAMES = {str: "text", Path: "a path", int: "a whole number", float: "a number", bool: "true or false"}


class WrongKind(Exception):
    pass


def alternatives(kind: Any) -> list[Any]:
    """The members of a union but None; else the type itself."""
    members = get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)
    return [member for member in members if member is not NoneType]


def conform(value: Any, kind: Any) -> Any:
    """`value` in the plain form of the first alternative of `kind` that it fits: NumPy's numbers become Python's, and
    collections become lists. One item stands for a Sequence of one."""
    if isinstance(value, list) and Iterable[object] in alternatives(kind):
        return _names(value)  # at once, since a batch makes options for thousands of gene lists
    for alternative in alternatives(kind):
        try:
            return _conform_to_one(value, alternative)
        except WrongKind:
            continue
    raise WrongKind


def _conform_to_one(value: Any, kind: Any) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    is_collection = isinstance(value, Iterable) and not isinstance(value, str | bytes)
    is_boolean = type(value).__name__ == "bool"  # NumPy's too
    if origin is Literal and isinstance(value, str) and value in arguments:
        return value
    if origin is Iterable and is_collection and not isinstance(value, Mapping):
        return _names(list(value))
    if origin is Sequence:
        return [conform(item, arguments[0]) for item in (value if is_collection else [value])]
    if origin is Mapping and isinstance(value, Mapping):
        return {conform(key, arguments[0]): conform(item, arguments[1]) for key, item in value.items()}
    if kind is bool and is_boolean:
        return bool(value)
    if kind in (int, float):
        if is_boolean or not isinstance(value, Integral if kind is int else Real):
            raise WrongKind
        return kind(value)
    if kind is Any or (origin is None and isinstance(value, kind)):
        return value
    raise WrongKind


def _names(items: list[object]) -> list[object]:
    if items and isinstance(items[0], list | tuple | set):
        raise WrongKind
    return items


def describe_kind(kind: Any) -> str:
    """In words, such as "a path or a list"."""
    members = alternatives(kind)
    if Path in members and str in members:
        members.remove(str)
    members.sort(key=lambda member: member == GeneSets)  # its words refer to those of a list of genes
    *others, last = (word for member in members for word in _words_for(member))
    return f"{', '.join(others)} or {last}" if others else last


def _words_for(kind: Any) -> list[str]:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Literal:
        return list(arguments)
    if origin is Mapping:
        return ["a dict of sequences" if arguments[1] is str else "a dict of such lists"]
    if origin is Iterable:
        return ["a list of names"]
    if origin is Sequence:
        items = {str: "text", int: "whole numbers", float: "numbers", PathLike: "paths"}
        return [f"a list of {items.get(arguments[0], 'such')}"]
    return ["anything" if kind is object else _NAMES.get(kind) or kind.__doc__]
