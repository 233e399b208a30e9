"""The events before and after a model call."""

from __future__ import annotations

from collections.abc import Iterable

from .. import abi
from ..abi import wire
from . import _check, _messages, _state, _tools
from ._event import Event, add_paragraph


class History:
    """One conversation. The host sends only what is new, and that stays encoded until a hook reads the history."""

    def __init__(self) -> None:
        self.unread: list[abi.BeforeModel] = []
        self.known: list[abi.Message] = wire.EMPTY

    def messages(self) -> list[abi.Message]:
        if self.unread:
            messages = [*self.known]
            for told in self.unread:
                if told.dropped:
                    del messages[-told.dropped :]
                messages += told.messages
            self.known, self.unread = wire.FrozenList(messages), []
        return self.known


class ModelRequest(Event):
    """A model call that the agent is about to make."""

    __slots__ = ("_history",)
    _told: abi.BeforeModel
    _history: History
    _part_type = abi.BeforeModelDecision
    _setters = {"messages": "replace(start, stop, messages) or append(message)"}

    @property
    def messages(self) -> list[abi.Message]:
        """The whole history, without the system prompt. Change it with `append` and `replace`."""
        return self._history.messages()

    @property
    def new(self) -> list[abi.Message]:
        """The messages that have joined the history since the last call."""
        return self._told.messages

    @property
    def tokens_used(self) -> int:
        """The input and output tokens of the episode so far."""
        return self._told.tokens_used

    @property
    def context_tokens(self) -> int:
        """The input and output tokens of the last call: about the size of the context."""
        return self._told.context_tokens

    @property
    def context_window(self) -> int:
        """The most input tokens that the model accepts, or 0 if that is not known."""
        return self._told.context_window

    def append(self, message: str | abi.Message) -> None:
        """Add a message, from the user if it is a str. It stays in the history, and keeps the prompt cache whole."""
        part: abi.BeforeModelDecision = self._decide()
        checked = _messages.check_message(message)
        part.append = [*part.append, checked]
        self._history.unread.append(abi.BeforeModel([checked]))

    def replace(self, start: int, stop: int, messages: str | abi.Message | Iterable[str | abi.Message] = ()) -> None:
        """Put messages in place of `self.messages[start:stop]`, for good.

        It may not part a tool call from its result, and it costs the provider's prompt cache from there on.
        """
        part: abi.BeforeModelDecision = self._decide()
        history = self._history.messages()
        replacement = [] if messages == () else _messages.check_messages(messages)
        first, last = _position(start, len(history)), _position(stop, len(history))
        if not 0 <= first <= last <= len(history):
            raise IndexError(
                f"replace({start}, {stop}) is outside a history of {len(history)} messages; "
                "check len(request.messages) first"
            )
        # The host applies edits before appends. To keep the order, messages that were appended so far become an edit.
        if part.append:
            end = len(history) - len(part.append)
            part.edits, part.append = [*part.edits, abi.HistoryEdit(end, end, part.append)], ()
        part.edits = [*part.edits, abi.HistoryEdit(first, last, replacement)]
        self._history.known = wire.FrozenList(history[:first] + replacement + history[last:])

    def append_once(self, message: str | abi.Message) -> None:
        """Send a message after the history, in this call only. It does not join `messages`."""
        part: abi.BeforeModelDecision = self._decide()
        part.append_once = [*part.append_once, _messages.check_message(message)]

    def append_system(self, text: str) -> None:
        """Add a paragraph to the system prompt, in this call only."""
        part: abi.BeforeModelDecision = self._decide()
        part.append_system = add_paragraph(part.append_system, _check.text("append_system's text", text))

    def replace_system(self, text: str) -> None:
        """Replace the system prompt, in this call only. What this hook appended stays."""
        part: abi.BeforeModelDecision = self._decide()
        part.system = _check.text("replace_system's text", text)

    def set_tools(self, tools: Iterable[str | _tools.ToolLike]) -> None:
        """Offer only these tools, in this call only: the agent's by name, and the harness's own. [] offers none."""
        part: abi.BeforeModelDecision = self._decide()
        keep, add = [], []
        for tool in _check.items("the tools", tools):
            if isinstance(tool, str):
                keep.append(tool)
            elif (own := _tools.as_tool(tool)).name in _state.episode_tools:
                keep.append(own.name)
            else:
                add.append(_tools.offer(own)._definition)
        part.tools = abi.ToolList(keep, add)

    def set_params(
        self,
        *,
        model: str | None = None,
        effort: abi.Effort | None = None,
        temperature: float | None = None,
        max_output_tokens: int | None = None,
    ) -> None:
        """Change how the model is called, in this call only. `model` is one of `Start.models`."""
        part: abi.BeforeModelDecision = self._decide()
        part.params = _check.params(model, effort, temperature, max_output_tokens, over=part.params)

    def set_effort(self, effort: abi.Effort) -> None:
        """Short for `set_params(effort=effort)`."""
        self.set_params(effort=effort)


def _position(index: object, length: int) -> int:
    if not isinstance(index, int):
        raise _check.wrong_type("each bound of replace", "an int", index, "call replace(start, stop, messages)")
    return index + length if index < 0 else index


class ModelReply(Event):
    """The outcome of a model call, which the agent has not seen yet."""

    __slots__ = ()
    _told: abi.AfterModel
    _part_type = abi.AfterModelDecision
    _setters = {"text": "replace_text(text)", "tool_calls": "replace_tool_calls(calls)"}

    @property
    def message(self) -> abi.Message:
        """The reply as a message."""
        return self._told.reply or abi.Message("assistant")

    @property
    def text(self) -> str:
        """What the model said."""
        return self.message.text

    @property
    def tool_calls(self) -> list[abi.ToolCall]:
        """The tools that the model asks for."""
        return self.message.tool_calls

    @property
    def finish(self) -> abi.Finish:
        """Why the reply ended."""
        return self._told.finish

    @property
    def error(self) -> abi.Error | None:
        """Why the provider rejected the request, if it did. Unless the hook retries, the agent gets that error."""
        return self._told.error

    @property
    def input_tokens(self) -> int:
        """The size of the request."""
        return self._told.input_tokens

    @property
    def output_tokens(self) -> int:
        """The size of the reply."""
        return self._told.output_tokens

    def retry(self, message: str = "") -> None:
        """Keep the reply from the agent and call the model again, which fires before_model again too.

        Unless the message is blank, the reply's text and then the message join the history. Edits are dropped.
        """
        part: abi.AfterModelDecision = self._decide()
        part.retry = add_paragraph(part.retry, _check.text("retry's message", message))
        part.text = part.tool_calls = None

    def replace_text(self, text: str) -> None:
        """Give the agent this in place of the reply's text. It never undoes a retry."""
        part: abi.AfterModelDecision = self._decide()
        _check.text("replace_text's text", text)
        if part.retry is None:
            self._edit(text=text)
            part.text = text

    def replace_tool_calls(self, calls: Iterable[abi.ToolCall]) -> None:
        """Give the agent these in place of the reply's tool calls. It never undoes a retry."""
        part: abi.AfterModelDecision = self._decide()
        checked = _messages.check_calls(calls)
        if part.retry is None:
            self._edit(tool_calls=checked)
            part.tool_calls = abi.ToolCallList(checked)

    def _edit(self, **changes: object) -> None:
        if self.error is not None:
            raise ValueError("the model call failed, so there is no reply to edit; check reply.error first")
        self._told = self._told.copy(reply=self.message.copy(**changes))
