"""Tests of argument binding, permissions, execution and limits in command preprocessing."""

import asyncio
import os
import re
import stat

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skillsd import SkillsdError
from skillsd.format.arguments import join_arguments
from skillsd.render import commands as commands_module
from tests.support.environment import is_running, require_program, wait_until
from tests.support.expected_errors import expect_error

QUOTING_CONTEXTS_BODY = """```!
printf '<%s>' $0 "$0" '$0' $'$0' a$0"b" "$(printf %s. $0)"
cat <<E
[$0]
E
cat <<'E'
[$HOME `id` \\$0 $0]
E
```"""
SHELL_FRAGMENTS = [
    *"'\"\\$`;&|<>(){}*?~!#% \n\té-",
    "touch marker",
    "$(touch marker)",
    "`touch marker`",
    "\nE\n",
]


def render_skill(environment, body, arguments="", frontmatter="allowed-tools: Bash", **options):
    environment.write_skill("s", body, frontmatter)
    return environment.create_host().render_blocking(f"/s {arguments}", **options)


@pytest.mark.slow
@settings(max_examples=60)
@given(st.lists(st.sampled_from(SHELL_FRAGMENTS), max_size=6).map("".join))
def test_render_arbitrary_argument_reaches_command_as_data(environment, value):
    rendered = render_skill(environment, QUOTING_CONTEXTS_BODY, join_arguments([value]))
    quoted = f"<{value}>" * 4 + f"<a{value}b><{value}.>"
    assert rendered.text == f"{quoted}[{value}]\n[$HOME `id` $0 {value}]\n"
    assert sorted(os.listdir(environment.repo)) == [".claude", ".git"]


@pytest.mark.slow
@settings(max_examples=60)
@given(st.lists(st.sampled_from(SHELL_FRAGMENTS), min_size=1, max_size=6).map("".join))
def test_preview_arbitrary_argument_keeps_verdict(environment, value):
    environment.write_skill(
        "s", "!`make x$0 \"$0\" '$0'` !`touch $0`", "allowed-tools: Bash(make *)"
    )
    commands = environment.create_host().preview(f"/s {join_arguments([value])}").commands
    assert [command.verdict for command in commands] == ["allow", "ask"]


def test_render_quoted_arguments_placeholder_receives_raw_input(environment):
    raw_text = 'o\'clock"; echo two; "'
    assert render_skill(environment, '!`printf %s "$ARGUMENTS"`', raw_text).text == raw_text + "\n"


def test_render_placeholder_in_heredoc_delimiter_raises(environment):
    with expect_error("invalid-skill", "SKILL.md:5"):
        render_skill(environment, "```!\ncat <<$0'E'\n$0\nE\n```", "x")


def test_render_permission_check_uses_bound_arguments(environment):
    environment.write_file("a.txt", "content")
    assert render_skill(environment, "!`cat $0`", "a.txt", frontmatter="").text == "content\n"
    with expect_error("permission-denied", "cat '../a b'"):
        render_skill(environment, "!`cat $0`", '"../a b"', frontmatter="")


@pytest.mark.parametrize(
    ("command", "verdict"),
    [
        *(
            (command, "ask")
            for command in [
                "$0 x",
                "timeout 5 $0",
                "env A=1 $0",
                "sudo -u root $0",
                "find . -exec $0 {} +",
                "echo $(( $0 ))",
                "(( $0 > 1 ))",
                "echo ${a[$0]} ${b:$0}",
                "[[ $0 -eq 1 ]]",
                "let x=$0",
                'eval "$(echo $0)"',
                "bash $0",
                "bash -lc 'echo $0'",
                "python3 -c \"print('$0')\"",
                "uv run python -c 'x = $0'",
                "node -e '$0'",
                "sed 's/a/$0/' f",
                "sed -n -e p -e '$0' f",
                "awk '/$ARGUMENTS/' f",
                "echo $0 | sh",
                "python3 - <<'E'\nprint('$0')\nE",
                "ls | xargs sh -c 'echo $0'",
                "declare $0=1",
                "a=([$0]=1)",
                "RANDOM=$0",
                "cat <<E\n  $(eval $0)\nE",
                "cat <<E\n  $(( $0 ))\nE",
                "cat <<E\n`$0`\nE",
                "cat <<E\n  ${PATH:$0}\nE",
                "echo $0 | xargs sh -c",
                "echo $0 | bash -s x",
                "bash --rcfile f -c $0",
                "node --input-type module -e $0",
                "ssh host ls $0",
                "npx -c $0",
                "git -c alias.x=!$0 x",
                "echo $0 | xargs env",
                "hash -p $0 ls",
                "declare -i n; n=$0",
            ]
        ),
        *(
            (command, "allow")
            for command in [
                "python3 tool.py $0",
                "python3 -m tool $0",
                "bash tool.sh $0",
                "bash -c 'echo \"$@\"' _ $0",
                "awk -v x=$0 '{print $1}' $0",
                "sed -n 1p $0",
                "echo $0 | python3 tool.py",
                "[ -f $0 ] && echo ${X:-$0}",
                "export NAME=$0",
                "a=(x $0)",
                "cat <<E\n$(date) $0\n  $0\nE",
                "cat <<'E'\n  $(date) `id` $0\nE",
                "env NAME=$0 make",
                "${CLAUDE_SKILL_DIR}/go.sh $0",
            ]
        ),
    ],
)
def test_preview_argument_asks_only_if_evaluated_as_code(environment, command, verdict):
    environment.write_skill("s", f"```!\n{command}\n```", "allowed-tools: Bash\nargument-hint: <x>")
    host = environment.create_host()
    assert host.preview("/s word").commands[0].verdict == verdict
    assert host.preview("/s 12").commands[0].verdict == "allow"


def test_render_skill_directory_with_metacharacters_is_data(environment):
    name = "it's a $(touch marker) *"
    frontmatter = "allowed-tools: Bash(sh ${CLAUDE_SKILL_DIR}/go.sh *)"
    path = environment.write_skill(
        "s", "!`cat ${CLAUDE_SKILL_DIR}/n`", frontmatter, under=f".claude/skills/{name}"
    )
    environment.write_file(path.with_name("n"), "note")
    rendered = environment.create_host().render_blocking("/s")
    assert rendered.text == "note\n"
    assert rendered.allowed_tools == [f"Bash(sh {path.parent}/go.sh *)"]


def test_render_multiple_commands_run_concurrently(environment):
    template = "!`touch {}; until [ -e {} ]; do sleep 0.01; done; echo {}`"
    assert (
        render_skill(
            environment, template.format("a", "b", 1) + " " + template.format("b", "a", 2)
        ).text
        == "1 2\n"
    )


def test_render_failed_command_reports_cause_and_kills_others(environment):
    body = (
        "!`sleep 300 & echo $! > pid; wait`\nTag: !`until [ -s pid ]; do :; done; echo why; exit 3`"
    )
    with expect_error("command-failed", "SKILL.md:6", "exit 3") as raised:
        render_skill(environment, body)
    summary, output = raised.value.message.splitlines()
    assert re.search(r"(code|status) 3\b", summary)
    assert output == "why"
    wait_until(lambda: not is_running((environment.repo / "pid").read_text().strip()))


@pytest.mark.parametrize("command", ["grep x /dev/null; false", "grep x no-such-file"])
def test_render_nonzero_exit_other_than_no_match_raises(environment, command):
    with expect_error("command-failed", command):
        render_skill(environment, f"!`{command}`")


@pytest.mark.slow
def test_render_command_over_output_limit_is_killed(environment):
    with expect_error("command-failed", "16 MiB"):
        render_skill(environment, "!`yes`")


def test_render_command_over_timeout_is_killed(environment, monkeypatch):
    monkeypatch.setattr(commands_module, "TIMEOUT_SECONDS", 0.2)
    with expect_error("command-failed", "0.2"):
        render_skill(environment, "!`sleep 300`")


async def test_render_cancellation_kills_commands(environment):
    environment.write_skill("s", "!`echo $$ > p; mv p pid; sleep 300`", "allowed-tools: Bash")
    render_task = asyncio.create_task(environment.create_host().render("/s"))
    await asyncio.to_thread(wait_until, (environment.repo / "pid").exists)
    render_task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await render_task
    wait_until(lambda: not is_running((environment.repo / "pid").read_text().strip()))


def test_render_long_output_is_saved_to_private_file(environment):
    rendered = render_skill(environment, "!`seq 20000`")
    [path] = rendered.output_files
    assert path in rendered.text and len(rendered.text) < 3000
    assert stat.S_IMODE(os.stat(path).st_mode) == 0o600
    with open(path) as file:
        assert file.read().split() == [str(number) for number in range(1, 20001)]
    os.unlink(path)


def test_render_command_environment_omits_model_credentials(environment, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "secret")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://me:secret@127.0.0.1/v1")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1/")
    monkeypatch.setenv("OTHER", "value")
    body = '!`echo "$ANTHROPIC_API_KEY$OPENAI_BASE_URL$ANTHROPIC_BASE_URL$OTHER"`'
    assert render_skill(environment, body).text == "http://127.0.0.1/value\n"


@pytest.mark.slow
def test_render_command_count_at_limit_succeeds(environment):
    assert render_skill(environment, "!`echo a` " * 64).text.split() == ["a"] * 64


def test_render_argument_size_below_limit_succeeds(environment):
    rendered = render_skill(environment, '!`printf %s "$0" | wc -c`', "x" * 262_000)
    assert rendered.text.strip() == "262000"


@pytest.mark.parametrize(
    ("body", "arguments", "limit"),
    [
        pytest.param("!`touch marker` " * 65, "", "64", id="command-count"),
        pytest.param("$0", "x" * 263_000, "256 KiB", id="argument-size"),
        pytest.param("$0 " * 9999, "x" * 200_000, "16 MiB", id="text-size"),
    ],
)
def test_render_input_over_limit_raises(environment, body, arguments, limit):
    with expect_error("limit-exceeded", limit):
        render_skill(environment, body, arguments)
    assert not (environment.repo / "marker").exists()


def test_approval_always_covers_exact_command_until_trust_is_revoked(environment):
    environment.write_skill("s", "!`touch $0`")
    host, subjects = environment.create_host(), []
    for name in ("'a*'", "'a*'", "ab"):
        host.render_blocking(
            f"/s {name}", ask=lambda question: subjects.append(question.subject) or "always"
        )
    assert subjects == ["touch 'a*'", "touch ab"]
    host.trust(False)
    host.trust()
    assert host.preview("/s ab").commands[0].verdict == "ask"


def test_render_by_model_never_prompts_for_trust(environment):
    environment.write_skill("s", "!`echo hi`")
    host, questions = environment.create_host(trusted=False), []
    with expect_error("permission-denied", "trust"):
        host.render_blocking(
            "/s", actor="model", ask=lambda question: questions.append(question) or "always"
        )
    assert questions == []


def test_render_dollar_before_placeholder_is_literal(environment):
    assert render_skill(environment, '!`echo "cost $$0" $$0`', "5").text == "cost $5 $5\n"


@pytest.mark.parametrize("command", ["git -C . grep absent", "{grep} absent /dev/null"])
def test_render_search_without_match_succeeds(environment, command):
    command = command.format(grep=require_program("grep"))
    assert render_skill(environment, f"a !`{command}`").text == "a \n"


@pytest.mark.parametrize("command", ["echo $0", "cat $0"])
def test_render_lone_surrogate_argument_raises(environment, command):
    with expect_error("invalid-argument", "surrogate"):
        render_skill(environment, f"!`{command}`", "\ud800", frontmatter="")


def test_render_model_argument_naming_hidden_skill_file_is_not_allowed(environment):
    hidden_path = environment.write_skill("hidden", frontmatter="disable-model-invocation: true")
    notes_path = environment.write_file(hidden_path.with_name("notes.txt"), "x")
    ordinary_path = environment.write_file("a.txt", "x")
    environment.write_skill("attach", "@$0")
    environment.write_skill("show", "!`cat $0`")
    host = environment.create_host()
    for path, actor, is_allowed in (
        (hidden_path, "model", False),
        (notes_path, "model", False),
        (ordinary_path, "model", True),
        (hidden_path, "user", True),
    ):
        assert bool(host.render_blocking(f"/attach {path}", actor=actor).attachments) == is_allowed
        verdict = host.preview(f"/show {path}", actor=actor).commands[0].verdict
        assert verdict == ("allow" if is_allowed else "ask")


def test_approval_question_shows_command_before_reason(environment):
    path = environment.write_skill("s", "!`make it`")
    host, questions = environment.create_host(), []
    with expect_error("permission-denied"):
        host.render_blocking("/s", ask=lambda question: questions.append(question) or "no")
    [question] = questions
    heading, command, reason = question.text.splitlines()
    assert "/s" in heading
    assert command == "make it"
    assert "`make`" in reason and f"{path}:4" in reason


@pytest.mark.parametrize(
    ("ask", "has_remediation"), [(lambda _: "no", False), (None, True)], ids=["declined", "absent"]
)
def test_approval_error_suggests_rule_only_without_approver(environment, ask, has_remediation):
    path = environment.write_skill("s", "!`make it`")
    with expect_error("permission-denied", f"{path}:4", "make it") as raised:
        environment.create_host().render_blocking("/s", ask=ask)
    assert ("rule" in raised.value.message) == has_remediation


def test_preview_pipeline_over_limit_is_not_parsed(environment):
    pipeline = "echo" + " | cat" * 513
    environment.write_settings(permissions={"deny": ["Bash(rm *)"]})
    environment.write_skill("s", f"!`{pipeline}` !`{pipeline} | rm x`")
    environment.write_skill("bound", f"!`{pipeline} $0`")
    host = environment.create_host()
    assert [command.verdict for command in host.preview("/s").commands] == ["ask", "deny"]
    with expect_error("limit-exceeded", "512"):
        host.preview("/bound a")


@pytest.mark.parametrize(
    ("body", "arguments"),
    [
        pytest.param("!`pwd` " * 65, "", id="command-count"),
        pytest.param("!`echo $0`", "a\0b", id="binding"),
    ],
)
def test_preview_command_error_has_location_in_details(environment, body, arguments):
    environment.write_skill("s", f"marker\n{body}")
    path = environment.repo / ".claude/skills/s/SKILL.md"
    with pytest.raises(SkillsdError) as error_info:
        environment.create_host().preview(f"/s {arguments}")
    details = error_info.value.details
    assert details["path"] == str(path)
    assert details["line"] == path.read_text().splitlines().index("marker") + 2
    assert error_info.value.message == "{path}:{line}: {reason}".format(**details)
