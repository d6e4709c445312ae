"""Runs a skill's script in the sandbox, on behalf of the user."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from skillsd.api.boundary import convert_os_errors
from skillsd.catalog.skill import Skill
from skillsd.catalog.snapshot import Snapshot
from skillsd.catalog.workspace import StrPath
from skillsd.format.names import parse_skill_name
from skillsd.permissions.approval import Answer, Question
from skillsd.permissions.gate import Gate
from skillsd.sandbox.runner import run_script_blocking
from skillsd.system.paths import to_strings


class ScriptReport(NamedTuple):
    """The result of `Host.run_script`."""

    exit_code: int
    stdout: str
    stderr: str
    #: The absolute paths of the files that the script wrote.
    output_files: list[str]
    #: One message for each input that was denied and each output that was not returned.
    notes: list[str]

    def to_json(self) -> dict[str, Any]:
        """Return the object that `skillsd script --json` prints."""
        return self._asdict()


@convert_os_errors()
def run_skill_script(
    snapshot: Snapshot,
    name: str,
    script: str,
    arguments: Sequence[StrPath],
    *,
    inputs: Iterable[StrPath],
    ask: Callable[[Question], Answer] | None,
) -> ScriptReport:
    """Run `script` of the skill `name` through the permission gate, and wait for it to exit."""
    skill = _resolve_script_skill(snapshot, parse_skill_name(name))
    gate = Gate(snapshot.settings, readable_paths=[skill.directory])
    result = run_script_blocking(
        gate,
        skill,
        script,
        to_strings("arguments", arguments),
        inputs=to_strings("inputs", inputs),
        ask=ask,
    )
    return ScriptReport(
        result.exit_code, result.stdout, result.stderr, result.output_files, result.notes
    )


def _resolve_script_skill(snapshot: Snapshot, name: str) -> Skill:
    """Return the skill `name`, or raise if it is unknown, disabled or broken.

    `user-invocable: false` only hides a skill from the menu, so its author can still run scripts.
    """
    skill = snapshot.catalog.find_skill(name)
    denial = skill and snapshot.get_denial(skill, "user")
    if skill is None or (denial and denial.state in ("disabled", "broken")):
        return snapshot.resolve_skill(name, "user")
    return skill
