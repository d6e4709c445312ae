"""The value types that every case format is read into."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from skillsd.errors import Problem

DEFAULT_RUN_COUNT = 3
MAX_RUN_COUNT = 50
#: The name under which graders see the loading of a skill, whatever the runner calls it.
SKILL_TOOL = "Skill"


class GraderTarget(NamedTuple):
    """The part of a run that a grader reads."""

    #: `outcome` is the answer, the tool calls other than skill loads, and the changed files.
    source: Literal["last_message", "trace", "files", "file", "mock_calls", "outcome"]
    #: For the source `file`, its path in the workspace.
    path: str = ""


class ToolFilter(NamedTuple):
    """Selects the calls of `tool` whose JSON-encoded input matches `input_pattern`."""

    tool: str
    input_pattern: str = ""


class RegexCheck(NamedTuple):
    #: In JavaScript's syntax.
    pattern: str
    flags: str
    target: GraderTarget
    min_count: int = 1
    max_count: int | None = None


class ToolCountCheck(NamedTuple):
    calls: ToolFilter
    min_count: int = 1
    max_count: int | None = None


class ToolOrderCheck(NamedTuple):
    before: ToolFilter
    after: ToolFilter


class FileCheck(NamedTuple):
    glob: str
    should_exist: bool = True


class SkillLoadCheck(NamedTuple):
    #: Empty for the skill or plugin under test.
    skill_name: str
    should_load: bool


class JudgeCheck(NamedTuple):
    criterion: str
    target: GraderTarget
    #: A description of a correct result, or a transcript to compare with.
    reference: str = ""
    #: The verdict is the majority of this many replies.
    vote_count: int = 1
    #: Whether a trace keeps the steps that load a skill. Only an unscored check may see the arm.
    sees_skill_loads: bool = False


type Check = RegexCheck | ToolCountCheck | ToolOrderCheck | FileCheck | SkillLoadCheck | JudgeCheck


class Grader(NamedTuple):
    name: str
    check: Check
    weight: float = 1.0
    #: Whether it can pass only with the skill. Scoring it would inflate the difference.
    is_indicator: bool = False


class Subject(NamedTuple):
    """The skill or plugins whose effect a case measures. Paths are real paths."""

    name: str
    #: The plugins that are loaded. Empty for a skill that is not in a plugin.
    plugin_roots: tuple[str, ...]
    #: The skill under test, or empty if `plugin_roots` are under test as a whole.
    skill_directory: str
    #: Symbolic links and paths in the subject must resolve inside this directory.
    source_root: str

    @property
    def tested_directories(self) -> tuple[str, ...]:
        """The directories that differ between the two arms."""
        return (self.skill_directory,) if self.skill_directory else self.plugin_roots


class MockTool(NamedTuple):
    """A substitute for the tool `name` of the MCP server `server`."""

    server: str
    name: str
    description: str = ""
    #: As JSON.
    input_schema: str = ""
    #: The answer, with `{{input.FIELD}}` and `{{file:PATH}}`. None if the mock is unsupported.
    template: str | None = None
    is_error: bool = False
    #: Maps a dotted input path to a type name, a `/pattern/`, a literal or a list of literals.
    expectations: Mapping[str, str | list[str]] = {}
    #: The text of each file that `{{file:PATH}}` can name.
    fixtures: Mapping[str, str] = {}


class RunOptions(NamedTuple):
    """A case's settings for the agent. An empty value selects the runner's default."""

    model: str = ""
    max_turns: int = 0
    timeout_seconds: float = 600.0
    disallowed_tools: tuple[str, ...] = ()
    append_system_prompt: str = ""
    env: Mapping[str, str] = {}
    #: The messages that precede the prompt, each as JSON in pydantic-ai's form.
    history: tuple[str, ...] = ()
    mocks: tuple[MockTool, ...] = ()


class Case(NamedTuple):
    name: str
    subject: Subject
    path: str
    line: int
    prompt: str
    graders: tuple[Grader, ...]
    #: A `trigger` case measures only whether the skill is loaded.
    kind: Literal["answer", "trigger"] = "answer"
    tags: tuple[str, ...] = ()
    run_count: int = DEFAULT_RUN_COUNT
    options: RunOptions = RunOptions()
    #: Maps a path in the workspace to the file or directory that is copied there.
    input_paths: Mapping[str, str] = {}
    setup_script: str = ""
    #: If not empty, the reason that the case cannot run.
    skip_reason: str = ""
    #: Whether the case is meaningless without its history or mocks, which no client can apply.
    requires_builtin_agent: bool = False


@dataclass
class Suite:
    """The cases of a target, and the problems found while reading them."""

    cases: list[Case] = field(default_factory=list)
    #: One for each malformed case or file.
    errors: list[Problem] = field(default_factory=list)
    #: Fields and files that have no effect.
    warnings: list[Problem] = field(default_factory=list)
    #: The files and directories that define cases. No run may read them.
    definition_paths: set[str] = field(default_factory=set)
    #: The `mocks` directories that were read, since many cases share one.
    mocks_by_directory: dict[str, list[MockTool]] = field(default_factory=dict)
