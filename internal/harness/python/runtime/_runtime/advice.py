"""The next step after an exception that the harness did not catch."""

import sys
import traceback

from . import folder

GENERAL = "correct that line, or catch the exception"
NO_NETWORK = "a harness has no network, so call a model with harness.ask, or run a command with harness.exec"
NO_PROCESSES = "a harness cannot start a process, so run the command with harness.exec"
NO_THREADS = "a harness has one thread, so call the function directly"
NO_ENVIRONMENT = "a harness has no environment, so keep settings in its own files; harness.ask needs no key"
INSTALL = (
    "use the standard library, or copy a pure-Python package into the harness's folder "
    "with `pip install --target FOLDER NAME`"
)
IMPORT_THE_SDK = "write `from cavesson import harness`, and then names such as harness.on_start"

# For an exception that has passed through a file of the library whose path starts so.
FOR_LIBRARY = {
    "/lib/socket.py": NO_NETWORK,
    "/lib/urllib/request.py": NO_NETWORK,
    "/lib/asyncio/streams.py": NO_NETWORK,
    "/lib/subprocess.py": NO_PROCESSES,
    "/lib/asyncio/subprocess.py": NO_PROCESSES,
    "/lib/multiprocessing/": NO_PROCESSES,
    "/lib/threading.py": NO_THREADS,
    "/lib/tempfile.py": folder.READ_ONLY,
}
# For a module or an attribute that does not exist here.
FOR_MISSING = {"ssl": NO_NETWORK, "system": NO_PROCESSES, "popen": NO_PROCESSES, "fork": NO_PROCESSES}


def next_step(error: BaseException) -> str:
    """Returns advice, or "" for an error whose own message has it."""
    # Packages wrap what went wrong in exceptions of their own, so the first cause knows best.
    chain = [error]
    while not raised_by_author(chain[-1]):
        cause = chain[-1].__cause__ or chain[-1].__context__
        if cause is None or cause in chain:
            break
        chain.append(cause)
    for cause in reversed(chain[1:]):
        if (advice := advise(cause)) in (NO_NETWORK, NO_PROCESSES, NO_THREADS) or is_native(cause):
            return advice
    return advise(error)


def files_of(error: BaseException) -> list[str]:
    return [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]


def raised_by_author(error: BaseException) -> bool:
    return any(map(folder.is_authors, files_of(error)[-1:]))


def advise(error: BaseException) -> str:
    if isinstance(error, SyntaxError) and error.filename in folder.files:
        if "'utf-8' codec" in str(error) or "Non-UTF-8" in str(error):
            return "save the file as UTF-8"
        return f"write it as Python {sys.version_info.major}.{sys.version_info.minor} expects"
    if isinstance(error, SyntaxError) and "null bytes" in str(error):  # Python names no file for this one
        for path, content in folder.files.items():
            if path.endswith(".py") and 0 in content:
                return f"save {folder.relative(path)} as UTF-8"
    if isinstance(error, RecursionError):
        return "look for endless recursion, or use a loop"
    if isinstance(error, MemoryError):
        return "split the longest expression or chain of elif"
    files = files_of(error)
    if not files:
        return GENERAL
    if files[-1].startswith(("/lib/cavesson/", "/lib/_runtime/")):
        return ""
    if isinstance(error, ImportError | AttributeError) and error.name in FOR_MISSING:
        return FOR_MISSING[error.name]
    for file in files:
        for start, advice in FOR_LIBRARY.items():
            if file.startswith(start):
                return advice
    if isinstance(error, ImportError):
        return advise_on_import(error)
    if isinstance(error, AttributeError) and any(
        error.obj is sys.modules.get(name) for name in ("harness", "cavesson")
    ):
        return IMPORT_THE_SDK if error.name in dir(sys.modules["cavesson.harness"]) else GENERAL
    if isinstance(error, KeyError) and files[-1] == "<frozen os>":
        return NO_ENVIRONMENT
    if isinstance(error, OSError) and error.errno and error.filename:
        return folder.READ_ONLY
    return GENERAL


def is_native(error: BaseException) -> bool:
    """Reports whether an import failed on a module that the folder holds as machine code."""
    if not isinstance(error, ImportError) or not error.name:
        return False
    stem = "/" + error.name.rpartition(".")[2] + "."
    return any(stem in path and path.endswith((".so", ".pyd")) for path in folder.files)


def advise_on_import(error: ImportError) -> str:
    name = error.name or ""
    module = name.rpartition(".")[2]
    if is_native(error):
        return "it needs a native module, and a harness can import only pure Python, so do without this package"
    if name == "cavesson":
        return IMPORT_THE_SDK
    if "attempted relative import" in str(error):
        return "the harness's folder is no package, so import its modules by name, as in `import helper`"
    if "circular import" in str(error):
        return "write `import MODULE` in place of `from MODULE import NAME`, or move what both need to a third module"
    if not isinstance(error, ModuleNotFoundError) or not name:
        return GENERAL
    if module.startswith("test_") or module.endswith("_test") or module in ("conftest", "testdata"):
        return "a file with such a name is taken for a test, and left out of the harness, so rename it"
    if "." in name:
        return "check its name"
    if name in sys.stdlib_module_names:
        return "this part of the standard library needs native code that a harness lacks, so do without it"
    if len(folder.files) == 1:
        return INSTALL + "; for a module of your own, keep it beside harness.py, and name their folder as the harness"
    return INSTALL
