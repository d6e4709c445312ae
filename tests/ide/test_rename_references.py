"""Tests that `find_skill_references` finds skill invocations but not HTTP routes or paths."""

import os

import pytest

from skillsd.ide import reference_files
from skillsd.ide.rename import find_skill_references
from skillsd.lint.workspace_context import WorkspaceContext


def find_references(environment, name):
    catalog = environment.create_host().get_snapshot().catalog
    return find_skill_references(
        catalog.find_skill(name), catalog.get_derived_value(WorkspaceContext), {}
    )


def count_renamed_spans(environment, name, template):
    """Count the references to `name` in a CLAUDE.md of `template`, with `@` replaced by `name`."""
    environment.write_skill(name)
    environment.write_skill("deploy")
    environment.write_file("CLAUDE.md", template.replace("@", name))
    return sum(len(uses.spans) for uses in find_references(environment, name).references)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["health", "invoices"])
@pytest.mark.parametrize(
    "template",
    [
        "GET /@",
        "`POST /@` takes JSON",
        "curl host/@ or `curl -s $HOST /@`",
        "The `/@` endpoint is public.",
        "The HTTP route /@ is public.",
        "The load balancer polls `/@` every 10 seconds.",
        "/@ returns 200 when ready.",
        "Use `/@` for liveness probes.",
        "The dashboard lives at /@.",
        "| Route | Purpose |\n|---|---|\n| `/@` | Status |",
        "| GET | /@ | Status |",
        "## API\n\n- `/@`: status",
        "Endpoints:\n\n```\n/@\n```",
        "- /@\n- /metrics\n- /users/:id",
        "```yaml\npaths:\n  /@:\n    get: {}\n```",
        "```python\napp.add('/@', handler)\n```",
        "```sh\nmount /dev/sda1 /@\n```",
        "```gitignore\n/@\n```",
        "Data is mounted in `/@`; `cd /@` to see it.",
        '<a href="/@">status</a> [status]: /@',
        "GET /skills/@ and ${BASE_URL}/skills/@",
        "~/.claude/skills/@ is another skill",
        "Skill (@ of the team) matters",
    ],
)
def test_rename_route_or_path_is_unchanged(environment, name, template):
    assert count_renamed_spans(environment, name, template) == 0


@pytest.mark.slow
@pytest.mark.parametrize("name", ["health", "invoices"])
@pytest.mark.parametrize(
    "template",
    [
        "Run /@ before a release.",
        "Run `/@` first. It tests the /@ endpoint.",
        "Use /@ daily.",
        "The `/@` skill polls GET /@.",
        "/@",
        "```\n/@ --verbose\n```",
        "Usage: /@ <service>",
        "## Commands\n\n- `/@`: checks each endpoint",
        "| Skill | Purpose |\n|---|---|\n| `/@` | Status |",
        "- /@\n- /deploy",
        '```sh\nclaude -p "/@"\n```',
        "$CLAUDE_PROJECT_DIR/.claude/skills/@/guard.sh",
        '"$CLAUDE_PROJECT_DIR"/.claude/skills/@/guard.sh',
    ],
)
def test_rename_invocation_is_updated(environment, name, template):
    assert count_renamed_spans(environment, name, template) == 1


@pytest.mark.slow
@pytest.mark.parametrize("name", ["health", "health-check"])
@pytest.mark.parametrize(
    "template",
    [
        "Docker runs /@ every 30 seconds via HTTP GET.",
        "The uptime monitor is configured to use /@.",
        "Nginx proxies `/@` to the backend.",
        "The ALB pings /@ every 30s.",
        "Do not require auth for `/@`.",
        "Kubernetes uses /@ to decide on restarts.",
        "The server is checked using /@.",
        "Add rate limiting to everything except /@.",
        "- `/@`: uptime check, no auth",
        "Run `/@` to test the /@ endpoint.",
        "The load balancer is set up to\nrun /@ twice.",
        "A sidecar executes /@ twice,\r\nover HTTP.",
        "```\n/@   200 OK\n```",
    ],
)
def test_rename_sentence_with_http_terms_is_unchanged(environment, name, template):
    assert count_renamed_spans(environment, name, template) == 0


@pytest.mark.parametrize(("name", "expected_count"), [("health", 0), ("health-check", 1)])
def test_rename_indirect_reference_depends_on_name(environment, name, expected_count):
    assert count_renamed_spans(environment, name, "Pingdom is set to use /@.") == expected_count


@pytest.mark.parametrize(
    "template",
    [
        "Run /@ before merging",
        "Reviews start with a clean tree and `/@`.",
        "Run /@ in the project directory before opening pull requests.",
        "Run /@ after /api-docs, as https://example.test/auth says.",
        "Run /@ --port 8080",
        "Nginx proxies the backend. Run /@ first.",
        "## Docker\nRun /@ first\n\nNginx comes next",
        "- Restart Nginx\n- Run /@\n- Ping the backend",
    ],
)
def test_rename_sentence_without_http_terms_is_updated(environment, template):
    assert count_renamed_spans(environment, "health-check", template) == 1


def test_rename_cloned_skill_is_searched(environment):
    environment.write_skill("health")
    environment.write_file(".claude/skills/vendor/.git", "gitdir: elsewhere")
    notes = environment.write_file(".claude/skills/vendor/notes.md", "Run /health")
    assert [uses.path for uses in find_references(environment, "health").references] == [str(notes)]


@pytest.mark.parametrize(
    "content",
    ["Run /health".encode("utf-16"), "é: run /health".encode("cp1252"), "Run /health " * 90_000],
    ids=["utf-16", "cp1252", "too-large"],
)
def test_rename_uneditable_file_reports_problem(environment, content):
    environment.write_skill("health")
    environment.write_file("docs/AGENTS.md", "é, and no reference to health".encode("cp1252"))
    path = environment.write_file("CLAUDE.md", content)
    assert [problem.path for problem in find_references(environment, "health").problems] == [
        str(path)
    ]


@pytest.mark.parametrize(("gitignore", "problem_count"), [("", 1), ("data/", 0)])
def test_rename_entry_limit_reports_problem(environment, monkeypatch, gitignore, problem_count):
    monkeypatch.setattr(reference_files, "ENTRY_LIMIT", 20)
    environment.write_skill("health")
    environment.write_file(".gitignore", gitignore)
    for index in range(20):
        environment.write_file(f"data/{index}")
    assert len(find_references(environment, "health").problems) == problem_count


def test_rename_unlistable_directory_reports_problem(environment, monkeypatch):
    environment.write_skill("health")
    # A path over PATH_MAX cannot be listed even by root, which ignores permission bits.
    monkeypatch.chdir(environment.repo)
    for _ in range(18):
        os.mkdir("d" * 250)
        os.chdir("d" * 250)
    os.chdir(environment.repo)
    assert len(find_references(environment, "health").problems) == 1
