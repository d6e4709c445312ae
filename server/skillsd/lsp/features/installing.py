"""The commands that install and update skills and plugins, once the user has reviewed the scan."""

import asyncio
import concurrent.futures
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal, cast

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.lsp.command_context import Arguments, CommandContext, CommandTable
from skillsd.lsp.features.questions import Prompt, ask_question
from skillsd.lsp.state import ServerState
from skillsd.system.text import collapse_to_line, escape_control_characters
lazy from skillsd.api.editor_packages import find_unusable_skills, install_after_review
lazy from skillsd.api.install_reports import InstallError, InstallReport
lazy from skillsd.api.source_skills import SourceSkill

_TEXT_ONLY_CHOICE = "Leave Out Scripts and Binaries"


class _ScopeArguments(Arguments):
    scope: Literal["project", "personal"] = "project"


class _InstallArguments(_ScopeArguments, kw_only=True):
    source: str


class _UpdateArguments(_ScopeArguments, kw_only=True):
    name: str


class _DeclinedError(Exception):
    """Ends an installation that the user dismissed, or whose request was cancelled."""


class _TextOnlyError(Exception):
    """Restarts an installation without scripts and binaries."""


class _Prompter:
    """Asks the questions of an installation, from the thread that runs it."""

    def __init__(self, state: ServerState) -> None:
        self._state, self._loop = state, asyncio.get_running_loop()
        self._is_cancelled = False
        self._answers: concurrent.futures.Future[list[str]] | None = None

    def cancel(self) -> None:
        """Withdraw the open question, and end the installation at its next step."""
        self._is_cancelled = True
        if self._answers:
            self._answers.cancel()

    def check_cancelled(self, *_progress: str) -> None:
        if self._is_cancelled:
            raise _DeclinedError

    def _ask_question(self, prompt: Prompt) -> list[str]:
        question = ask_question(self._state, prompt)
        self._answers = asyncio.run_coroutine_threadsafe(question, self._loop)
        if self._is_cancelled:
            self._answers.cancel()
        if not (answers := self._answers.result()):
            raise _DeclinedError
        return answers

    def select_names(self, noun: str, descriptions: dict[str, str]) -> list[str]:
        choices = [(name, collapse_to_line(text, 300)) for name, text in descriptions.items()]
        return self._ask_question(
            Prompt("selection", f"Select the {noun} to install", choices, True)
        )

    def select_skills(self, skills: list[SourceSkill]) -> list[SourceSkill]:
        name_counts = Counter(skill.name for skill in skills)
        skills_by_label = {
            skill.name if name_counts[skill.name] == 1 else f"{skill.name} ({skill.source})": skill
            for skill in skills
        }
        descriptions = {label: skill.description for label, skill in skills_by_label.items()}
        return [skills_by_label[label] for label in self.select_names("skills", descriptions)]

    def confirm_reports(self, reports: Sequence[InstallReport], verb: str = "Install") -> bool:
        """Return True if the user accepts `reports`, or if they change nothing. Else raise."""
        pending = [report for report in reports if report.status not in ("refused", "unchanged")]
        if not pending:
            return True
        finding_count = sum(len(report.findings) for report in pending)
        noun = "plugins" if pending[0].is_plugin else "skills"
        subject = pending[0].name if len(pending) == 1 else f"{len(pending)} {noun}"
        text = (
            f"{verb} {subject}? The scan has {finding_count or 'no'} "
            f"finding{'' if finding_count == 1 else 's'}."
        )
        has_executables = any(
            report.capabilities.get(kind) for report in pending for kind in ("scripts", "binaries")
        )
        can_omit = has_executables and (verb, noun) == ("Install", "skills")
        labels = [verb, *([_TEXT_ONLY_CHOICE] if can_omit else []), "Cancel"]
        report_text = "\n\n".join(
            f"{report.summary}\n\n{escape_control_characters(report.diff)}".rstrip()
            for report in reports
        )
        choices = [(label, "") for label in labels]
        answer = self._ask_question(Prompt("review", text, choices, report=report_text))[0]
        if answer != verb:
            raise _TextOnlyError if answer == _TEXT_ONLY_CHOICE else _DeclinedError
        return True


def _install_skills(
    context: CommandContext, arguments: _InstallArguments, prompter: _Prompter
) -> list[InstallReport]:
    selected_skills: list[SourceSkill] = []

    def select_once(skills: list[SourceSkill]) -> list[SourceSkill]:
        selected_skills[:] = selected_skills or prompter.select_skills(skills)
        return selected_skills

    install = partial(
        install_after_review,
        context.host.workspace,
        arguments.source,
        scope=arguments.scope,
        select=select_once,
        review=prompter.confirm_reports,
        on_progress=prompter.check_cancelled,
    )
    try:
        return install(text_only=False)
    except _TextOnlyError:
        return install(text_only=True)


def _install_plugins(
    context: CommandContext, arguments: _InstallArguments, prompter: _Prompter
) -> list[InstallReport]:
    install = partial(
        context.host.install_plugins,
        arguments.source,
        scope=arguments.scope,
        confirm=prompter.confirm_reports,
        on_progress=prompter.check_cancelled,
    )
    try:
        return install()
    except SkillsdError as error:
        if error.code != ErrorCode.SEVERAL_PLUGINS:
            raise
        descriptions = cast("dict[str, str]", error.details["descriptions"])
    return install(*prompter.select_names("plugins", descriptions))


def _update_package(
    context: CommandContext, arguments: _UpdateArguments, prompter: _Prompter
) -> list[InstallReport]:
    return context.host.update(
        arguments.name,
        scope=arguments.scope,
        confirm=lambda report: prompter.confirm_reports([report], "Update"),
        on_progress=prompter.check_cancelled,
    )


async def _run_operation[T](
    operation: Callable[[CommandContext, T, _Prompter], list[InstallReport]],
    context: CommandContext,
    arguments: T,
) -> object:
    """Run `operation` in a thread, and return its reports, including those of refused skills."""
    context.require_trusted_workspace()
    prompter = _Prompter(context.state)
    try:
        reports = await asyncio.to_thread(operation, context, arguments, prompter)
    except _DeclinedError:
        return {"skills": []}
    except InstallError as error:
        reports = error.reports
    finally:
        prompter.cancel()
    unusable_skills = await asyncio.to_thread(find_unusable_skills, context.host.workspace, reports)
    rows = [report.to_json() | {"summary": report.summary} for report in reports]
    for row in rows:
        if skill := unusable_skills.get(row["path"]):
            row["unusable"] = {"state": skill.state, "reason": skill.reason}
    return {"skills": rows}


COMMANDS: CommandTable = {
    "skillsd.install": (_InstallArguments, partial(_run_operation, _install_skills)),
    "skillsd.update": (_UpdateArguments, partial(_run_operation, _update_package)),
    "skillsd.plugin.install": (_InstallArguments, partial(_run_operation, _install_plugins)),
}
