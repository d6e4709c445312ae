"""The sample project fixture shared by the public surface tests."""

import pytest

_DEPLOY_FRONTMATTER = """\
description: Deploy the service to production
name: release
argument-hint: "[target]"
arguments: target
allowed-tools: Bash(echo *)
disallowed-tools: Write
user-invocable: true
user-invocable: true
"""


@pytest.fixture
def project(environment):
    """A trusted project with a skill in each state, so that no list in a result is empty."""
    write_skill, write_file = environment.write_skill, environment.write_file
    write_skill("deploy", "Deploy $target: !`echo ready`\nSee @notes.md", _DEPLOY_FRONTMATTER)
    write_file(".claude/skills/deploy/main.sh", "echo ready\necho ready > result.txt\n")
    write_file(".claude/commands/deploy.md", "Shadowed by the skill")
    write_file("notes.md", "Notes")
    write_skill("research", frontmatter="context: fork\nagent: Explore")
    write_skill("typescript", frontmatter="paths: '*.ts'")
    write_skill("confirmed", "!`touch marker`")
    write_skill("denied", "!`rmdir absent`")
    write_skill("disabled")
    write_skill("personal", under="~/.claude/skills")
    write_file(".claude/skills/broken/SKILL.md", b"---\ndescription: \xff\n---\nBody")
    permissions = {"deny": ["Bash(rmdir *)"]}
    environment.write_settings(skillOverrides={"disabled": "off"}, permissions=permissions)
    environment.trust_project()
    return environment
