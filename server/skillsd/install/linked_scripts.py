"""The scan of the scripts that one skill's hooks and commands run from another skill."""

import re
from collections.abc import Callable, Mapping, Sequence

from skillsd.bundle.capabilities import Capabilities, extract_capabilities
from skillsd.bundle.files import Bundle
from skillsd.format.diagnostics import LocatedDiagnostic
from skillsd.format.document import parse_document_bytes
from skillsd.format.names import is_skill_file_name
from skillsd.install.staging import StagedSkill
from skillsd.install.transaction import InstallTransaction
lazy from skillsd.scanner.files import find_automatic_scripts, scan_file

_SKILL_PATH_PATTERN = r"(?:\.\.|skills)/(\w[\w.+-]*)"


def scan_linked_scripts(
    files: Bundle, capabilities: Capabilities, read_skill: Callable[[str], Bundle]
) -> list[LocatedDiagnostic]:
    """Return the errors in other skills' scripts that `capabilities` of `files` run unprompted.

    `read_skill` returns the files of a skill by name. A finding's path starts with `../`.
    """
    if not (commands := (*capabilities.hooks, *capabilities.commands)):
        return []
    all_files, names = dict(files), set[str]()
    while True:
        paths = find_automatic_scripts(commands, all_files, lambda path: all_files[path].data)
        texts = [*commands, *(all_files[path].data.decode(errors="replace") for path in paths)]
        if not (new_names := set(re.findall(_SKILL_PATH_PATTERN, "\n".join(texts))) - names):
            break
        names |= new_names
        for name in new_names:
            if (other_files := read_skill(name)) != files:
                all_files.update((f"../{name}/{path}", file) for path, file in other_files.items())
    return [
        finding
        for path in sorted(paths - files.keys())
        for finding in scan_file(
            path,
            all_files[path].data,
            runs_automatically=True,
        )
        if finding.severity == "error"
    ]


def add_linked_findings(
    transaction: InstallTransaction, skills: Sequence[StagedSkill]
) -> Mapping[str, StagedSkill]:
    """Return `skills` by name, with the errors that arise from one running another's scripts.

    An error blocks the skill that runs the script. If that skill is already installed, it blocks
    the new version of the script's own skill instead.
    """
    skills_by_name = {skill.name: skill for skill in skills}
    if transaction.target.holds_plugins:  # a plugin is scanned as a whole
        return skills_by_name

    def read_skill(name: str) -> Bundle:
        return (
            skills_by_name[name].files
            if name in skills_by_name
            else transaction.read_locked_skill(name)
        )

    def add_findings(name: str, findings: list[LocatedDiagnostic]) -> None:
        skill = skills_by_name[name]
        new_findings = [finding for finding in findings if finding not in skill.audit.findings]
        audit = skill.audit._replace(findings=[*skill.audit.findings, *new_findings])
        skills_by_name[name] = skill._replace(audit=audit)

    for skill in skills:
        add_findings(
            skill.name, scan_linked_scripts(skill.files, skill.audit.capabilities, read_skill)
        )
    changed_names = {
        skill.name for skill in skills if transaction.lock_entries.get(skill.name) != skill.entry
    }
    # Running automatically only raises the severity of a finding.
    findings = (
        finding for name in changed_names for finding in skills_by_name[name].audit.findings
    )
    if not all(is_skill_file_name(finding.path) for finding in findings):
        for name in transaction.lock_entries.keys() - changed_names:
            files = transaction.read_locked_skill(name)
            for finding in scan_linked_scripts(files, _read_capabilities(files), read_skill):
                if (owner := finding.path.split("/")[1]) in changed_names:
                    add_findings(owner, [finding])
    return skills_by_name


def _read_capabilities(files: Bundle) -> Capabilities:
    data = next((file.data for path, file in files.items() if is_skill_file_name(path)), b"")
    if b"!" not in data and b"hooks" not in data:
        return Capabilities()
    return extract_capabilities(files, parse_document_bytes(data), {})
