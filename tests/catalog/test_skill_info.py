"""Tests of the state that a listing reports for a skill."""


def test_list_unclosed_frontmatter_is_broken(environment):
    environment.write_file(".claude/skills/s/SKILL.md", "---\ndescription: D\nBody\n")
    [skill] = environment.create_host().skills()
    assert (skill.state, skill.model_invocable) == ("broken", False)
    assert "no closing delimiter" in skill.reason
