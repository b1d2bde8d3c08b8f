"""Kernels that are written once, in scalar Python: numba compiles them for the CPU, and this file makes CUDA of them.

Such a kernel has one loop over `threads(n)`, whose rounds are independent. It and its helpers may use numbers,
contiguous arrays, tuples and named tuples; `if`, `while` and `for` over a `range`; and the functions in _FUNCTIONS.
They may not allocate or slice, nor count an index from the end. C adds three rules:

- A variable lives in the block that first assigns it, and keeps that type.
- Integers have 32 bits unless an operand has 64, as `int(x)` does. Widen a float32 with `np.float64` before use.
- The calls within one expression come in any order.
"""

import ast
import inspect
from collections.abc import Callable, Iterator
from functools import cache
from itertools import count, pairwise
from textwrap import dedent
from types import ModuleType
from typing import Any

import numba
import numpy as np

from cismo.engine.device import C_TYPES, Device, Gpu, blocks

threads: Callable[[int], range] = numba.prange  # a plain range, as kernels are serial
MOST_THREADS = 1 << 30  # a thread adds their number to its own, in 32 bits. More is treated as too large for the card
_TYPE_NAMES = {dtype: name for name, dtype in C_TYPES.items()} | {np.bool_: "unsigned char"}
_FUNCTIONS: dict[Any, str] = {
    **{function: function.__name__ for function in (len, abs, min, max, np.floor, np.rint, np.sqrt)},
    **{dtype: f"static_cast<{name}>" for dtype, name in _TYPE_NAMES.items()},
    int: "static_cast<long long>",
    float: "static_cast<double>",
}
_VIEWS = {np.int64: "__double_as_longlong", np.float64: "__longlong_as_double"}
_OPERATORS = {
    ast.Add: "({} + {})",
    ast.Sub: "({} - {})",
    ast.Mult: "({} * {})",
    ast.Div: "((double){} / {})",
    ast.FloorDiv: "floor_divide({}, {})",
    ast.Mod: "modulo({}, {})",
    ast.LShift: "({} << {})",
    ast.RShift: "({} >> {})",
    ast.BitAnd: "({} & {})",
    ast.BitOr: "({} | {})",
    ast.BitXor: "({} ^ {})",
    ast.USub: "(-{})",
    ast.Not: "(!{})",
}
_COMPARISONS = {ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}


def launch(device: Device, kernel: Callable[..., None], n_threads: int, *arguments: Any) -> None:
    """Run a kernel whose loop over `threads` has this many rounds."""
    if not isinstance(device, Gpu):
        return kernel(*arguments)
    if n_threads > MOST_THREADS:
        raise MemoryError(f"{kernel.__name__} has more items than a GPU's thread can count")
    values: list[Any] = []
    source = _kernel_source(kernel, tuple(_flatten(argument, values) for argument in arguments))
    device.launch(source, kernel.__name__, (blocks(n_threads, 128),), *values, threads=128)


@cache
def with_helpers(file: str, *helpers: Callable[..., Any]) -> str:
    """A CUDA file, for `Gpu.launch`, that may call these as `py::name`."""
    definitions: dict[Any, str] = {}
    for function in helpers:
        _define(function, definitions)
    return f'{_in_namespace(definitions)}#include "{file}"\n'


def _flatten(argument: Any, values: list[Any]) -> tuple[Any, ...]:
    """Append an argument's pointers and numbers to `values`, and return its form."""
    if isinstance(argument, tuple):
        return type(argument), *(_flatten(item, values) for item in argument)
    if getattr(argument, "ndim", 0):
        values += [argument.view(np.uint8) if argument.dtype == bool else argument, *argument.shape]
        return argument.dtype.type, argument.ndim
    values.append(argument)
    return np.float64 if isinstance(argument, float) else np.int32, 0


@cache
def _kernel_source(kernel: Callable[..., None], forms: tuple[Any, ...]) -> str:
    definitions: dict[Any, str] = {}
    parameters: list[str] = []

    def parameter(kind: str) -> str:
        parameters.append(f"{kind} p{len(parameters)}")
        return f"p{len(parameters) - 1}"

    def rebuilt(form: tuple[Any, ...]) -> str:
        if issubclass(form[0], tuple):
            maker = "tuple" if form[0] is tuple else _define(form[0], definitions)
            return f"py::{maker}({', '.join(map(rebuilt, form[1:]))})"
        kind, n_axes = _TYPE_NAMES[form[0]], form[1]
        if not n_axes:
            return parameter(kind)
        data, shape = parameter(f"{kind}*"), ", ".join(parameter("int") for _ in range(n_axes))
        return f"py::View<{kind}, {n_axes}>{{{data}, {{{shape}}}}}"

    name, arguments = _define(kernel, definitions), ", ".join(map(rebuilt, forms))
    entry = f'extern "C" __global__ void {name}({", ".join(parameters)}) {{ py::{name}({arguments}); }}\n'
    return _in_namespace(definitions) + entry


def _in_namespace(definitions: dict[Any, str]) -> str:
    return "\n".join(['#include "portable.cuh"', "namespace py {", *definitions.values(), "}\n"])


def _define(thing: Any, definitions: dict[Any, str]) -> str:
    """The name of a compiled function, or of a named tuple's maker. It is defined after all that it needs."""
    if thing not in definitions:
        if isinstance(thing, type):
            names = list(thing._fields)  # type: ignore[attr-defined]
            members = " ".join(f"T{number} {name};" for number, name in enumerate(names))
            body = [f"struct Fields {{ {members} }};", f"return Fields{{{', '.join(names)}}};"]
        else:
            (tree,) = ast.parse(dedent(inspect.getsource(thing.py_func))).body
            assert isinstance(tree, ast.FunctionDef)
            names = [argument.arg for argument in tree.args.args]
            body = list(_Translator(thing.py_func, definitions).block(tree.body, set(names)))
        kinds = ", ".join(f"class T{number}" for number in range(len(names)))
        parameters = ", ".join(f"T{number} {name}" for number, name in enumerate(names))
        head = f"template <{kinds}> __device__ __forceinline__ auto {thing.__name__}({parameters}) {{"
        definitions[thing] = "\n".join([head, *body, "}"])
    return thing.__name__


class _Translator:
    """Of one function's statements."""

    def __init__(self, function: Any, definitions: dict[Any, str]) -> None:
        self._globals = function.__builtins__ | function.__globals__
        self._locals, self._definitions, self._numbers = function.__code__.co_varnames, definitions, count()

    def block(self, statements: list[ast.stmt], outer: set[str]) -> Iterator[str]:
        """`outer` has the variables that are declared already."""
        declared = set(outer)
        for statement in statements:
            match statement:
                case ast.Expr(ast.Constant()):
                    pass
                case ast.Expr(call):
                    yield f"{self._text(call)};"
                case ast.Return(value):
                    yield f"return {self._text(value) if value else ''};"
                case ast.Break() | ast.Continue():
                    yield f"{ast.unparse(statement)};"
                case ast.Assign([ast.Tuple(targets)], value):
                    items = value.elts if isinstance(value, ast.Tuple) else [value]
                    held = [f"held{next(self._numbers)}" for _ in items]
                    yield from (f"auto {name} = {self._text(item)};" for name, item in zip(held, items, strict=True))
                    for place, target in enumerate(targets):
                        yield self._assignment(target, held[place] if held[1:] else f"{held[0]}[{place}]", declared)
                case ast.Assign([target], value):
                    yield self._assignment(target, self._text(value), declared)
                case ast.AugAssign(target, operator, value):
                    yield self._assignment(target, self._text(ast.BinOp(target, operator, value)), declared)
                case ast.If(test, body, otherwise):
                    yield from (f"if ({self._text(test)}) {{", *self.block(body, declared))
                    yield from ("} else {", *self.block(otherwise, declared), "}")
                case ast.While(test, body, []):
                    yield from (f"while ({self._text(test)}) {{", *self.block(body, declared), "}")
                case ast.For(ast.Name(name), ast.Call(over, limits, []), body, []):
                    yield from (self._loop(name, over, limits), *self.block(body, declared | {name}), "}")
                case _:
                    raise NotImplementedError(f"No CUDA for `{ast.unparse(statement)}`")

    def _assignment(self, target: ast.expr, value: str, declared: set[str]) -> str:
        if isinstance(target, ast.Subscript):
            return f"{self._element(target)} = {value};"
        name = self._text(target)
        is_new = name not in declared
        declared.add(name)
        return f"auto {name} = {value};" if is_new else f"assign({name}, {value});"

    def _loop(self, name: str, over: ast.expr, limits: list[ast.expr]) -> str:
        texts, end = list(map(self._text, limits)), f"end{next(self._numbers)}"
        if self._constant(over) is threads:
            start, stop, step = "(int)(blockIdx.x * blockDim.x + threadIdx.x)", texts[0], "gridDim.x * blockDim.x"
        elif self._constant(over) is range:
            start, stop, step = [*["0"] * (len(texts) == 1), *texts, "1"][:3]
        else:
            raise NotImplementedError(f"No CUDA for a loop over `{ast.unparse(over)}`")
        goes_on = f"{step} > 0 ? {name} < {end} : {name} > {end}"
        return f"for (decltype({start} + {stop}) {end} = {stop}, {name} = {start}; {goes_on}; {name} += {step}) {{"

    def _element(self, node: ast.Subscript) -> str:
        indices = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        return self._text(node.value) + "".join(f"[{self._text(index)}]" for index in indices)

    def _constant(self, node: ast.expr) -> Any:
        """What a literal or a global stands for, or else None."""
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name) if name not in self._locals:
                return self._globals[name]
            case ast.Attribute(base, name) if isinstance(module := self._constant(base), ModuleType):
                return getattr(module, name)
        return None

    def _text(self, node: ast.expr) -> str:
        if (value := self._constant(node)) is not None:
            return self._literal(value)
        match node:
            case ast.Name(name):
                return name
            case ast.Attribute(base, name):
                return f"{self._text(base)}.{name}"
            case ast.Subscript():
                return f"widened({self._element(node)})"
            case ast.Tuple(items):
                return f"tuple({', '.join(map(self._text, items))})"
            case ast.Call(ast.Attribute(number, "view"), [kind], []):
                return f"{_VIEWS[self._constant(kind)]}({self._text(number)})"
            case ast.Call(function, arguments, []):
                return f"{self._text(function)}({', '.join(map(self._text, arguments))})"
            case ast.BinOp(left, operator, right):
                return _OPERATORS[type(operator)].format(self._text(left), self._text(right))
            case ast.UnaryOp(sign, operand):
                return _OPERATORS[type(sign)].format(self._text(operand))
            case ast.BoolOp(joint, operands):
                return f"({(' && ' if isinstance(joint, ast.And) else ' || ').join(map(self._text, operands))})"
            case ast.Compare(left, signs, others):
                steps = zip(signs, pairwise(map(self._text, [left, *others])), strict=True)
                return f"({' && '.join(f'{a} {_COMPARISONS[type(sign)]} {b}' for sign, (a, b) in steps)})"
            case ast.IfExp(test, chosen, other):
                return f"({self._text(test)} ? {self._text(chosen)} : {self._text(other)})"
        raise NotImplementedError(f"No CUDA for `{ast.unparse(node)}`")

    def _literal(self, value: Any) -> str:
        if isinstance(value, bool):
            return str(value).lower()
        if isinstance(value, float):
            return f"({value.hex()})"
        if isinstance(value, int | np.uint64):
            return f"({value})" if isinstance(value, int) else f"{value}ull"
        return _FUNCTIONS.get(value) or _define(value, self._definitions)
