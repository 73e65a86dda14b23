"""An editor reads the source and runs nothing, so it has help only for a `def` with a docstring."""

import ast
import functools
import importlib
import inspect
import operator
from pathlib import Path

import pytest

import graphbuilder as gb
from graphbuilder.extend import PRIMITIVES
from helpers import node

SUBMODULES = "nn fft linalg random tree extend onnx models debug conformance stablehlo"
MODULES = ["graphbuilder", *(f"graphbuilder.{name}" for name in SUBMODULES.split())]
OPERATORS = {name for name in dir(operator) if name.startswith("__")} - set(dir(object))
OPERATORS |= {"__r" + name[2:] for name in OPERATORS} | {"__eq__", "__ne__", "__lt__", "__le__"}
OPERATORS |= {"__gt__", "__ge__"}
PACKAGE = Path(gb.__file__).parent


@functools.cache
def definitions(file):
    """The functions, classes and methods that a file spells out, by their qualified names."""

    def inside(statements, prefix):
        for statement in statements:
            if isinstance(statement, ast.FunctionDef | ast.ClassDef):
                found[prefix + statement.name] = statement
            if isinstance(statement, ast.ClassDef):
                inside(statement.body, f"{prefix}{statement.name}.")
            if isinstance(statement, ast.If):
                inside(statement.body, prefix)

    found = {}
    inside(ast.parse(Path(file).read_text()).body, "")
    return found


def has_help(file, name):
    return name in definitions(file) and bool(ast.get_docstring(definitions(file)[name]))


def file_of(member):
    """The file of ours that holds the code of a function, method or property, if one does."""
    for wrapper in "fget", "func", "__func__":
        member = getattr(member, wrapper, member)
    code = getattr(inspect.unwrap(member), "__code__", None)
    return code.co_filename if code and PACKAGE in Path(code.co_filename).parents else None


def without_help(name, value):
    if not inspect.isclass(value):
        if (file := file_of(value)) and not has_help(file, value.__name__):
            yield name
        return
    for kind in value.__mro__:
        if not kind.__module__.startswith("graphbuilder."):
            continue
        file = inspect.getfile(kind)
        if kind is value and not has_help(file, kind.__name__):
            yield kind.__name__
        for key, member in vars(kind).items():
            is_public = key in OPERATORS or not key.startswith("_")
            if is_public and file_of(member) and not has_help(file, f"{kind.__name__}.{key}"):
                yield f"{kind.__name__}.{key}"


@pytest.mark.parametrize("module", MODULES)
def test_what_a_module_exports_has_help(module):
    module = importlib.import_module(module)
    names = [x for name in module.__all__ for x in without_help(name, getattr(module, name))]
    assert not names, " ".join(names)


def test_an_updater_has_help():
    assert not list(without_help("Updater", type(node(3).at[0])))


def test_what_a_factory_makes_has_none():
    assert list(without_help("rule", PRIMITIVES["add"].rule)) == ["rule"]


def test_a_method_takes_the_arguments_of_its_function():
    shared = {name for name in vars(gb.Node) if name in gb.__all__} - {"reshape", "transpose"}
    methods = {name: method for name in shared if inspect.isfunction(method := vars(gb.Node)[name])}
    assert len(methods) >= 19
    for name, method in methods.items():
        own, its = (inspect.signature(f).parameters.values() for f in (method, getattr(gb, name)))
        assert list(own)[1:] == list(its)[1:], name
