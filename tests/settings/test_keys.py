"""Tests of the mapping from a settings file's keys to the keys that skillsd applies."""

import pytest

from skillsd.settings.keys import iter_entries


@pytest.mark.parametrize(
    "values", [{"permissions": {"deny\uff08禁止\uff09": ["Bash"]}}, {"deny 禁止": ["Bash"]}]
)
def test_deny_key_with_non_ascii_annotation_denies(values):
    [entry] = iter_entries(values)
    assert (entry.key, entry.value) == ("permissions.deny", ["Bash"])
