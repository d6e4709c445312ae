"""Tests that an error in `config.toml` reports the file's path and the line number as data."""

import pytest

from skillsd import SkillsdError
from skillsd.settings.layers import SkillsOptions


@pytest.mark.parametrize(
    ("text", "expected_line"),
    [("[skills]\ndirs = = 1\n", 2), ("[skills]\ndirs = 1\n", 0), ("skills = 1\n", 0)],
)
def test_config_section_invalid_file_reports_path_and_line(environment, text, expected_line):
    path = str(environment.write_config(text))
    settings = environment.create_host().get_snapshot().settings
    with pytest.raises(SkillsdError) as raised:
        settings.config.get_section("skills", SkillsOptions)
    assert raised.value.code == "invalid-settings"
    assert raised.value.details == {"path": path, "line": expected_line}
    assert [str(problem) for problem in settings.problems] == [raised.value.message]
