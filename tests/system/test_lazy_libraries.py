"""Tests that lazy library imports and deferred dataclass methods change no behaviour."""

import dataclasses
import inspect
import re
import sys
from pathlib import Path

import pytest

from skillsd.system.deferred_dataclasses import defer_dataclass_methods
from skillsd.system.directories import get_data_directory
from tests.support.agent_helpers import run_task
from tests.support.model_server import Fault, make_tool_call


def take_requests(model):
    """Return and clear the request bodies of `model`, without their tool call ids."""
    texts = [re.sub(r'"(call|toolu_?)\d+"', "ID", request.text) for request in model.requests]
    model.requests.clear()
    return texts


@pytest.mark.slow
async def test_command_sends_same_requests_as_library(environment, each_model):
    environment.write_skill("deploy", "Skill text")
    each_model.enqueue_responses(make_tool_call("Glob", pattern="*"), "First answer")
    await run_task(environment, store=True)
    take_requests(each_model)
    [path] = Path(get_data_directory()).glob("conversations/*/*")
    first_turn = path.read_bytes()
    calls = [make_tool_call("load_skill", name="deploy"), make_tool_call("Read", file_path="no")]
    steps = [Fault(429), ["Loading", *calls], make_tool_call("Unknown"), "Second answer"]

    each_model.enqueue_responses(*steps)
    await run_task(environment, "Follow up", resume=True)
    expected_requests = take_requests(each_model)
    path.write_bytes(first_turn)
    each_model.enqueue_responses(*steps)
    result = environment.run_cli("run", "-c", "Follow up", env={"PYTHONPROFILEIMPORTTIME": "1"})

    assert result.stdout == "Second answer\n"
    assert take_requests(each_model) == expected_requests
    modules = [line.rpartition("|")[2].strip() for line in result.stderr.splitlines()]
    assert "pydantic_ai.agent" in modules
    assert "pydantic_ai.format_prompt" not in modules


@pytest.mark.skipif(sys.version_info[:2] != (3, 15), reason="methods are deferred only on 3.15")
@pytest.mark.parametrize("slots", [False, True])
def test_deferred_dataclass_behaves_as_compiled_one(monkeypatch, slots):
    builder_class = dataclasses._FuncBuilder
    monkeypatch.setattr(builder_class, "add_fns_to_class", builder_class.add_fns_to_class)
    defer_dataclass_methods({"tests"})

    @dataclasses.dataclass(frozen=True, order=True, slots=slots)
    class Point:
        x: int
        tags: tuple = dataclasses.field(default_factory=tuple)

        def __repr__(self):
            return "custom"

    class Subclass(Point):
        pass

    assert not inspect.isfunction(vars(Point)["__eq__"])
    assert Subclass(1).tags == ()
    assert Point(1) == Point(1) < Point(2) and len({Point(1), Point(1)}) == 1
    assert inspect.isfunction(vars(Point)["__eq__"]) and "__init__" not in vars(Subclass)
    assert repr(Point(1)) == "custom"
    assert str(inspect.signature(Point)) == "(x: int, tags: tuple = <factory>) -> None"
    with pytest.raises(dataclasses.FrozenInstanceError):
        Point(1).other = 2
    Subclass(1).other = 2
