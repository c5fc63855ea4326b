"""The `docstrings` data set: real English with natural near-duplicates, and no download."""

import ast
import gc
import re
import sys
import sysconfig
import warnings
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import msgspec
import xxhash

from simcore.files import atomic, cache_folder

PACKAGES = ("numpy", "scipy", "pandas", "matplotlib")
# Raise this when the same sources would give other sentences.
FORMAT = 1

_SKIPPED_FOLDERS = {"test", "tests", "idle_test", "site-packages", "dist-packages", "__pycache__"}
_DEFINITIONS = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
_SENTENCE_END = re.compile(r"(?<=[.?!])(?<!e\.g\.)(?<!i\.e\.)\s+(?=[A-Z])")
# An underline, a directive, or a parameter's name and type.
_NOT_PROSE = re.compile(r"^\s*([-=~]{3,}|\.\. .*|[*\w, ]+ : .*)\s*$", re.MULTILINE)
_MARKUP = re.compile(r":\w+:(?=`)|`+~?")
_SENTENCE = re.compile(r"[A-Z][^{}\\|=<>]{24,300}[.?!]")


def sentences() -> list[str]:
    """The distinct sentences in the docstrings of the standard library and `PACKAGES`, sorted."""
    versions = repr([FORMAT, sys.version, *map(version, PACKAGES)])
    path = cache_folder("docstrings") / f"{xxhash.xxh3_64_hexdigest(versions.encode())}.json"
    with suppress(OSError, ValueError, msgspec.DecodeError):
        return msgspec.json.decode(path.read_bytes(), type=list[str])

    # The collector would walk the growing syntax trees again and again, and they hold no cycles.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        found = sorted({sentence for file in _sources() for sentence in sentences_in(file)})
    finally:
        if was_collecting:
            gc.enable()
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic(path) as scratch:
            scratch.write_bytes(msgspec.json.encode(found))
    return found


def _sources() -> Iterator[Path]:
    specs = filter(None, map(find_spec, PACKAGES))
    folders = [Path(sysconfig.get_path("stdlib")), *(Path(str(s.origin)).parent for s in specs)]
    while folders:
        for path in folders.pop().iterdir():
            if path.suffix == ".py":
                yield path
            elif path.name not in _SKIPPED_FOLDERS and path.is_dir():
                folders.append(path)


def sentences_in(file: Path) -> Iterator[str]:
    source = file.read_bytes()
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes: list[ast.AST] = [ast.parse(source)] if b'"""' in source else []
    except SyntaxError:
        return
    while nodes:
        node = nodes.pop()
        if isinstance(node, _DEFINITIONS):
            nodes += node.body
            yield from _prose(ast.get_docstring(node, clean=False) or "")


def _prose(docstring: str) -> Iterator[str]:
    for paragraph in re.split(r"\n\s*\n", _NOT_PROSE.sub("", docstring)):
        if ">>>" not in paragraph:
            for sentence in _SENTENCE_END.split(" ".join(_MARKUP.sub("", paragraph).split())):
                if _SENTENCE.fullmatch(sentence) and sentence.isprintable():
                    yield sentence
