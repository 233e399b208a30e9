import pytest

from cavesson import harness
from cavesson.testing import Fault, Harness, tool

SOURCE = '''
import asyncio, dataclasses
from typing import Annotated, NotRequired, TypedDict

harness.needs("model", "agent", "files")
type Lines = list[int]

class Where(TypedDict):
    path: Annotated[str, "A file."]
    lines: NotRequired[Lines]

@dataclasses.dataclass
class Found:
    path: str

@harness.tool
async def look(where: Where):
    """Look at a file."""
    await asyncio.sleep(0)
    if where["path"] == "gone":
        raise harness.ToolError("No such file.")
    if where["path"] == "unread":
        harness.read_file("unread")
    return Found(where["path"])

@harness.tool(name="finish", description="End.")
def end(text: str, call: harness.ToolCall) -> None:
    call.end(text)

@harness.tool()
def forgetful():
    print("never returned")

@harness.tool(offered=False)
def rare() -> str:
    return "rare"

@harness.tool
async def think() -> str:
    messages = [harness.user("think")]
    while (reply := harness.call_model(messages, tools=[look])).tool_calls:
        messages += [reply.message, harness.user(results=[harness.run_tool(c, [look]) for c in reply.tool_calls])]
    return reply.text

@harness.tool
def delegate(with_rare: bool) -> str:
    return harness.agent("go", tools=[rare if with_rare else look]).text

@harness.before_tool
def guard(call):
    if call.arguments.get("text") == "secret":
        call.deny("No secrets.")
    elif call.arguments.get("text") == "loud":
        call.rewrite_arguments({**call.arguments, "text": "LOUD"})

@harness.before_model
def offer(request):
    if request.new[-1].text == "rare":
        request.set_tools([look, rare])
'''


@pytest.fixture(scope="module")
def path(write_harness):
    return write_harness(SOURCE)


@pytest.fixture
def h(path):
    return Harness(path)


def test_the_model_is_offered_each_tool_with_its_schema(h):
    tools = h.start().tools
    assert list(tools) == ["look", "finish", "forgetful", "think", "delegate"]
    assert (tools["look"].description, tools["finish"].description) == ("Look at a file.", "End.")
    assert list(tools["finish"].schema["properties"]) == ["text"]
    assert tools["look"].schema["properties"]["where"] == {
        "type": "object",
        "properties": {
            "path": {"type": "string", "description": "A file."},
            "lines": {"type": "array", "items": {"type": "integer"}},
        },
        "required": ["path"],
    }


def test_a_failed_call_goes_to_the_model_and_the_episode_goes_on(h):
    assert "where.path is missing" in h.call_tool("look", where={}).output
    gone = h.call_tool("look", where={"path": "gone"})
    assert (gone.denied, gone.output) == (True, "No such file.")
    unread = h.call_tool("look", where={"path": "unread"})
    assert (unread.denied, unread.output) == (True, 'cannot read "unread": no such file')
    found = h.call_tool("look", where={"path": "é"})
    assert (found.answered, found.output) == (True, '{"path": "é"}')


def test_hooks_see_a_call_before_its_tool_does(h):
    assert h.call_tool("finish", text="secret").denied and not h.ended
    assert h.call_tool("finish", text="loud").output == "Done."
    assert (h.ended, h.final_text) == (True, "LOUD")


def test_a_tool_that_forgets_to_return_is_a_fault(h):
    with pytest.raises(Fault, match=r"forgetful \(case\d+.py:30\) returned None; return the text"):
        h.call_tool("forgetful")
    assert "never returned" in h.log


def test_a_tool_can_be_offered_for_one_call(h):
    assert h.before_model("rare").tools == ["look", "rare"]
    assert h.call_tool("rare").output == "rare"
    assert "rare" not in h.before_model("other").tools


def test_an_async_tool_runs_a_loop_over_async_tools(h):
    def model(call):
        if len(call.messages) == 1:
            return harness.ModelResult(tool_calls=[tool("look", where={"path": "a"}), tool("leap")])
        return " / ".join(result.output for result in call.messages[-1].tool_results)

    h.model = model
    assert h.call_tool("think").output == """{"path": "a"} / There is no tool 'leap'. Use one of: look."""


def test_a_sub_agent_gets_only_tools_that_a_fresh_instance_knows(h, path):
    h.agent = lambda call: Harness(path, in_sub_agent=True).call_tool(call.tools[0], where={"path": "b"}).output
    assert h.call_tool("delegate", with_rare=False).output == '{"path": "b"}'
    with pytest.raises(Fault, match="declare it with a bare @harness.tool"):
        h.call_tool("delegate", with_rare=True)
