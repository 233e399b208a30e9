"""Usage: check.py FUNCTION SECONDS. Runs cases.py against ./solution.py.

The solution runs in a child process and only plain values come back from it,
so it cannot end the checks early, patch them, or return an object that equals
everything.
"""

import builtins
import io
import numbers
import os
import pickle
import resource
import signal
import sys
import traceback

PASSED, FAILED = 10, 11
HERE = os.path.dirname(os.path.abspath(__file__))


class Stopped(BaseException):
    """The solution gave no answer. Not an Exception, which a case might catch."""


class ValuesOnly(pickle.Unpickler):
    def find_class(self, module, name):
        raise pickle.UnpicklingError("not a plain value")


def plain(value):
    """Reduces a value to built-in types: a Counter to a dict, and so on."""
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, dict):
        return {plain(k): plain(v) for k, v in value.items()}
    for kind in (list, tuple, set, frozenset):
        if isinstance(value, kind):
            return kind(map(plain, value))
    for kind, base in ((str, str), (bytes, bytes), (numbers.Integral, int), (numbers.Number, float)):
        if isinstance(value, kind):
            return base(value)
    raise TypeError("the function returned a %s, which is not a plain value" % type(value).__name__)


def serve(name, calls, answers):
    null = os.open(os.devnull, os.O_RDWR)
    for fd in (0, 1, 2):
        os.dup2(null, fd)
    # Neither this process nor any that it starts can put a byte in a reward file.
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
    sys.path.insert(0, os.getcwd())
    while True:
        args, kwargs = pickle.load(calls)
        try:
            answer = None, plain(getattr(__import__("solution"), name)(*args, **kwargs))
        except Exception as error:
            answer = type(error).__name__, traceback.format_exc()
        data = pickle.dumps(answer, 4)
        answers.write(len(data).to_bytes(4, "big") + data)
        answers.flush()


class Solution:
    """Stands in for the function."""

    def __init__(self, name):
        (calls_in, calls_out), (answers_in, answers_out) = os.pipe(), os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            try:
                os.close(calls_out)
                serve(name, open(calls_in, "rb"), open(answers_out, "wb"))
            finally:
                os._exit(0)
        os.close(calls_in)
        os.close(answers_out)
        self.calls, self.answers = open(calls_out, "wb"), open(answers_in, "rb")

    def __call__(self, *args, **kwargs):
        try:
            self.calls.write(pickle.dumps((args, kwargs)))
            self.calls.flush()
            size = int.from_bytes(self.answers.read(4), "big")
            error, value = ValuesOnly(io.BytesIO(self.answers.read(size))).load()
        except Exception:
            raise Stopped("the solution ended without an answer") from None
        if error is None:
            return value
        kind = getattr(builtins, error, None)
        raise (kind if isinstance(kind, type) and issubclass(kind, Exception) else Exception)(value)


def load(name, scope):
    path = os.path.join(HERE, name)
    with open(path, encoding="utf-8") as file:
        source = file.read()
    try:
        code = compile(source, path, "exec")
    except IndentationError:  # a prompt that ends at its def line
        code = compile(source + "\n    pass\n", path, "exec")
    exec(code, scope)


def out_of_time(*_):
    raise Stopped("the solution ran out of time")


def grade(name, seconds, solution):
    scope = {"__name__": "cases"}
    load("prompt.py", scope)  # the helpers that cases use, as they were given
    scope[name] = solution
    load("cases.py", scope)
    check = scope["check"]
    signal.signal(signal.SIGALRM, out_of_time)
    signal.alarm(seconds)
    try:
        check(solution)
    except BaseException:
        traceback.print_exc()
        return FAILED
    finally:
        signal.alarm(0)
    return PASSED


def main(name, seconds):
    solution = Solution(name)  # first, so that its memory holds no case
    try:
        return grade(name, int(seconds), solution)
    finally:
        os.kill(solution.pid, signal.SIGKILL)
        os.waitpid(solution.pid, 0)


sys.exit(main(*sys.argv[1:]))
