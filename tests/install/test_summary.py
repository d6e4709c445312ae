"""Tests that `format_proposed_update` starts its confirmation prompt with an imperative verb."""

import pytest

from skillsd.install.lockfile import LockEntry
from skillsd.install.result import InstallResult
from skillsd.install.summary import format_proposed_update


@pytest.mark.parametrize(
    ("status", "version", "verb"),
    [("updated", "3", "Update"), ("updated", "1", "Downgrade"), ("restored", "2", "Restore")],
)
def test_confirmation_prompt_starts_with_imperative_verb(status, version, verb):
    previous_entry, entry = (
        LockEntry(source="notes", version=text, digest="") for text in ("2", version)
    )
    result = InstallResult("notes", status, entry=entry, previous_entry=previous_entry)
    assert format_proposed_update(result).startswith(f"{verb} notes from notes (")
