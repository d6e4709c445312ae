"""Tests of the permission verdicts that `Gate` returns for commands, reads and writes."""

import os
import random
import subprocess

import pytest

from skillsd.permissions.gate import Gate
from skillsd.settings.trust import store_approval


@pytest.fixture
def create_gate(environment):
    """A factory of `Gate` objects for a project with a few files and an external symlink."""

    def build_gate(**rules):
        environment.write_settings(permissions=rules)
        return Gate(environment.create_host().get_snapshot().settings)

    for name in ("a.txt", ".env", "src/b.py", "secrets/key", "~/private"):
        environment.write_file(name, "x")
    (environment.repo / "out").symlink_to(environment.home / "private")
    return build_gate


def find_unexpected_verdicts(gate, verdict, commands):
    """Return the `commands` for which `gate` does not return `verdict`."""
    return [command for command in commands if gate.command(command).verdict != verdict]


def test_command_read_only_is_allowed_without_rule(create_gate):
    commands = r"""
        ls -la src 2>/dev/null | head -5 && pwd
        cat a.txt src/*.py < a.txt
        grep -rn '/api/' src || echo "none"
        rg --files -g '*.py' | sort -u | uniq -c | cut -d / -f 1
        find . -name '*.py' -newer a.txt -print
        git --no-pager log --oneline -5 HEAD~3..HEAD -- src
        git diff --stat @{u}..HEAD 2>&1
        git branch --show-current; git branch -a --list 'fix/*'; git remote -v
        [ -f a.txt ] && echo yes || echo no
        if test -d src; then wc -l src/b.py; fi
        grep -rne /api/ src; grep -efoo a.txt; sort -to a.txt | uniq -f 1; diff /dev/null a.txt
        date -u +%F; date -d yesterday; date -Iseconds
        LC_ALL=C timeout 5 sort a.txt # a comment
        printf '%s\n' '$HOME' "a;b" \$x
    """
    commands = [*commands.strip().split("\n"), "cat <<'E'\n$(x) `y`\nE", "git log \\\n  -1"]
    assert find_unexpected_verdicts(create_gate(), "allow", commands) == []


def test_command_with_side_effect_or_external_read_asks(create_gate, environment):
    environment.write_file("opts/--pre=sh")
    environment.write_file("-o")
    commands = r"""
        cat out
        cat src/../../home/private
        cat ~/private
        cat {a.txt,/etc/passwd}
        cat o*
        cat .*/home/private
        cat < out
        cat $'\x2fetc/passwd'
        grep -f/etc/passwd a.txt
        grep -e x /etc/passwd
        grep -v -- -x ../home/private
        grep -v - ../home/private
        grep --lab -A x ../home/private
        rg --pre-glob -g x ../home/private
        rg --unknown -- --pre=sh x
        sort --random-source -t ../home/private
        echo ../home/*
        printf %n PATH; ls
        echo {PATH}>/dev/null; ls
        echo a >&²
        grep -R x .
        grep --file=/etc/passwd a.txt
        diff -r . src
        sort -ro output a.txt
        sort --out=output a.txt
        sort *
        uniq a.txt output
        rg --pre sh x
        find . -delete
        find / -name x
        find -L .
        printf -v x y
        [ -v x ]
        [ a > output ]
        date 010100002020
        date -s now
        git diff --output=output
        git diff --no-index /etc/passwd a.txt
        git -c core.pager=sh log
        git branch new
        git branch -D main
        git remote add a b
        git stash
        echo ${x@P}
        echo "$x"
        echo a >&output
        echo a >/dev/null b
        echo /etc/passwd | xargs cat
        PATH=. ls
        PATH=.; ls
        for PATH in .; do ls; done
        export PATH=.; ls
        ls() { touch output; }; ls
        ./ls
        (ls)
        cat <(ls)
        ls & touch output
        echo `touch output`
        echo 'unclosed
    """
    multiline = [
        "cat <<E\n`touch output`\nE",
        "cat <<E\n$HOME\nE",
        "ls\ntouch output",
        "l\\\ns\rtouch x",
    ]
    multiline += ["echo a\\\n#; touch output", "cat <<E\nE \necho '\nE\ntouch output\n#'"]
    assert (
        find_unexpected_verdicts(create_gate(), "ask", commands.strip().split("\n") + multiline)
        == []
    )


def test_command_deny_rule_matches_nested_commands(create_gate):
    commands = r"""
        echo $(rm x)
        echo "a `rm x`"
        for f in a; do rm "$f"; done
        x=$(rm y)
        "r"m x
        \rm x
        /bin/rm x
        $'\x72m' x
        sudo -u root env A=1 nice rm x
        find . -exec rm {} +
        ls | xargs -n1 rm
        bash -c 'true; rm x'
        eval rm x
        {rm,x}
        f() { rm x; }
        [[ -n $(rm x) ]]
        rm x; echo 'unclosed
        git >/dev/null push
        cat .env
        cat < .env
        head .e*
        git show HEAD:.env
        echo a > secrets/key
        echo a | tee -a secrets/key
        cd secrets && echo a > key
        /bin/cat .env
        cat .en[v]
        cat .env{,.local}
        cat $x .e*
        cat $PWD/.e*
        grep -f .env a.txt
        echo ${x:-`rm y`}
        echo "${x#$(rm y)}"
        echo `echo \`rm y\``
        bash <<< 'rm x'
    """
    deny = ["Bash(rm *)", "Bash(git push:*)", "Read(.env)", "Edit(secrets/**)"]
    commands = [*commands.strip().split("\n"), "cat <<E\n`rm x`\nE"]
    commands += ["cat <<E\n  $(rm x)\nE", "cat <<-E\n\t$(rm x)\n\tE", "sh <<'E'\nrm x\nE"]
    assert find_unexpected_verdicts(create_gate(allow=["Bash"], deny=deny), "deny", commands) == []
    mentions = ["echo rm x", "grep .env a.txt", "cat <<E\n$(date)\nrm x \\$(rm y)\nE"]
    assert find_unexpected_verdicts(create_gate(allow=["Bash"], deny=deny), "allow", mentions) == []


def test_command_granting_trust_or_skipping_scan_asks_despite_allow_rule(create_gate):
    commands = [
        "skillsd trust",
        "uv run skillsd install x --allow-dangerous",
        "python -m skillsd trust",
        "skillsd -- trust",
        "bash -c 'skillsd render /deploy'",
    ]
    assert find_unexpected_verdicts(create_gate(allow=["Bash"]), "ask", commands) == []
    assert (
        find_unexpected_verdicts(create_gate(allow=["Bash(skillsd *)"]), "allow", ["skillsd check"])
        == []
    )


def test_command_recursive_search_over_denied_file_asks(create_gate):
    gate = create_gate(deny=["Read(./secrets/**)"])
    assert (
        find_unexpected_verdicts(
            gate, "ask", ["grep -r x .", "rg x", "rg -A 3 x", "grep -r -m 1 src"]
        )
        == []
    )
    assert gate.command("git diff --no-index . src").verdict == "ask"
    assert find_unexpected_verdicts(gate, "allow", ["grep -r x src", "ls"]) == []


def test_command_search_or_glob_over_denied_file_ignores_allow_rule(create_gate, environment):
    environment.write_file("~/.ssh/id", "x")
    gate = create_gate(allow=["Bash"], deny=["Read(.env)", "Read(~/.ssh/**)"])
    assert (
        find_unexpected_verdicts(
            gate, "ask", ["grep -r x .", "rg --hidden x", "cd src && grep -r x .."]
        )
        == []
    )
    narrow_searches = [
        "rg x",
        "grep -r x src",
        "grep -r --include='*.py' x .",
        "grep -r --exclude=.env x",
    ]
    assert find_unexpected_verdicts(gate, "allow", narrow_searches) == []
    assert gate.command("cat ~/.ssh/*").verdict == "deny"


def test_command_after_cd_resolves_paths_in_new_directory(create_gate, environment):
    environment.write_file("clone/.git/config")
    gate = create_gate(allow=["Bash(cd *)", "Bash(make)"], deny=["Read(secrets/**)"])
    unapproved = ["cd ../home && cat private", "cd ..; ls", "cd; cat private", "cd $X && cat a.txt"]
    unapproved += ["cd ~ && cat < private", "cd clone && git status"]
    assert find_unexpected_verdicts(gate, "ask", unapproved) == []
    assert (
        find_unexpected_verdicts(
            gate, "allow", ["cd src && cat b.py && git log", "cd $X && make | tail -5"]
        )
        == []
    )
    assert gate.command("cd secrets && cat key").verdict == "deny"


def test_read_external_symlink_in_untrusted_project_asks(create_gate, environment):
    trusted_gate = create_gate(allow=["Read", "Bash(cat *)"])
    untrusted_gate = Gate(environment.create_host(trusted=False).get_snapshot().settings)
    for gate, verdict in ((trusted_gate, "allow"), (untrusted_gate, "ask")):
        assert (gate.read("out").verdict, gate.command("cat out").verdict) == (verdict, verdict)
    assert untrusted_gate.command("cat a.txt ../home/private").verdict == "allow"


def test_command_unparsable_asks_with_syntax_reason(create_gate):
    decision = create_gate().command("<command>")
    assert decision.verdict == "ask"
    assert "syntax" in decision.reason
    assert "ERROR" not in decision.reason  # The parser's name for the node.


def test_command_rule_matches_unquoted_arguments(create_gate):
    allow = ["Bash(go *)", 'Bash(git commit -m "wip")', "Bash(* -n *)", "Bash(find *)"]
    gate = create_gate(allow=[*allow, "Bash(echo $(date) > log)"])
    allowed = ["go", "'go'  vet", "git commit -m 'wip'", "make -n all", "echo $(date) > log"]
    assert (
        find_unexpected_verdicts(gate, "allow", [*allowed, "NODE_ENV=test go vet", "go vet $PKG"])
        == []
    )
    unapproved = ["gofmt", "make -n", "go vet > log", "LD_PRELOAD=x go vet", "find . -exec x {} +"]
    assert find_unexpected_verdicts(gate, "ask", unapproved) == []
    assert "Bash(go *)" in gate.command("go vet").reason


@pytest.fixture
def path_rule_gate(create_gate):
    return create_gate(
        allow=["Edit", "Read(~/notes/**)"], deny=["Read(secrets/**)"], ask=["Read(*.pem)"]
    )


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("a.txt", "allow"),
        ("out", "ask"),
        ("src/secrets/x", "deny"),
        ("SECRETS/key", "deny"),
        ("src/k.pem", "ask"),
        ("~/notes/a", "allow"),
    ],
)
def test_read_path_rules_select_verdict(path_rule_gate, path, expected):
    assert path_rule_gate.read(os.path.expanduser(path)).verdict == expected


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("a.txt", "allow"),
        (".git/hooks/x", "ask"),
        (".claude/settings.json", "ask"),
        ("skills/a/SKILL.md", "ask"),
        ("secrets/key", "deny"),
        ("out", "ask"),
    ],
)
def test_write_path_rules_and_protected_paths_select_verdict(path_rule_gate, path, expected):
    assert path_rule_gate.write(path).verdict == expected


def test_write_protected_path_has_no_persistent_approval_key(path_rule_gate):
    assert path_rule_gate.write(".git/config").key == ""


def test_read_ignored_file_with_bare_allow_rule_asks(create_gate, environment):
    environment.write_file(".gitignore", ".env")
    assert create_gate(allow=["Read"]).read(".env", ask_if_ignored=True).verdict == "ask"
    assert create_gate(allow=["Read(.env)"]).read(".env", ask_if_ignored=True).verdict == "allow"


ROUND_COUNT = int(os.environ.get("SKILLSD_TEST_ROUNDS", 20_000))
SHELL_FRAGMENTS = [
    *" \n\t;&|<>()'\"\\`$#{}[]=!*-",
    "echo ",
    "cat ",
    "[ ",
    " ]",
    "mark",
    "mark",
    "\\\n",
    "$(",
]
SHELL_FRAGMENTS += [
    "<<E\n",
    "<<'E'\n",
    "\nE\n",
    "${a:-",
    "$'",
    "if ",
    "then ",
    "; fi",
    "a=",
    "2>&1",
    "<<<",
]


@pytest.mark.slow
def test_command_classified_read_only_has_no_side_effect_in_bash(create_gate, environment):
    """Run each allowed random command in bash, and check that none calls `mark` or writes."""
    gate, rng = create_gate(), random.Random(3)
    candidates = (
        "echo " + "".join(rng.choices(SHELL_FRAGMENTS, k=rng.randint(2, 9)))
        for _ in range(ROUND_COUNT)
    )
    allowed = [
        command
        for command in candidates
        if "mark" in command and gate.command(command).verdict == "allow"
    ]
    assert len(allowed) > 100
    original_entries = sorted(os.listdir(environment.repo))
    script = 'mark() { printf "%q\\n" "$source" >&9; }; while IFS= read -r -d "" source; do '
    script += '(eval "$source"; wait) </dev/null >/dev/null 2>&1; done 9>&1'
    result = subprocess.run(
        ["bash", "-c", script],
        input="\0".join(allowed) + "\0",
        cwd=environment.repo,
        capture_output=True,
        text=True,
    )
    assert (result.stdout, sorted(os.listdir(environment.repo))) == ("", original_entries)


def test_derive_with_allow_replaces_only_allow_rules_of_copy(create_gate):
    gate = create_gate(allow=["Bash(make)"], deny=["Bash(pwd)"])
    derived = gate.derive_gate(allow=())
    assert [derived.command(text).verdict for text in ("make", "pwd")] == ["ask", "deny"]
    assert gate.command("make").verdict == "allow"


def test_derive_ignoring_stored_approvals_asks_again(create_gate):
    gate = create_gate()
    store_approval(gate.project.root, gate.command("make").key)
    gate = create_gate()
    assert gate.derive_gate(ignore_stored_approvals=True).command("make").verdict == "ask"
    assert gate.command("make").verdict == "allow"


def test_derive_ignoring_safeguards_allows_credential_read(create_gate):
    gate = create_gate()
    assert gate.derive_gate(ignore_safeguards=True).read(".env").verdict == "allow"
    assert gate.read(".env").verdict == "ask"


@pytest.mark.parametrize("command", ["{}/run.sh", "cat {}/private"])
def test_command_reason_shows_variable_reference_for_its_value(create_gate, environment, command):
    home = str(environment.home)
    gate = Gate(create_gate().settings, variable_references={"${CLAUDE_SKILL_DIR}": home})
    reason = gate.command(command.format(home)).reason
    assert "`${CLAUDE_SKILL_DIR}/" in reason
    assert home not in reason
