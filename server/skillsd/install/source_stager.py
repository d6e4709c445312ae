"""Fetching and staging of the skills that the user has selected from a source."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.install.result import InstallResult
from skillsd.install.sources.fetch_types import FetchRequest, FetchResult
from skillsd.install.sources.fetcher import Fetcher
from skillsd.install.sources.specifier import (
    DirectorySource,
    Source,
    format_source_origin,
    parse_source,
)
from skillsd.install.staging import StagedSkill, format_recorded_source, stage_fetch_result
from skillsd.install.targets import InstallTarget
from skillsd.system.paths import is_inside


class SourceStager(NamedTuple):
    target: InstallTarget
    fetcher: Fetcher
    text_only: bool
    #: Whether the user typed a local source as an absolute path.
    is_absolute_input: bool
    version_range: str | None

    def stage_sources(
        self, named_requests: Sequence[tuple[str | None, FetchRequest]]
    ) -> list[StagedSkill | InstallResult]:
        """Stage each request under its name, if it has one, or else return its refusal."""
        fetch_results = self.fetcher.fetch_skills([request for _, request in named_requests])
        candidates: list[StagedSkill | InstallResult] = []
        for (name, request), fetch_result in zip(named_requests, fetch_results, strict=True):
            self.fetcher.report_progress(
                "Scanning", f"{len(candidates) + 1} of {len(fetch_results)}"
            )
            try:
                if isinstance(fetch_result, SkillsdError):
                    raise fetch_result
                candidates.append(self._stage_skill(name, request, fetch_result))
            except SkillsdError as error:
                source = self._format_source(request.source)
                candidates.append(InstallResult(source, "refused", error=error))
        return candidates

    def get_origin(self, source: Source) -> str:
        """Return what `get_entry_origin` returns for a lock entry of `source`."""
        return format_source_origin(parse_source(self._format_source(source)))

    def _format_source(self, source: Source, *, with_root: bool = False) -> str:
        return format_recorded_source(
            source, self.target, is_absolute_input=self.is_absolute_input, with_root=with_root
        )

    def _stage_skill(
        self, name: str | None, request: FetchRequest, fetch_result: FetchResult
    ) -> StagedSkill:
        source, with_root = request.source, fetch_result.dependencies.uses_source_root
        recorded_source = self._format_source(source, with_root=with_root)
        skill = stage_fetch_result(
            fetch_result, recorded_source, text_only=self.text_only, name=name
        )
        if isinstance(source, DirectorySource):
            _check_path_overlap(source.path, os.path.join(self.target.directory, skill.name))
        entry = replace(
            skill.entry,
            version_range=self.version_range,
            renamed_siblings=dict(request.renamed_siblings),
        )
        return skill._replace(entry=entry, source=source)


def _check_path_overlap(source_path: str, target_path: str) -> None:
    source_path, target_path = os.path.realpath(source_path), os.path.realpath(target_path)
    if is_inside(source_path, target_path) or is_inside(target_path, source_path):
        message = f"The source {source_path} would be installed into itself, at {target_path}."
        raise SkillsdError(ErrorCode.INVALID_SOURCE, f"{message} Install it from another project.")
