"""Finds the directory and the revision from which another installer took a skill."""

import re
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack

from msgspec.structs import replace

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.install.importing.peer_skill import PeerSkill
from skillsd.install.lockfile import LockEntry
from skillsd.install.sources.fetch_types import SkillCandidate
from skillsd.install.sources.fetcher import Fetcher
from skillsd.install.sources.git_process import GitDirectory
from skillsd.install.sources.specifier import GitSource, Source, list_source_path_names
from skillsd.install.staging import StagedSkill, format_recorded_source
from skillsd.install.targets import InstallTarget
from skillsd.install.upstream import StagingResults, stage_entries

_OBJECT_ID_PATTERN = re.compile(r"[0-9a-f]{40}([0-9a-f]{24})?")
_COMMIT_LIMIT = 5000


class PeerSources(ExitStack):
    """Fetches the sources of `PeerSkill`s, with one fetch of each repository's history."""

    def __init__(self, target: InstallTarget, fetcher: Fetcher) -> None:
        super().__init__()
        self._target, self._fetcher = target, fetcher
        self._histories: dict[tuple[str, str | None], GitDirectory | None] = {}
        self._candidates: dict[Source, list[SkillCandidate]] = {}

    def locate_skill(self, skill: PeerSkill) -> PeerSkill:
        """Return `skill` with its own directory as `source`, and only a commit that exists."""
        if isinstance(source := skill.source, SkillsdError):
            return skill
        try:
            if skill.commit and not self._has_commit(source, skill.commit):
                skill = skill._replace(commit=None)
            if skill.search_name:
                match = self._find_skill(_pin_source(source, skill.commit), skill.search_name)
                if isinstance(match, GitSource) and isinstance(source, GitSource):
                    match = match._replace(ref=source.ref)
                return skill._replace(source=match, search_name=None)
        except SkillsdError as error:
            return skill._replace(source=error)
        return skill

    def stage_skills(self, skills: Sequence[PeerSkill]) -> StagingResults:
        """Stage the located `skills` at their commits, with entries that follow their refs."""
        results: StagingResults = {}
        entries, sources = {}, {}
        for skill in skills:
            if isinstance(skill.source, SkillsdError):
                results[skill.name] = skill.source
            else:
                sources[skill.name] = self._format_source(skill.source), skill.version_range
                pinned_source = self._format_source(_pin_source(skill.source, skill.commit))
                entries[skill.name] = LockEntry(source=pinned_source, digest="")
        # Other installers add no shared files. `sync` can restore such a version too.
        staged_skills = stage_entries(
            self._target, entries, self._fetcher, use_locked_revision=False, first_release=True
        )
        for name, result in staged_skills.items():
            if isinstance(result, StagedSkill):
                source, version_range = sources[name]
                entry = replace(result.entry, source=source, version_range=version_range)
                result = result._replace(entry=entry)
            results[name] = result
        return results

    def find_commit(self, skill: PeerSkill) -> str | None:
        """Return the commit at which the directory of `skill` had its recorded tree ID, if any."""
        source = skill.source
        if not isinstance(source, GitSource) or not _OBJECT_ID_PATTERN.fullmatch(
            skill.tree_id or ""
        ):
            return None
        if (git := self._fetch_history(source)) is None:
            return None
        options = (f"--max-count={_COMMIT_LIMIT}", "--full-history")
        pathspec = f":(literal){source.subpath}" if source.subpath else "."
        commits = git.run_git("rev-list", *options, "FETCH_HEAD", "--", pathspec).decode().split()
        revisions = "".join(f"{commit}:{source.subpath}\0" for commit in commits).encode()
        output = git.run_git("cat-file", "--batch-check=%(objectname)", "-z", stdin=revisions)
        tree_ids = output.decode(errors="replace").split("\n")
        return dict(zip(tree_ids, commits, strict=False)).get(skill.tree_id or "")

    def _fetch_history(self, source: GitSource) -> GitDirectory | None:
        """Return a repository with the history of `source`, or None if the fetch fails."""
        if (key := (source.url, source.ref)) not in self._histories:
            self._histories[key] = None
            git = GitDirectory(
                self.enter_context(tempfile.TemporaryDirectory(prefix="skillsd-git-"))
            )
            git.run_git("init", "--quiet", "--bare", "--template=")
            refspecs, report_progress = [source.ref or "HEAD"], self._fetcher.report_progress
            if not git.run_fetch(
                source.url, ["--filter=blob:none"], refspecs, report_progress
            ).exit_code:
                self._histories[key] = GitDirectory(git.path, transports=())
        return self._histories[key]

    def _has_commit(self, source: Source, commit: str) -> bool:
        if not (isinstance(source, GitSource) and _OBJECT_ID_PATTERN.fullmatch(commit)):
            return False
        try:
            self._fetcher.get_git_tree(source._replace(ref=commit))
        except SkillsdError as error:
            if "commit" not in error.details:
                raise
            return False
        return True

    def _find_skill(self, source: Source, name: str) -> Source:
        """Return the skill of `source` that is named `name`, has that directory, or is alone."""
        if source not in self._candidates:
            self._candidates[source] = self._fetcher.list_candidates(source)
        candidates = self._candidates[source]
        matches = (
            [skill for skill in candidates if skill.name == name]
            or [
                skill for skill in candidates if list_source_path_names(skill.source)[-1:] == [name]
            ]
            or [skill for skill in candidates if skill.is_root]
        )
        matches = [skill for skill in matches if not skill.skip_reason] or matches
        if len(matches) != 1:
            raise SkillsdError(
                ErrorCode.SEVERAL_SKILLS if matches else ErrorCode.NO_SKILL,
                f"{source} has {len(matches)} skills named {name}; expected one. Delete the "
                "installed directory, and install the skill with `skillsd install`.",
            )
        return matches[0].source

    def _format_source(self, source: Source) -> str:
        return format_recorded_source(source, self._target, is_absolute_input=False)


def _pin_source(source: Source, commit: str | None) -> Source:
    return source._replace(ref=commit) if commit and isinstance(source, GitSource) else source
