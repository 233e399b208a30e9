"""The start of an episode."""

from __future__ import annotations

from .. import abi
from . import _check, _state, _tools
from ._event import Event, add_paragraph


class Start(Event):
    """The start of an episode. What is decided here holds for all of it."""

    __slots__ = ()
    _told: abi.Start
    _part_type = abi.StartDecision
    _setters = {"instruction": "replace_task(text) or append_task(text)", "tools": "hide_tool or define_tool"}

    @property
    def instruction(self) -> str:
        """The task, as the agent will get it."""
        return self._told.instruction

    @property
    def agent(self) -> str:
        """The kind of agent, such as "builtin"."""
        return self._told.agent

    @property
    def tools(self) -> list[str]:
        """The names of the agent's own tools, as far as they are known."""
        return self._told.tools

    @property
    def can_define_tools(self) -> bool:
        """Whether the agent can call a harness's tools."""
        return self._told.can_define_tools

    @property
    def models(self) -> list[str]:
        """The aliases that the operator set up for `model=`."""
        return self._told.models

    @property
    def workdir(self) -> str:
        """Where the workspace is, inside the fence."""
        return self._told.workdir

    @property
    def memory(self) -> str:
        """What the learn hook kept."""
        return self._told.memory

    @property
    def attempt(self) -> int:
        """The number of the attempt that this copy of the harness serves, and 0 in the episode itself."""
        return self._told.attempt

    @property
    def attempt_input(self) -> str:
        """The `input` that was given to that attempt."""
        return self._told.attempt_input

    @property
    def context_window(self) -> int:
        """The most input tokens that the agent's model accepts, or 0 if that is not known."""
        return self._told.context_window

    def append_system(self, text: str) -> None:
        """Add a paragraph to the system prompt."""
        part: abi.StartDecision = self._decide()
        part.append_system = add_paragraph(part.append_system, _check.text("append_system's text", text))

    def replace_system(self, text: str) -> None:
        """Replace the agent's own system prompt. What was appended stays."""
        part: abi.StartDecision = self._decide()
        part.system = _check.text("replace_system's text", text)

    def append_task(self, text: str) -> None:
        """Add a paragraph to the task's instruction."""
        part: abi.StartDecision = self._decide()
        part.append_task = add_paragraph(part.append_task, _check.text("append_task's text", text))
        self._told = self._told.copy(instruction=add_paragraph(self.instruction, text))

    def replace_task(self, text: str) -> None:
        """Replace the task's instruction, with all that was appended to it."""
        part: abi.StartDecision = self._decide()
        part.task, part.append_task = _check.text("replace_task's text", text), ""
        self._told = self._told.copy(instruction=text)

    def define_tool(self, tool: _tools.ToolLike) -> None:
        """Offer the model a tool in this episode alone. Declare it with `@harness.tool(offered=False)`."""
        part: abi.StartDecision = self._decide()
        defined = _tools.offer(tool)
        part.tools = [*part.tools, defined._definition]
        _state.episode_tools[defined.name] = defined

    def hide_tool(self, name: str) -> None:
        """Keep a tool from the model."""
        part: abi.StartDecision = self._decide()
        part.hide_tools = [*part.hide_tools, _check.text("the name of the tool to hide", name)]

    def set_params(
        self,
        *,
        model: str | None = None,
        effort: abi.Effort | None = None,
        temperature: float | None = None,
        max_output_tokens: int | None = None,
    ) -> None:
        """Change how the agent's model is called. `model` is one of `models`."""
        part: abi.StartDecision = self._decide()
        part.params = _check.params(model, effort, temperature, max_output_tokens, over=part.params)
