"""Tests that a permission check fails closed when its directory walk is truncated."""

from skillsd.permissions import hidden_file_reads, readable_files
from skillsd.permissions.gate import Gate


def test_search_over_truncated_hidden_skill_asks(environment, monkeypatch):
    skill_path = environment.write_skill("hidden", "Body", "disable-model-invocation: true")
    environment.write_file(skill_path.parent / "notes/a.txt", "text")
    gate = environment.create_host().conversation().gate()
    assert gate.command("grep -r --include='*.py' text .").verdict == "allow"
    monkeypatch.setattr(hidden_file_reads, "SKILL_ENTRY_LIMIT", 2)
    assert gate.command("grep -r --include='*.txt' text .").verdict == "ask"


def test_readable_files_walk_reports_truncation_only_over_limit(environment, monkeypatch):
    for name in ("a.txt", "b.txt"):
        environment.write_file(f"data/{name}", "text")
    gate = Gate(environment.create_host().get_snapshot().settings)
    results = []
    for limit in (1, 2):
        monkeypatch.setattr(readable_files, "ENTRY_LIMIT", limit)
        walk = readable_files.ReadableFileWalk(gate, str(environment.repo / "data"))
        results.append((len(list(walk.iter_files())), walk.truncated))
    assert results == [(1, True), (2, False)]
