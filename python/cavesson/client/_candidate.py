"""The forms that a candidate can take, and how each becomes a path for the program."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

Language: TypeAlias = Literal["python", "go", "rust"]

SUFFIXES: dict[Language, str] = {"python": ".py", "go": ".go", "rust": ".rs"}


@dataclass(frozen=True)
class Source:
    """A harness that is the text of one file."""

    text: str
    language: Language = "python"

    def __post_init__(self) -> None:
        if self.language not in SUFFIXES:
            raise ValueError(f"the language is {self.language!r}; use one of {', '.join(SUFFIXES)}")


Candidate: TypeAlias = str | Source | Mapping[str, str | bytes] | os.PathLike[str]
"""Python source; source in any language; a folder's files, by name; or the path of a file, a folder or a module."""


def language_of(file: str | os.PathLike[str]) -> Language:
    """Returns the language that a source file's name shows."""
    for language, suffix in SUFFIXES.items():
        if Path(file).suffix == suffix:
            return language
    raise ValueError(f"{file} is not one source file; name a file that ends in {', '.join(SUFFIXES.values())}")


def check(candidate: Candidate) -> None:
    """Raises for a mistake of the caller's, which would otherwise be scored as the candidate's."""
    if isinstance(candidate, str):
        if _looks_like_path(candidate):
            raise ValueError(
                f"a str is taken as Python source, but {candidate!r} looks like a path; pass it as a Path or a Source"
            )
    elif isinstance(candidate, Mapping):
        for name in candidate:
            _check_name(name, candidate)
    elif not isinstance(candidate, Source | os.PathLike):
        raise TypeError(f"a candidate is a str, a Source, a dict of files or a Path, not {type(candidate).__name__}")


def _looks_like_path(text: str) -> bool:
    if "\n" in text:
        return False
    return os.path.exists(text) or (" " not in text and text.endswith((*SUFFIXES.values(), ".wasm")))


def _check_name(name: str, files: Mapping[str, object]) -> None:
    parts = name.split("/")
    if "\0" in name or any(part in ("", ".", "..") for part in parts):
        raise ValueError(f"{name!r} is not a file inside the candidate's folder; use a name such as 'tools/search.py'")
    for depth in range(1, len(parts)):
        folder = "/".join(parts[:depth])
        if folder in files:
            raise ValueError(f"{folder!r} is a file of the candidate, and also a folder of {name!r}; rename one")


def place(candidate: Candidate, scratch: Path) -> Path:
    """Returns the absolute path of a checked candidate, which it writes into scratch unless it is on disk already."""
    if isinstance(candidate, str):
        candidate = Source(candidate)
    if isinstance(candidate, Source):
        file = scratch / f"candidate{SUFFIXES[candidate.language]}"
        _write(file, candidate.text)
        return file
    if isinstance(candidate, Mapping):
        folder = scratch / "candidate"
        folder.mkdir()
        for name, content in candidate.items():
            _write(folder / name, content)
        return folder
    return Path(candidate).absolute()


def _write(file: Path, content: str | bytes) -> None:
    if isinstance(content, str):
        # A model's reply can hold half of a surrogate pair. The build then refuses it, as the candidate's fault.
        content = content.encode("utf-8", "surrogatepass")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)
