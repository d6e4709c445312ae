"""Tests of the file, search and shell tools of `AgentSession`."""

import os
import re

import pytest

from skillsd.agent.session import AgentSession
from tests.support.agent_helpers import FakeApprover, ToolClient, open_tool_client
from tests.support.environment import is_running, wait_until


@pytest.fixture
def approver():
    return FakeApprover()


@pytest.fixture
async def client(environment, approver):
    """A `ToolClient` that may edit the project and run commands without approval."""
    environment.write_settings(permissions={"allow": ["Edit(./**)", "Bash"]})
    async with open_tool_client(environment, approver) as tool_client:
        yield tool_client


async def assert_overwrite_rejected(client, path):
    """Assert that `Write` fails with a message that says to `Read` `path`, and changes nothing."""
    original_content = path.read_bytes()
    message = await client.get_error("Write", file_path=path.name, content="new")
    assert path.name in message and "Read" in message
    assert path.read_bytes() == original_content


async def test_read_with_limit_and_offset_paginates(environment, client):
    environment.write_file("a.txt", "\ufeffone\r\ntwo\r\nthree\r\nfour\r\n")
    *lines, footer = (await client.get_output("Read", file_path="a.txt", limit=2)).split("\n")
    assert lines == ["1\tone", "2\ttwo"]
    line_count, next_offset = "4", "3"
    assert set(re.findall(r"\d+", footer)) == {line_count, next_offset}
    assert await client.get_output("Read", file_path="a.txt", offset="3") == "3\tthree\n4\tfour"


@pytest.mark.parametrize(
    ("path", "fragment"),
    [("utf16.txt", "UTF-16"), ("pipe", "regular"), (".", "Glob"), ("absent", "No such file")],
)
async def test_read_of_unreadable_path_fails_with_cause(environment, client, path, fragment):
    environment.write_file("utf16.txt", "hello".encode("utf-16"))
    os.mkfifo(environment.repo / "pipe")
    assert fragment in await client.get_error("Read", file_path=path)


async def test_read_of_latin1_file_adds_encoding_warning(environment, client):
    environment.write_file("latin.txt", b"caf\xe9\n")
    line, warning = (await client.get_output("Read", file_path="latin.txt")).split("\n")
    assert line == "1\tcaf\ufffd" and "UTF-8" in warning


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"a\nb\nc\n", b"x\ny\nc\n"),
        (b"\xef\xbb\xbfa\r\nb\r\nc", b"\xef\xbb\xbfx\r\ny\r\nc"),
        (b"a\r\nb\r\nc\n", b"x\r\ny\r\nc\n"),
    ],
)
async def test_edit_preserves_line_endings_bom_mode_and_symlink(
    environment, client, content, expected
):
    path = environment.write_file("a.sh", content)
    path.chmod(0o751)
    (environment.repo / "link").symlink_to("a.sh")
    await client.get_output("Edit", file_path="link", old_string="a\nb", new_string="x\ny")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (expected, 0o751)
    assert (environment.repo / "link").is_symlink()


@pytest.mark.parametrize(
    ("content", "old_string", "expected"),
    [
        (b"a a", "a", b"x\ny x\ny"),
        (b"a\r\nb\r\nc\n", "a", b"x\r\ny\r\nb\r\nc\n"),
        (b"a\r\nb\nc\n", "a\nb\nc", b"x\ny\n"),
        (b"a\r\nb a\nb", "a\nb", b"x\r\ny x\ny"),
        (b"a\r\nb\nc\n", "\nb", b"ax\r\ny\nc\n"),
    ],
)
async def test_edit_replace_all_uses_line_endings_of_each_match(
    environment, client, content, old_string, expected
):
    path = environment.write_file("a", content)
    await client.get_output(
        "Edit", file_path="a", old_string=old_string, new_string="x\ny", replace_all=True
    )
    assert path.read_bytes() == expected
    assert sorted(os.listdir(environment.repo)) == [".git", "a"]


@pytest.mark.parametrize(
    ("content", "old_string", "fragment"),
    [
        pytest.param(b"a a", "a", "replace_all", id="repeated"),
        pytest.param(b"a\r\nb a\nb", "a\nb", "replace_all", id="repeated-mixed-endings"),
        pytest.param(b"}\n}\n}\n", "}\n}", "replace_all", id="overlapping"),
        pytest.param(b"a a", "", "old_string", id="empty"),
        pytest.param(b"caf\xe9 b", "b", "UTF-8", id="latin-1"),
        pytest.param("a = 1".encode("utf-16-le"), "1", "UTF-8", id="utf-16"),
    ],
)
async def test_edit_with_ambiguous_match_or_encoding_changes_nothing(
    environment, client, content, old_string, fragment
):
    path = environment.write_file("a", content)
    message = await client.get_error("Edit", file_path="a", old_string=old_string, new_string="22")
    assert fragment in message
    assert path.read_bytes() == content


@pytest.mark.parametrize(
    ("path", "content", "fragment"),
    [("a.txt", "\ud800", "Unicode"), ("docs/", "", "docs/")],
    ids=["unpaired-surrogate", "directory-path"],
)
async def test_write_with_invalid_argument_creates_nothing(
    environment, client, path, content, fragment
):
    assert fragment in await client.get_error("Write", file_path=path, content=content)
    assert os.listdir(environment.repo) == [".git"]


async def test_write_over_unread_or_modified_file_is_rejected(environment, client):
    path = environment.write_file("a.txt", "original\r\n")
    await assert_overwrite_rejected(client, path)
    await client.get_output("Read", file_path="a.txt")
    path.write_bytes(b"modified\r\n")
    await assert_overwrite_rejected(client, path)
    await client.get_output("Read", file_path="a.txt")
    await client.get_output("Write", file_path="a.txt", content="new\n")
    assert path.read_bytes() == b"new\r\n"


async def test_write_over_partially_read_file_is_rejected(environment, client):
    long_line = "x" * 3000
    path = environment.write_file("a.txt", f"one\ntwo\n{long_line}")
    for page in ({"limit": 1}, {"offset": 3}, {"offset": 9}, {"offset": 3, "limit": 1}):
        await client.get_output("Read", file_path="a.txt", **page)
        await assert_overwrite_rejected(client, path)
    await client.get_output("Edit", file_path="a.txt", old_string="one", new_string="1")
    await assert_overwrite_rejected(client, path)
    output = await client.get_output("Read", file_path="a.txt")
    assert long_line not in output and "limit" in output
    await assert_overwrite_rejected(client, path)
    output = await client.get_output("Read", file_path="a.txt", offset=3, limit=1)
    assert output == f"3\t{long_line}"
    await client.get_output("Write", file_path="a.txt", content="new")
    assert path.read_text() == "new"


async def test_unsaved_editor_text_is_read_and_blocks_edit(environment):
    path = environment.write_file("a.txt", "disk")

    async def get_unsaved_text(_path):
        return "buffer"

    environment.write_settings(permissions={"allow": ["Edit(./**)"]})
    workspace = environment.create_host().workspace
    async with AgentSession(workspace, read_unsaved_text=get_unsaved_text) as session:
        client = ToolClient(session)
        line, notice = (await client.get_output("Read", file_path="a.txt")).split("\n")
        assert line == "1\tbuffer" and "editor" in notice
        for text in ("buffer", "disk"):
            edit = {"file_path": "a.txt", "old_string": text, "new_string": "x"}
            assert "unsaved" in await client.get_error("Edit", **edit)
    assert path.read_text() == "disk"


async def test_symlink_outside_project_asks_and_leaks_nothing(environment, client, approver):
    secret_path = environment.write_file("~/secret", "SECRET")
    (environment.repo / "link").symlink_to(secret_path)
    messages = [
        await client.get_error("Read", file_path="link"),
        await client.get_error("Edit", file_path="link", old_string="absent", new_string=""),
        await client.get_error("Grep", pattern="SECRET", path="~"),
    ]
    assert not any("SECRET" in message or "old_string" in message for message in messages)
    assert approver.subjects == [str(secret_path), str(secret_path), str(environment.home)]
    environment.write_file("a.txt", "SECRET")
    assert await client.get_output("Grep", pattern="SECRET") == "a.txt"


@pytest.mark.parametrize(
    ("pattern", "directory", "expected"),
    [
        ("**/*.{ts,tsx}", ".", ["a.ts", "src/b.tsx", "src/deep/c.ts"]),
        ("src/*", ".", ["src/b.tsx"]),
        ("ROOT/src/*.tsx", ".", ["src/b.tsx"]),
        ("*.ts", "build", ["build/d.ts"]),
    ],
)
async def test_glob_lists_matching_files(environment, client, pattern, directory, expected):
    environment.write_file(".gitignore", "build/")
    for path in ("a.ts", "src/b.tsx", "src/deep/c.ts", "build/d.ts", "node_modules/e.ts"):
        environment.write_file(path)
    pattern = pattern.replace("ROOT", str(environment.repo))
    assert (await client.get_output("Glob", pattern=pattern, path=directory)).split() == expected


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        pytest.param({"pattern": "^two$", "-i": True}, "a.py\nb.md", id="ignore-case"),
        pytest.param({"pattern": "two", "output_mode": "count"}, "b.md:2", id="count"),
        pytest.param(
            {"pattern": "Two", "glob": "*.py", "output_mode": "content", "-C": 1},
            "a.py:1:one\na.py:2:Two\na.py:3:three",
            id="context-lines",
        ),
        pytest.param({"pattern": "(a+)+b|three"}, "a.py", id="no-backtracking"),
    ],
)
async def test_grep_options_select_output(environment, client, arguments, expected):
    environment.write_file("a.py", "one\r\nTwo\r\nthree\r\n")
    environment.write_file("b.md", "two\ntwo\n" + "a" * 5000)
    assert await client.get_output("Grep", **arguments) == expected


async def test_grep_over_head_limit_truncates_with_notice(environment, client):
    environment.write_file("b.md", "two\ntwo\n")
    output = await client.get_output("Grep", pattern="two", output_mode="content", head_limit=1)
    line, notice = output.split("\n")
    assert line == "b.md:1:two" and "1" in notice and "b.md" not in notice


async def test_grep_with_invalid_pattern_fails(client):
    assert "RE2" in await client.get_error("Grep", pattern="(")


async def test_grep_skips_git_ignored_files_of_any_size(environment, client):
    environment.write_file(".gitignore", "*.log")
    for path, line_count in (("small.log", 1), ("large.log", 50_000), ("large.txt", 50_000)):
        environment.write_file(path, "word\n" * line_count)
    assert await client.get_output("Grep", pattern="word") == "large.txt"


async def test_grep_reports_files_that_it_cannot_search(environment, client):
    environment.write_file("latin.txt", b"caf\xe9\n")
    environment.write_file("utf16.txt", "word".encode("utf-16"))
    os.truncate(environment.write_file("huge.txt", "word"), 17 << 20)
    output = await client.get_output("Grep", pattern="word|^$")
    summary, size_notice, encoding_notice = output.splitlines()
    assert ".txt" not in summary
    assert "huge.txt" in size_notice and "16 MiB" in size_notice
    assert "utf16.txt" in encoding_notice and "UTF-16" in encoding_notice
    assert "16 MiB" in await client.get_error("Grep", pattern="word", path="huge.txt")


async def test_bash_with_nonzero_exit_fails_with_code_and_stderr(client):
    summary, output = (await client.get_error("Bash", command="echo no >&2; exit 3")).split("\n")
    assert "3" in summary and output == "no"


async def test_bash_grep_without_match_succeeds_with_placeholder(client):
    assert re.fullmatch(r"\[.+\]", await client.get_output("Bash", command="echo a | grep b"))


@pytest.mark.slow
async def test_bash_timeout_kills_child_processes(client):
    # The timeout must leave bash enough time to print the pid on a loaded machine.
    message = await client.get_error("Bash", command="sleep 60 & echo $!; wait", timeout=2500)
    summary, pid = message.split("\n")
    assert "2.5" in summary
    wait_until(lambda: not is_running(pid))


async def test_bash_long_output_is_saved_to_readable_file(client):
    path = re.search(r"/[\w./-]*\w", await client.get_output("Bash", command="seq 20000"))[0]
    assert await client.get_output("Read", file_path=path, offset=20000) == "20000\t20000"
