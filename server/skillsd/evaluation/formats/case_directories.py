"""Reads the case directories of `claude plugin eval`: `prompt.md`, `case.yaml` and `graders/`."""

import os
import re
from typing import Annotated, Any, Literal

import msgspec

from skillsd.errors import Problem
from skillsd.evaluation.cases import (
    DEFAULT_RUN_COUNT,
    MAX_RUN_COUNT,
    SKILL_TOOL,
    Case,
    Check,
    FileCheck,
    Grader,
    GraderTarget,
    JudgeCheck,
    RegexCheck,
    RunOptions,
    Subject,
    Suite,
    ToolCountCheck,
    ToolFilter,
    ToolOrderCheck,
)
from skillsd.evaluation.formats.fields import (
    CaseError,
    Fields,
    parse_markdown,
    parse_yaml,
    read_text,
)
from skillsd.evaluation.formats.history import parse_history
from skillsd.evaluation.formats.mock_files import add_mocks, read_mock_directory, reads_mock_calls
from skillsd.format.values import split_list
from skillsd.system.paths import make_relative_posix_path

CASE_FILE_NAMES = ("prompt.md", "case.yaml")
_GRADER_TYPES = ("regex", "tool_used", "tool_order", "file_exists", "llm", "baseline")
_NETWORK_TOOLS = ("WebFetch", "WebSearch")
_JUDGE_VOTE_COUNT = 3
_VARIABLE_NAME_PATTERN = re.compile(r"EVAL_[A-Z0-9_]*")
_MATCH_MODE_PATTERN = re.compile(r"contains|not_contains|count:\s*(\d{1,9})")
_COUNT_TYPE = Annotated[int, msgspec.Meta(ge=0)]


def read_case_directory(
    directory: str, cases_directory: str, root: str, subject: Subject, suite: Suite
) -> None:
    """Add the case in `directory`, below `cases_directory`, to `suite`. Raises `CaseError`.

    The case's files must be inside `root`.
    """
    shared_mocks, own_mocks = (
        read_mock_directory(os.path.join(parent, "mocks"), root, suite)
        for parent in (cases_directory, directory)
    )
    reader = _CaseReader(directory, root, subject)
    case = reader.parse_case()
    suite.cases.append(add_mocks(case, shared_mocks, own_mocks))
    suite.warnings += reader.warnings
    for fields in reader.documents:
        suite.warnings += fields.iter_unsupported_fields()


class _CaseReader:
    """The reader of one case. The frontmatter of `prompt.md` overrides `case.yaml`."""

    def __init__(self, directory: str, root: str, subject: Subject) -> None:
        self._directory, self._root, self._subject = directory, root, subject
        prompt_path, yaml_path = (os.path.join(directory, name) for name in CASE_FILE_NAMES)
        self._path = prompt_path if os.path.lexists(prompt_path) else yaml_path
        prompt_text, yaml_text = (
            read_text(path, self._root) if os.path.lexists(path) else ""
            for path in (prompt_path, yaml_path)
        )
        self._frontmatter, self._body = parse_markdown(prompt_text, prompt_path)
        self._yaml = parse_yaml(yaml_text, yaml_path)
        self._execution, self._context = (
            self._yaml.create_child(key, self._yaml.get_raw_value(key) or {})
            for key in ("execution", "context")
        )
        self.documents = [self._frontmatter, self._yaml]
        self.warnings: list[Problem] = []

    def _select_fields(self, key: str, overridden_fields: Fields) -> Fields:
        """Return the mapping that provides `key`."""
        overridden_fields.accept_keys(key)
        self._frontmatter.accept_keys(key)
        return self._frontmatter if key in self._frontmatter else overridden_fields

    def _get_number(self, key: str, fields: Fields, default: int, maximum: int) -> Any:
        number_type = Annotated[int, msgspec.Meta(ge=1, le=maximum)]
        return self._select_fields(key, fields).get_value(key, number_type, default)

    def _get_text(self, key: str, fields: Fields) -> str:
        return self._select_fields(key, fields).get_text(key)

    def parse_case(self) -> Case:
        for fields in self.documents:
            fields.accept_keys("description", "expected_outcome")
            version = fields.get_text("schema_version")
            if version.partition(".")[0] not in ("", "1"):
                raise fields.make_error("schema_version", f"must be 1.x; got {version!r:.20}.")
        yaml_prompt = self._execution.get_text("prompt")
        if not (prompt := self._body or yaml_prompt):
            message = "The case has no prompt. Add a body to prompt.md, or `execution.prompt`."
            raise CaseError(self._path, 1, message)
        graders = self._parse_graders()
        script = self._context.get_text("scaffold_script")
        input_directories = (
            self._context.resolve_path("add_dirs", path, self._directory, self._directory)
            for path in self._context.get_strings("add_dirs")
        )
        return Case(
            self._get_text("name", self._yaml) or os.path.basename(self._directory),
            self._parse_subject(),
            self._path,
            1,
            prompt,
            graders,
            tags=tuple(self._select_fields("tags", self._yaml).get_strings("tags")),
            run_count=self._get_number("runs", self._yaml, DEFAULT_RUN_COUNT, MAX_RUN_COUNT),
            options=self._parse_options(),
            input_paths={
                make_relative_posix_path(path, self._directory): path for path in input_directories
            },
            setup_script=script
            and self._context.resolve_path("scaffold_script", script, self._directory, self._root),
        )

    def _parse_subject(self) -> Subject:
        fields = self._select_fields("plugins", self._yaml)
        roots = tuple(
            fields.resolve_path("plugins", path, self._directory, self._subject.source_root)
            for path in fields.get_strings("plugins")
        )
        if roots:
            name = self._subject.name or os.path.basename(roots[0])
            return self._subject._replace(name=name, plugin_roots=roots, skill_directory="")
        if not self._subject.name:
            raise fields.make_error(
                "plugins", "is missing, and no plugin contains the case. Add it."
            )
        return self._subject

    def _parse_options(self) -> RunOptions:
        fields = self._select_fields("env", self._execution)
        variables = fields.get_value("env", dict[str, str], {})
        for name, value in variables.items():
            if not _VARIABLE_NAME_PATTERN.fullmatch(name) or "\0" in value:
                message = f"must map `EVAL_[A-Z0-9_]*` names to text; got {name!r:.60}."
                raise fields.make_error("env", message)
        fields = self._select_fields("allowed_tools", self._execution)
        for tool in _list_tool_rules(fields, "allowed_tools"):
            if tool.startswith(_NETWORK_TOOLS):
                message = f"`allowed_tools` lists `{tool[:60]}`, but a run has no network."
                self.warnings.append(
                    Problem(fields.path, message, fields.get_line("allowed_tools"))
                )
        return RunOptions(
            self._get_text("model", self._execution),
            self._get_number("max_turns", self._execution, 10, 200),
            self._get_number("timeout_seconds", self._execution, 300, 3600),
            (
                *_list_tool_rules(self._execution, "disallowed_tools"),
                *_list_tool_rules(self._frontmatter, "disallowed_tools"),
            ),
            self._get_text("append_system_prompt", self._execution),
            variables,
            self._read_history(),
        )

    def _read_history(self) -> tuple[str, ...]:
        if not (raw_path := self._context.get_text("history_file")):
            return ()
        path = self._context.resolve_path("history_file", raw_path, self._directory, self._root)
        return parse_history(read_text(path, self._root), path)

    def _parse_graders(self) -> tuple[Grader, ...]:
        graders = [
            self._parse_grader(self._yaml.create_child("graders", item), f"grader-{number}", "")
            for number, item in enumerate(self._yaml.get_items("graders"), 1)
        ]
        directory = os.path.join(self._directory, "graders")
        for name in sorted(os.listdir(directory)) if os.path.isdir(directory) else ():
            path = os.path.join(directory, name)
            if name.startswith("."):
                continue
            if not name.lower().endswith(".md"):
                self.warnings.append(Problem(path, "Only `.md` files are read as graders."))
                continue
            fields, body = parse_markdown(read_text(path, self._root), path)
            self.documents.append(fields)
            graders.append(self._parse_grader(fields, name[:-3], body))
        if not graders:
            message = "The case has no grader. Add graders/NAME.md, or `graders` in case.yaml."
            raise CaseError(self._path, 1, message)
        return tuple(graders)

    def _parse_grader(self, fields: Fields, default_name: str, body: str) -> Grader:
        check = self._parse_check(fields, body)
        arm = fields.get_value("arm", Literal["with-only", "both"], "")
        if isinstance(check, JudgeCheck) and check.target.source == "trace":
            check = check._replace(sees_skill_loads=arm == "with-only")
        weight = fields.get_value("weight", Annotated[float, msgspec.Meta(gt=0, le=1e9)], 1.0)
        grader = Grader(fields.get_text("name") or default_name, check, weight)
        counts_skill_loads = isinstance(check, ToolCountCheck) and check.calls.tool == SKILL_TOOL
        requires_subject = counts_skill_loads or reads_mock_calls(grader)
        return grader._replace(
            is_indicator=arm == "with-only" or (requires_subject and arm != "both")
        )

    def _parse_check(self, fields: Fields, body: str) -> Check:
        match grader_type := fields.get_text("type"):
            case "regex":
                return self._parse_regex_check(fields, body)
            case "tool_used":
                min_count = fields.get_value("min", _COUNT_TYPE, 1)
                max_count = fields.get_value("max", _COUNT_TYPE, None)
                if max_count is not None and max_count < min_count:
                    message = f"is {max_count}, below `min` ({min_count}). Set `min: {max_count}`."
                    raise fields.make_error("max", message)
                return ToolCountCheck(_parse_tool_filter(fields), min_count, max_count)
            case "tool_order":
                return ToolOrderCheck(
                    *(self._parse_step(fields, key) for key in ("before", "after"))
                )
            case "file_exists":
                return FileCheck(
                    fields.get_value("path", str), fields.get_value("exists", bool, True)
                )
            case "llm" | "baseline":
                return self._parse_judge_check(fields, body, grader_type == "baseline")
        message = f"must be one of {', '.join(_GRADER_TYPES)}; got {grader_type!r:.40}."
        raise fields.make_error("type", message)

    def _parse_regex_check(self, fields: Fields, body: str) -> RegexCheck:
        flags, mode = fields.get_text("flags"), fields.get_text("match") or "contains"
        if not (pattern := fields.get_pattern("pattern", flags, body)):
            raise fields.make_error("pattern", "is missing or empty. Add a regular expression.")
        if not (match := _MATCH_MODE_PATTERN.fullmatch(mode)):
            message = f"must be `contains`, `not_contains` or `count:N`; got {mode!r:.40}."
            raise fields.make_error("match", message)
        check = RegexCheck(pattern, flags, self._parse_target(fields, "target"))
        count = int(match[1] or 0)
        return check if mode == "contains" else check._replace(min_count=count, max_count=count)

    def _parse_judge_check(self, fields: Fields, body: str, has_baseline: bool) -> JudgeCheck:
        criterion = "\n\n".join(filter(None, [fields.get_text("criteria"), body]))
        if not criterion:
            raise fields.make_error("criteria", "is missing or empty. Add the rubric.")
        if has_baseline:
            raw_path = fields.get_value("baseline_file", str)
            path = fields.resolve_path("baseline_file", raw_path, self._directory, self._root)
            criterion = f"The run meets these criteria at least as well as `reference`: {criterion}"
            reference = read_text(path, self._root)
            return JudgeCheck(criterion, GraderTarget("trace"), reference, _JUDGE_VOTE_COUNT)
        return JudgeCheck(criterion, self._parse_target(fields, "focus"), "", _JUDGE_VOTE_COUNT)

    def _parse_target(self, fields: Fields, key: str) -> GraderTarget:
        if isinstance(value := fields.get_raw_value(key), dict):
            target_fields = fields.create_child(key, value)
            target_fields.get_value("source", Literal["file"])
            path = target_fields.get_value("path", str)
            if os.path.isabs(path) or ".." in re.split(r"[/\\]", path) or "\0" in path:
                message = f"must be a relative path inside the workspace; got {path!r:.200}."
                raise target_fields.make_error("path", message)
            return GraderTarget("file", path)
        sources = Literal["last_message", "trace", "files", "mock_calls"]
        return GraderTarget(fields.get_value(key, sources, "last_message"))

    def _parse_step(self, fields: Fields, key: str) -> ToolFilter:
        value = fields.get_raw_value(key)
        step = value if isinstance(value, dict) else {"tool": fields.get_value(key, str)}
        return _parse_tool_filter(fields.create_child(key, step))


def _parse_tool_filter(fields: Fields) -> ToolFilter:
    return ToolFilter(fields.get_value("tool", str), fields.get_pattern("input_match"))


def _list_tool_rules(fields: Fields, key: str) -> list[str]:
    return [rule for text in fields.get_strings(key) for rule in split_list(text, on_spaces=True)]
