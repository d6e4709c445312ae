"""The three-way merge of a skill's local edits with a new version. A conflict changes nothing."""

import os
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple
lazy import tempfile

from skillsd.bundle.audit import BundleAudit
from skillsd.bundle.files import Bundle, BundleFile, validate_bundle
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.install.staging import StagedSkill
from skillsd.system import processes
from skillsd.system.programs import find_program

_TIMEOUT_SECONDS = 60


class MergedSkill(NamedTuple):
    files: Bundle
    audit: BundleAudit
    #: The paths at which `files` differs from the new version.
    edited_paths: tuple[str, ...]


class _ConflictError(Exception):
    """Both sides changed one file in ways that cannot be combined. The argument is the cause."""


def merge_skill(
    directory: str, base_files: Bundle, local_files: Bundle, staged_skill: StagedSkill
) -> MergedSkill:
    """Apply the changes from `base_files` to `local_files` to the files of `staged_skill`.

    Raises `local-edit`, naming `directory`, on a conflict or if the result is not a safe skill.
    """
    new_files, merged_files, conflicts = staged_skill.files, {}, {}
    for path in sorted({*base_files, *local_files, *new_files}):
        try:
            if file := _merge_file(
                base_files.get(path), local_files.get(path), new_files.get(path)
            ):
                merged_files[path] = file
        except _ConflictError as error:
            conflicts[path] = str(error)
    if conflicts:
        reasons = ", ".join(f"{path} ({cause})" for path, cause in list(conflicts.items())[:10])
        raise make_merge_error(directory, f"they conflict in {reasons}", conflicts)
    try:
        validate_bundle(merged_files, is_plugin=staged_skill.entry.plugin is not None)
        audit = staged_skill.audit_files(merged_files)
    except SkillsdError as error:
        reason = f"the result would not load ({error.message.rstrip('.')})"
        raise make_merge_error(directory, reason) from None
    if audit.blocking_findings:
        _check_no_new_findings(
            directory, audit, staged_skill.audit, staged_skill.audit_files(local_files)
        )
    edited_paths = {path for path, _ in merged_files.items() ^ new_files.items()}
    return MergedSkill(merged_files, audit, tuple(sorted(edited_paths)))


def make_merge_error(directory: str, reason: str, conflicts: Iterable[str] = ()) -> SkillsdError:
    return SkillsdError(
        ErrorCode.LOCAL_EDIT,
        f"{directory} has local edits that cannot be merged with the new version: {reason}. The "
        "skill was not changed. Undo those edits, or back them up and discard them with --force.",
        {"conflicts": list(conflicts)},
    )


def count_different_lines(files: Bundle, other_files: Bundle) -> int:
    """Return how many lines are in only one of `files` and `other_files`, in any order."""
    counts, other_counts = (
        Counter((path, line) for path, file in bundle.items() for line in file.data.splitlines())
        for bundle in (files, other_files)
    )
    return (counts - other_counts).total() + (other_counts - counts).total()


def _check_no_new_findings(directory: str, audit: BundleAudit, *side_audits: BundleAudit) -> None:
    """Raise `local-edit` if `audit` has a blocking finding that none of `side_audits` has."""
    known_findings = {
        (finding.path, finding.rule)
        for side_audit in side_audits
        for finding in side_audit.blocking_findings
    }
    for finding in audit.blocking_findings:
        if (finding.path, finding.rule) not in known_findings:
            reason = f"the security scan blocks the merged {finding.path} ({finding.rule})"
            raise make_merge_error(directory, reason, [finding.path])


def _merge_file(
    base: BundleFile | None, local: BundleFile | None, new: BundleFile | None
) -> BundleFile | None:
    """Return the merged file, or None if it is deleted. None also stands for an absent input."""
    if base == new:
        return local
    if base and local:
        local = local._replace(data=_convert_line_endings(local.data, base.data))
    if local in (base, new):
        return new
    if local is None or new is None:
        raise _ConflictError("deleted here" if new else "deleted in the new version")
    if base is None:
        raise _ConflictError("added on both sides")
    executable = new.executable if local.executable == base.executable else local.executable
    return BundleFile(_merge_data(base.data, local.data, new.data), executable)


def _convert_line_endings(data: bytes, reference: bytes) -> bytes:
    """Return the text `data` with the line ending of `reference`, if that has only one kind."""
    crlf_count = reference.count(b"\r\n")
    if b"\0" in data or b"\0" in reference or crlf_count not in (0, reference.count(b"\n")):
        return data
    return data.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n" if crlf_count else b"\n")


def _merge_data(base: bytes, local: bytes, new: bytes) -> bytes:
    """Merge the lines of `local` and `new` with `git merge-file`."""
    if base in (local, new):
        return new if base == local else local
    if any(b"\0" in data for data in (base, local, new)):
        raise _ConflictError("a binary file changed on both sides")
    if (git_path := find_program("git")) is None:
        raise _ConflictError("changed on both sides, and merging lines needs git on PATH")
    contents = {
        "local": _convert_line_endings(local, new),
        "base": _convert_line_endings(base, new),
        "new": new,
    }
    with tempfile.TemporaryDirectory(prefix="skillsd-merge-") as directory:
        for name, data in contents.items():
            with open(os.path.join(directory, name), "wb") as file:
                file.write(data)
        # The files are merged in place, so that no output limit applies.
        argv = [git_path, "merge-file", "--quiet", *contents]
        environment = processes.build_child_environment(("GIT_DIR", "GIT_WORK_TREE"))
        spec = processes.ProcessSpec(argv, directory, environment, _TIMEOUT_SECONDS)
        result = processes.run_process(spec)
        if result.exit_code or result.stop_reason:
            raise _ConflictError("the same or adjacent lines changed on both sides")
        with open(os.path.join(directory, "local"), "rb") as merged_file:
            return merged_file.read()
