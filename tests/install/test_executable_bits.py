"""A committed skill in a fresh clone on a file system that stores no executable bits."""

import sys

import pytest

from skillsd.bundle.files import BundleFile, compute_digest
from skillsd.errors import SkillsdError

FILES = {
    "SKILL.md": BundleFile(b"---\ndescription: Builds\n---\nRun scripts/build.sh\n"),
    "scripts/build.sh": BundleFile(b"#!/bin/sh\nmake\n", executable=True),
    "scripts/helper.py": BundleFile(b"#!/usr/bin/env python3\nprint()\n"),
    "scripts/build.bat": BundleFile(b"make\n"),
}


def create_clone(environment, line_ending=b"\n"):
    for path, file in FILES.items():
        data = file.data.replace(b"\n", line_ending)
        file_path = environment.write_file(f".claude/skills/build/{path}", data)
        if sys.platform != "win32":
            file_path.chmod(0o755)  # as on a FAT or NTFS volume
    entry = {"source": "./absent", "digest": compute_digest(FILES)}
    environment.write_file("skillsd.lock", {"version": 1, "skills": {"build": entry}})


def test_sync_accepts_the_skill_without_its_source(environment):
    create_clone(environment)
    [report] = environment.create_host().sync()
    assert report.status == "unchanged"


@pytest.mark.parametrize("line_ending", [b"\n", b"\r\n"])
def test_only_a_changed_file_counts_as_an_edit(environment, line_ending):
    host = environment.create_host()
    create_clone(environment, line_ending)
    environment.write_file(".claude/skills/build/scripts/build.sh", "changed")
    with pytest.raises(SkillsdError, check=lambda error: error.code == "local-edit"):
        host.remove("build")
    create_clone(environment, line_ending)
    host.remove("build")
    assert not (environment.repo / ".claude/skills/build").exists()
