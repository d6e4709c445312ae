"""The protocol of a runner: the agent that answers one prompt in one workspace."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple, Protocol

import msgspec

from skillsd.evaluation.cases import SKILL_TOOL, RunOptions
from skillsd.system.processes import ProcessSpec


class Step(msgspec.Struct, omit_defaults=True):
    """One message, tool call, tool result or notice of a run."""

    kind: Literal["message", "call", "result", "notice"]
    text: str = ""
    #: For a call or result: the tool, under Claude Code's name if it has an equivalent.
    tool: str = ""
    arguments: dict[str, Any] = {}
    failed: bool = False
    #: Pairs a call with its result.
    call_id: str = ""


class Transcript(msgspec.Struct):
    """The record of a run. A runner fills it in place, so a failed run keeps what it produced."""

    steps: list[Step] = []
    answer: str = ""
    #: Each skill whose instructions reached the model, whoever invoked it.
    loaded_skills: list[str] = []
    input_tokens: int = 0
    output_tokens: int = 0
    #: If not empty, how a call violated the `expect` field of a mock. The run then scores 0.
    mock_violation: str = ""

    def add_text(self, text: str) -> None:
        """Append `text` to the model's current message."""
        if self.steps and self.steps[-1].kind == "message":
            self.steps[-1].text += text
        elif text:
            self.steps.append(Step("message", text))

    def add_message(self, text: str) -> None:
        """Record `text` as a complete message of the model."""
        if text:
            self.steps.append(Step("message", text))

    def add_call(self, call_id: str, tool: str, arguments: dict[str, Any]) -> None:
        self.steps.append(Step("call", tool=tool, arguments=arguments, call_id=call_id))

    def add_result(self, call_id: str, tool: str, text: str, failed: bool) -> None:
        self.steps.append(Step("result", text, tool, failed=failed, call_id=call_id))

    def add_notice(self, text: str) -> None:
        self.steps.append(Step("notice", text))

    def add_skill_call(self, name: str) -> None:
        """Record that the agent loaded the skill `name` without calling a skill tool."""
        self.steps.append(Step("call", tool=SKILL_TOOL, arguments={"skill": name}))


class Arm(NamedTuple):
    """The skills of one side of the comparison, as read-only copies without their cases."""

    #: Contains everything below. Its name does not reveal the arm.
    root: str
    #: A directory with one subdirectory for each skill that is not in a plugin.
    skills_directory: str
    plugin_roots: tuple[str, ...]
    #: Maps the name of every skill, including those of `plugin_roots`, to its directory.
    skill_directories: Mapping[str, str]
    #: Maps every name and alias of its skills and commands to the name.
    skill_names: Mapping[str, str]


class RunRequest(NamedTuple):
    prompt: str
    #: The agent's working directory, which contains the case's files.
    workspace_directory: str
    #: An empty directory for the runner's own files, deleted after the run.
    state_directory: str
    #: No other skill of the user may be visible to the agent.
    arm: Arm
    options: RunOptions
    #: Whether the user trusts the subject to run its commands, scripts and hooks.
    is_trusted: bool
    #: Converts a spec to one that has no network and can write only to the workspace.
    confine_process: Callable[[ProcessSpec], ProcessSpec]


class Runner(Protocol):
    """An agent that can be evaluated. Its runs may overlap."""

    name: str
    #: The fields of `RunOptions` that it cannot apply. A case that sets one is reported.
    unsupported_options: tuple[str, ...]
    #: Whether it may run a skill's code outside a sandbox, so that the subject must be trusted.
    requires_trust: bool

    async def prepare_runs(self) -> str:
        """Check that runs can start, and return the agent's version and model as one line.

        Stored runs are reused only while that line is unchanged. Raises `SkillsdError`.
        """

    async def run_prompt(self, request: RunRequest, transcript: Transcript) -> None:
        """Run the agent on `request` and record it in `transcript`.

        Raise `SkillsdError` if the run says nothing about the skill, as after a rate limit.
        Cancellation must terminate every process of the run.
        """

    async def close(self) -> None: ...
