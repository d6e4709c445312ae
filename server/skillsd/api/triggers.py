"""Tests whether skills trigger on the prompts that their authors list."""

from collections.abc import Iterable

from skillsd.catalog.workspace import StrPath, Workspace
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.system.paths import to_strings
from skillsd.trigger.matching import SCORERS
lazy from skillsd.api.boundary import resolve_path
lazy from skillsd.trigger.evaluation import TriggerTestReport, run_prompt_tests

__all__ = ["SCORERS", "TriggerTestReport", "run_trigger_tests"]


def run_trigger_tests(
    workspace: Workspace, name: str | None, prompts_path: StrPath | None, files: Iterable[StrPath]
) -> list[TriggerTestReport]:
    """Test the skill `name`, or every skill with prompts, using `prompts_path` if it is set."""
    if prompts_path and not name:
        message = f"`prompts_path` ({prompts_path}) requires `name`. Pass the skill to test."
        raise SkillsdError(ErrorCode.INVALID_ARGUMENT, message)
    touched_files = to_strings("files", files)
    return run_prompt_tests(
        lambda prompt_files: workspace.get_snapshot([*touched_files, *prompt_files]),
        name,
        resolve_path(workspace, prompts_path) if prompts_path else None,
    )
