import copy

import pytest

from cavesson import abi

EVERYTHING = abi.Event(
    "learn",
    turn=300,
    elapsed_ms=1 << 40,
    left=abi.Budget(1, 2, 3),
    seed=2**64 - 1,
    conversation="c",
    sub_agent=True,
    start=abi.Start("é" * 100, hooks=["start", "stop"], tools=["a", ""], memory="m" * 20_000),
    after_tool=abi.AfterTool(abi.ToolCall(kind="shell"), exit_code=-1),
    learn=abi.Learn([abi.Example(episode=abi.Episode([abi.Message(images=[abi.Image("", b"\xff")])], reward=-0.25))]),
)


def test_each_kind_of_field_makes_the_round_trip():
    decoded = abi.Event.decode(EVERYTHING.encode())
    assert decoded == EVERYTHING
    assert decoded.after_tool.exit_code == -1
    assert decoded != EVERYTHING.copy(turn=301)


def test_an_empty_optional_field_differs_from_a_missing_one():
    assert abi.StopDecision("").encode() == b"\x0a\x00"
    assert abi.StopDecision.decode(b"\x0a\x00").continue_with == ""
    assert abi.StopDecision.decode(b"").continue_with is None


def test_bytes_that_are_not_utf8_come_back_as_they_were():
    raw = bytes(range(256)) + "é".encode() + b"\xed\xa0\x80"
    encoded = b"\x0a\x85\x02" + raw
    assert abi.Stop.decode(encoded).encode() == encoded


def test_a_lone_surrogate_is_replaced_and_an_escaped_byte_is_not():
    assert abi.Stop("a\ud83d\udcff").encode() == b"\x0a\x05a\xef\xbf\xbd\xff"


def test_fields_and_values_of_a_later_revision_are_skipped():
    unknown = b"\x48\x80\x01" + b"\x52\x01x" + b"\x59" + b"\xff" * 8 + b"\x65" + b"\x01" * 4 + b"\xa2\x06\x01x"
    assert abi.ToolCall.decode(unknown + b"\x20\x63" + b"\x0a\x01c") == abi.ToolCall(id="c", kind="other")


def test_a_repeated_enum_need_not_be_packed():
    assert abi.Manifest.decode(b"\x18\x01\x18\x06").hooks == ["start", "stop"]


def test_a_nested_message_is_decoded_only_when_it_is_read():
    told = abi.BeforeModel.decode(b"\x0a\x02\x12\x7f" + b"\x10\x05")  # the message's text runs past its end
    assert told.tokens_used == 5
    with pytest.raises(ValueError, match="not a valid"):
        _ = told.messages


def test_copies_of_frozen_values_can_be_changed():
    call = abi.ToolCall(raw_arguments='{"a": [1]}')
    arguments, calls = copy.deepcopy(call.arguments), copy.copy(abi.Message(tool_calls=[call]).tool_calls)
    arguments["b"] = 2
    calls.append(copy.deepcopy(call))
    assert (arguments, calls) == ({"a": [1], "b": 2}, [call, call])
