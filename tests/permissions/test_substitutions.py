"""Tests of the gate's decisions on command substitutions and program lookups."""

import os
import random
import subprocess

import pytest

from skillsd.permissions.gate import Gate

GRANTS = ["Bash(basename *)", "Bash(git *)", "Bash(echo *)", "Bash(cat *)"]


def create_gate(environment, **rules):
    environment.write_settings(permissions=rules)
    return Gate(environment.create_host().get_snapshot().settings)


async def test_skill_with_program_lookup_and_granted_substitution_renders(environment):
    body = '!`command -v git`\n!`basename "$(git rev-parse --show-toplevel)"`'
    environment.write_skill("a", body, "allowed-tools: Bash(basename *), Bash(git rev-parse *)")
    program_path, repository_name = (await environment.create_host().render("/a")).text.split()
    assert (os.path.basename(program_path), repository_name) == ("git", "repo")


def test_substitution_is_allowed_only_if_each_command_is(environment):
    environment.write_file(".env", "API_KEY=abc")
    gate = create_gate(environment, allow=GRANTS, deny=["Bash(git push *)"])
    expected_verdicts = {
        'git diff "$(git merge-base HEAD main)"': "allow",
        'echo "$(basename "$(pwd)")" $(date +%F)': "allow",
        "revision=$(git rev-parse HEAD); echo $revision": "allow",
        "command -V git || type git": "allow",
        "command touch marker": "ask",
        "echo $(touch marker)": "ask",
        "echo $(pwd > marker)": "ask",
        "touch $(pwd)": "ask",
        "$(echo touch) marker": "ask",
        "git $(echo push) origin": "ask",
        "PATH=$(pwd) git status": "ask",
        'echo "$(cat .env)"': "ask",
        'cat "$(echo .env)"': "ask",
        "echo $(head /etc/passwd)": "ask",
        "echo $(git push origin)": "deny",
    }
    assert {text: gate.command(text).verdict for text in expected_verdicts} == expected_verdicts


@pytest.mark.slow
def test_allowed_random_substitution_runs_no_other_program_in_bash(environment):
    gate, rng = create_gate(environment, allow=["Bash(echo *)"]), random.Random(5)
    fragments = [*" ;|&()'\"\\#\n{}$", "$(echo ", "$(", ")", " mark ", "mark", "<<E\n", "\nE\n"]

    def generate_text():
        return "".join(rng.choices(fragments, k=rng.randint(0, 3)))

    candidates = (
        f"echo {generate_text()}$(echo {generate_text()}){generate_text()}"
        for _ in range(int(os.environ.get("SKILLSD_TEST_ROUNDS", 3000)))
    )
    allowed = [
        text for text in candidates if "mark" in text and gate.command(text).verdict == "allow"
    ]
    assert len(allowed) > 30
    script = 'mark() { printf "%q\\n" "$source" >&9; }; while IFS= read -r -d "" source; do '
    script += '(eval "$source"; wait) </dev/null >/dev/null 2>&1; done 9>&1'
    stdin = "\0".join(allowed) + "\0"
    result = subprocess.run(
        ["bash", "-c", script], input=stdin, cwd=environment.repo, capture_output=True, text=True
    )
    assert result.stdout == ""


def test_substitution_cannot_name_a_file_or_subcommand_that_the_gate_checks(environment):
    grants = [*GRANTS, "Bash(ls *)", "Bash(tee *)", "Bash(skillsd *)"]
    gate = create_gate(environment, allow=grants)
    commands = [
        "cat $(ls -A)",
        "for name in $(ls -A); do cat $name; done",
        "git show $(echo HEAD:.env)",
        "echo x | tee $(echo .claude/settings.json)",
        "skillsd $(echo trust)",
        "name=trust; skillsd $name",
    ]
    assert [text for text in commands if gate.command(text).verdict != "ask"] == []


@pytest.mark.parametrize("grants", [["Bash"], [*GRANTS, "Bash(uv *)", "Bash(rm *)"]])
def test_expansion_cannot_complete_a_denied_command(environment, monkeypatch, grants):
    monkeypatch.setenv("SUBCOMMAND", "push")
    monkeypatch.setenv("REVISION", "HEAD")
    gate = create_gate(environment, allow=grants, deny=["Bash(git push *)", "Bash(rm -rf:*)"])
    expected_verdicts = {
        "x=push; git $x": "deny",
        "x=pu; x+=s; y=${x}h; git $y origin": "deny",
        "for x in fetch push; do git $x; done": "deny",
        "git ${unset_name:-push}": "ask",
        "git pu${unset_name}sh": "ask",
        "git $SUBCOMMAND": "ask",
        "git $(echo push)": "ask",
        "echo push; git $_": "ask",
        "git {push,origin}": "ask",
        "git pus?": "ask",
        "echo push | xargs git": "ask",
        "git show $REVISION": "allow",
        "git $REVISION": "allow",
        "x=main; git log $x": "allow",
        "for name in a b; do uv run pytest $name; done": "allow",
        'rm "$HOME/a" *.log': "allow",
        "git ls-files | xargs basename -a": "allow",
    }
    assert {text: gate.command(text).verdict for text in expected_verdicts} == expected_verdicts


def test_exact_rule_allows_a_command_that_an_expansion_could_complete(environment):
    gate = create_gate(environment, allow=["Bash(git $1)"], deny=["Bash(git push *)"])
    assert gate.command("git $1").verdict == "allow"


def test_variable_cannot_name_a_restricted_file(environment):
    environment.write_file(".env", "API_KEY=abc")
    environment.write_file("secrets/key", "abc")
    gate = create_gate(environment, allow=["Bash"], deny=["Read(secrets/**)"])
    expected_verdicts = {
        "x=.e; cat ${x}nv": "ask",
        "x=.e; cat < ${x}nv": "ask",
        "directory=secrets; head $directory/key": "deny",
        "directory=.claude; echo x > $directory/settings.json": "ask",
        "directory=.claude; echo x | tee $directory/settings.json": "ask",
        "directory=docs; cat $directory/index.md": "allow",
        "x=aa;" + "x=$x$x$x$x;" * 200 + "echo $x": "allow",
    }
    assert {text: gate.command(text).verdict for text in expected_verdicts} == expected_verdicts
