"""Refuses a harness that would load, and then silently lack a part that its author wrote."""

import ast
import sys
from types import FunctionType

from . import folder

DECORATORS = "on_start", "before_model", "after_model", "before_tool", "after_tool", "on_stop", "on_learn"


def refuse_hidden_modules(main: str) -> None:
    """The library comes first here, so a module with one of its names could never be imported."""
    for entry in folder.list_folder():
        name = entry.removesuffix(".py")
        is_module = entry != name or f"{folder.ROOT}/{entry}/__init__.py" in folder.files
        if is_module and entry != main and name in sys.stdlib_module_names:
            raise ImportError(f"{entry} has the name of a module of the standard library; rename it")


def refuse_undecorated_hooks(registered: list[object]) -> None:
    """Looks for a plain function that has a decorator's name, and that nothing has registered or refers to."""
    for module in list(sys.modules.values()):
        names = getattr(module, "__dict__", {})
        if not folder.is_authors(names.get("__file__")):
            continue
        for name in DECORATORS:
            function = names.get(name)
            if not isinstance(function, FunctionType) or function in registered:
                continue
            file, line = function.__code__.co_filename, function.__code__.co_firstlineno
            if folder.is_authors(file) and is_unused(name, file, line):
                raise RuntimeError(
                    f"{name} ({folder.relative(file)}:{line}) would never run; "
                    f"write @harness.{name} above it, or give it another name"
                )


def is_unused(name: str, file: str, line: int) -> bool:
    """Reports whether the function at that line has this name and no decorator, and no source mentions it."""
    found = False
    for path, content in folder.files.items():
        if not path.endswith(".py") or not folder.is_authors(path) or name.encode() not in bytes(content):
            continue
        try:
            tree = ast.parse(bytes(content))
        except SyntaxError:  # nothing has imported this file
            continue
        for node in ast.walk(tree):
            match node:
                case ast.FunctionDef() | ast.AsyncFunctionDef() if (path, node.lineno, node.name) == (file, line, name):
                    found = True  # a decorated function's code starts on an earlier line than its node
                case ast.Attribute(value=ast.Name("harness")):
                    pass  # the decorator itself
                case ast.Name(word) | ast.Attribute(attr=word) | ast.Constant(word) | ast.alias(word) if word == name:
                    return False
    return found
