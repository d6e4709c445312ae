"""Tests that discovery applies other clients' skill settings and skips hidden directories."""

import pytest

from tests.support.expected_errors import expect_error

MANUAL_POLICY = "policy:\n  allow_implicit_invocation: false\n"
USER_ONLY, DISABLED, UNRESTRICTED = (True, False), (False, False), (True, True)


def get_access(host, name="s"):
    """Return `(user_invocable, model_invocable)` for the skill `name`."""
    skill = host.explain(name).skill
    return skill.user_invocable, skill.model_invocable


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (MANUAL_POLICY, USER_ONLY),
        (MANUAL_POLICY.replace("\n", "\r\n").encode("utf-8-sig"), USER_ONLY),
        ('policy: {allow_implicit_invocation: "False"}', USER_ONLY),
        (f"interface:\n  display_name: a: b: [\n{MANUAL_POLICY}", USER_ONLY),
        (MANUAL_POLICY.replace("false", "flase"), USER_ONLY),
        (MANUAL_POLICY.replace("false", "true # not false"), UNRESTRICTED),
        ("policy:\n  # allow_implicit_invocation: false\n", UNRESTRICTED),
        ("interface:\n  display_name: S\n", UNRESTRICTED),
    ],
)
def test_codex_policy_file_sets_access(environment, text, expected):
    environment.write_file(environment.write_skill("s").parent / "agents/openai.yaml", text)
    assert get_access(environment.create_host()) == expected


@pytest.mark.parametrize("request_count", [1, 4])
@pytest.mark.parametrize(
    "texts",
    [[None, MANUAL_POLICY, "a: b", MANUAL_POLICY], [MANUAL_POLICY, None], ["", MANUAL_POLICY]],
)
def test_codex_policy_edit_is_detected_by_existing_host(environment, texts, request_count):
    path = environment.write_skill("s").parent / "agents/openai.yaml"
    host = environment.create_host()
    for text in texts:
        if text is None:
            path.unlink(missing_ok=True)
        else:
            environment.write_file(path, text)
        expected = ["s"] if text != MANUAL_POLICY else []
        for _ in range(request_count):
            assert [skill.name for skill in host.skills("model")] == expected


@pytest.mark.parametrize(
    ("frontmatter", "expected"),
    [
        ('metadata: {opencode/autoinvoke: "false"}', USER_ONLY),
        ("metadata:\n  author: a\n  opencode/autoinvoke: false", USER_ONLY),
        ("metadata:\n  note: a: b\n  opencode/autoinvoke: false", USER_ONLY),
        ('metadata:\n  opencode/autoinvoke: "true"', UNRESTRICTED),
        ("disabled: true", DISABLED),
        ("Disabled: 'yes'", DISABLED),
        ("disabled: false", UNRESTRICTED),
        ("disable-model-invokation: true", USER_ONLY),
        ("disable-model-invokation: false", UNRESTRICTED),
    ],
)
def test_frontmatter_switch_sets_access(environment, frontmatter, expected):
    path = environment.write_skill("s", frontmatter=frontmatter)
    host = environment.create_host()
    assert get_access(host) == expected
    assert (host.conversation().gate().read(str(path)).verdict == "allow") == (
        expected == UNRESTRICTED
    )


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("~/.codex/config.toml", '[[skills.config]]\npath = "PATH"\nenabled = false', DISABLED),
        ("~/.codex/config.toml", '[[skills.config]]\nname = "s"\nenabled = false', DISABLED),
        ("~/.codex/config.toml", '[[skills.config]]\nname = "s"\nenabled = true', UNRESTRICTED),
        (
            "~/.codex/config.toml",
            'a = \n[[skills.config]]\nenabled = false\npath = "PATH"',
            DISABLED,
        ),
        ("opencode.json", '{"permission": {"skill": {"s": "deny"}}}', USER_ONLY),
        ("opencode.json", '{"a": 1 "permission": {"skill": {"s": "deny"}}}', USER_ONLY),
        ("opencode.json", '{"permission": {"skill": {"s*": "deny", "s": "allow"}}}', UNRESTRICTED),
        ("opencode.json", '{"permission": {"skill": {"*": "deny"}}}', UNRESTRICTED),
        (
            "~/.config/opencode/opencode.jsonc",
            '{"$schema": "https://a.test/b", // note\n"permission": {"skill": {"s*": "deny",},},}',
            USER_ONLY,
        ),
    ],
)
def test_client_configuration_sets_access(environment, path, text, expected):
    environment.write_file(path, text.replace("PATH", str(environment.write_skill("s"))))
    environment.write_skill("other")
    host = environment.create_host()
    assert (get_access(host), get_access(host, "other")) == (expected, UNRESTRICTED)


def test_project_configuration_cannot_override_user_opencode_switch(environment):
    environment.write_skill("s")
    environment.write_file(
        "~/.config/opencode/opencode.json", {"permission": {"skill": {"s": "deny"}}}
    )
    environment.write_file("opencode.json", {"permission": {"skill": {"s": "allow"}}})
    assert get_access(environment.create_host()) == USER_ONLY


def test_enable_frontmatter_disabled_skill_raises_overridden(environment):
    environment.write_skill("s", frontmatter="disabled: true")
    with expect_error("overridden"):
        environment.create_host().set_enabled("s", True)


@pytest.mark.parametrize(
    "path",
    [
        ".claude/skills/.trash/toast/SKILL.md",
        "~/.claude/skills/.archive/toast/SKILL.md",
        ".agents/skills/food/.old/2025/toast/SKILL.md",
        ".claude/commands/.archive/toast.md",
    ],
)
def test_explain_skill_in_hidden_grouping_directory_names_directory(environment, path):
    environment.write_file(path, "---\ndescription: D\n---\nBody")
    host = environment.create_host()
    assert (host.skills(), host.problems()) == ([], [])
    *_, hidden_name = (part for part in path.split("/") if part.startswith("."))
    with expect_error("unknown-skill", f"`{hidden_name}`"):
        host.explain("toast")


def test_discovery_hidden_skill_name_loads(environment):
    environment.write_skill(".x")
    assert [skill.name for skill in environment.create_host().skills()] == [".x"]
