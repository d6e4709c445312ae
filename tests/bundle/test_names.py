"""Tests that `is_spec_name` accepts only the skill names that the specification allows."""

import pytest

from skillsd.bundle.names import is_spec_name


@pytest.mark.parametrize("name", ["a", "brew-tea-2", "café", "a" * 64])
def test_spec_name_lower_case_words_are_accepted(name):
    assert is_spec_name(name)


@pytest.mark.parametrize("name", ["", "Tea", "my_skill", "a--b", "-a", "a-", "a/b", "a" * 65])
def test_spec_name_other_text_is_rejected(name):
    assert not is_spec_name(name)
