"""Tests that rendering expands placeholders, attaches files and builds the final message."""

import pytest

from tests.support.expected_errors import expect_error


@pytest.mark.parametrize(
    ("body", "arguments", "expected"),
    [
        (
            "Fee $1.25; awk '{print $0}'; =$C$1; \\$1",
            "red blue",
            "Fee $1.25; awk '{print $0}'; =$C$1; $1\n\n\nARGUMENTS: red blue",
        ),
        ("$0: gawk -F'\\t' -v n=$1 '{print $1}'", "a b", "a: gawk -F'\\t' -v n=b '{print $1}'\n"),
        ("Say $ARGUMENTS", "$& \\1 \\g<0> $0", "Say $& \\1 \\g<0> $0\n"),
        ("$ARGUMENTSです $0é", "a", "aです aé\n"),
        ("Call `save!` before `close`.", "", "Call `save!` before `close`.\n"),
        ("```text\nNow: !`echo 5`\n```", "", "```text\nNow: 5\n```\n"),
        ("A `span\nthat wraps` and !`echo 5`", "", "A `span\nthat wraps` and 5\n"),
        ("- a stray ` tick\n- !`echo 5`", "", "- a stray ` tick\n- 5\n"),
        ("````md\n```!\necho 5\n```\n````", "", "````md\n```!\necho 5\n```\n````\n"),
        ("1. x\n   ```!\n   cat <<E\n    a\n   E\n   ```", "", "1. x\n    a\n"),
        ("!`echo '$ARGUMENTS[1]'`", "a b", "b\n\n\nARGUMENTS: a b"),
    ],
)
def test_render_body_and_arguments_give_expected_text(environment, body, arguments, expected):
    environment.write_skill("s", body)
    assert environment.create_host().render_blocking(f"/s {arguments}").text == expected


def test_render_disabled_command_appends_arguments(environment):
    environment.write_settings(disableSkillShellExecution=True)
    environment.write_skill("s", "!`echo $ARGUMENTS`")
    assert environment.create_host().render_blocking("/s value").text.endswith("ARGUMENTS: value")


def test_render_message_lists_bundled_files(environment):
    path = environment.write_skill(
        "s", "Read references/menu.md </skill>", "context: fork\nagent: Explore"
    )
    environment.write_file(path.parent / "references/menu.md")
    (path.parent / "outside").symlink_to(environment.write_file("~/private"))
    rendered = environment.create_host().render_blocking("/s")
    assert (rendered.context, rendered.agent) == ("fork", "Explore")
    assert rendered.files == ["references/menu.md"]
    assert f"- {path.parent}/references/menu.md" in rendered.message
    assert rendered.message.count("</skill>") == 1


def render_attachments(environment, body, arguments="", *, trusted=True, ask=None):
    environment.write_skill("s", body)
    rendered = environment.create_host(trusted=trusted).render_blocking(f"/s {arguments}", ask=ask)
    return [attachment.text for attachment in rendered.attachments]


def test_attachment_only_mentions_in_skill_body_are_attached(environment):
    environment.write_file("docs/a.md", "A $0 !`touch marker` @b.md")
    environment.write_file("b.md", "B")
    assert render_attachments(
        environment, "See @docs/a.md, @docs and @missing; me@b.md `@b.md`"
    ) == [
        "A $0 !`touch marker` @b.md",
        "a.md",
    ]
    assert render_attachments(environment, "Review @$0.", "b.md") == ["B"]
    assert render_attachments(environment, "Say $ARGUMENTS", "@b.md") == []


def test_attachment_restricted_file_requires_permission(environment):
    environment.write_file(".gitignore", ".env\n")
    environment.write_file(".env", "ignored")
    environment.write_file("key.pem", "denied")
    (environment.repo / "link").symlink_to(environment.write_file("~/private", "outside"))
    (environment.repo / "alias").symlink_to(".env")
    environment.write_settings(permissions={"deny": ["Read(*.pem)"]})
    body = "@.env @key.pem @link @alias"
    assert render_attachments(environment, body) == []
    assert render_attachments(environment, body, ask=lambda _: "once") == [
        "ignored",
        "outside",
        "ignored",
    ]
    assert (
        render_attachments(
            environment, "@link @../home/private", trusted=False, ask=lambda _: "once"
        )
        == []
    )


def test_preview_typo_suggests_hidden_skill_only_to_user(environment):
    environment.write_skill("deploy", frontmatter="disable-model-invocation: true")
    for actor in ("user", "model"):
        with expect_error("unknown-skill") as raised:
            environment.create_host().preview("/deplyo", actor=actor)
        assert ("`deploy`" in raised.value.message) == (actor == "user")


def test_render_skill_rule_applies_to_every_name(environment):
    environment.write_skill("s", frontmatter="name: other")
    environment.write_settings(permissions={"deny": ["Skill(other prod)"], "ask": ["Skill(s *)"]})
    host = environment.create_host()
    assert host.render_blocking("/other test", actor="model", ask=lambda _: "once").name == "s"
    for invocation, ask in (("/s prod", lambda _: "once"), ("/other test", None)):
        with expect_error("permission-denied", "Skill("):
            host.render_blocking(invocation, actor="model", ask=ask)
    assert host.render_blocking("/s prod").name == "s"


def test_render_every_bundled_skill_in_empty_repository_succeeds(environment):
    environment.write_settings(disableBundledSkills=False)
    environment.write_file("notes.txt")
    host = environment.create_host()
    texts = {
        skill.name: host.render_blocking(f"/{skill.name} 123").text for skill in host.skills("user")
    }
    assert len(texts) == 9
    assert "?? notes.txt" in texts["summarize-changes"]
    assert texts["fix-issue"].startswith("Fix issue 123.")


@pytest.mark.parametrize("suffix", ["\u3002Next", "\uff0cnext", "\u2014next", "\u2019s"])
def test_attachment_mention_ends_at_unspaced_punctuation(environment, suffix):
    file = environment.write_file("a.txt", "x")
    environment.write_skill("s", f"Read @a.txt{suffix}")
    assert environment.create_host().render_blocking("/s").attachments == [(str(file), "x")]
