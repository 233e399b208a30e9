"""The exceptions that an author may catch or raise."""

from .. import abi


class EffectError(Exception):
    """The host could not carry out an effect. `kind` says why.

    If a hook does not catch it, the harness faults. If a tool does not, the model is told, since the cause is often an
    argument of its own, such as the path of a file that does not exist.
    """

    def __init__(self, kind: abi.ErrorKind, message: str) -> None:
        super().__init__(message)
        self.kind: abi.ErrorKind = kind
        self.message = message


class FileNotFound(EffectError, FileNotFoundError):
    """The EffectError of kind "not_found". It can also be caught as Python's own."""


class ToolError(Exception):
    """Raise this in a tool to tell the model that its call failed."""
