"""Tests of `skillsd install` with pasted repository URLs, and of what it downloads."""

import os
import shutil

import pytest

from skillsd.install.sources.resolution import parse_user_source
from skillsd.install.sources.specifier import (
    ArchiveSource,
    DirectorySource,
    GitSource,
    WebSource,
    parse_source,
)
from tests.support.builders import (
    Repository,
    assert_refused,
    get_statuses,
    make_skill_text,
    read_installed_files,
    read_lock_file,
    simulate_fresh_clone,
    write_files,
)
from tests.support.registry_servers import create_git_http_handler, serve_http

GITHUB_URL = "https://github.com/o/r.git"
AZURE_URL = "https://dev.azure.com/o/p/_git/r"
FILES = {f"skills/{name}/SKILL.md": make_skill_text(name) for name in ("tea", "cake")}
REWRITTEN_PREFIXES = (
    "https://github.com/",
    "https://git.example.test/",
    "https://gitlab.example.test/group/",
    "example-host:",
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("o/r", GitSource(GITHUB_URL)),
        ("o/r/skills/a@v1", GitSource(GITHUB_URL, "skills/a", "v1")),
        ("github:o/r", GitSource(GITHUB_URL)),
        ("github.com/o/r/", GitSource(GITHUB_URL)),
        ("http://www.github.com/o/r?tab=readme-ov-file#usage", GitSource(GITHUB_URL)),
        ("https://github.com/o/r/releases/tag/v1", GitSource(GITHUB_URL, "", "v1")),
        ("https://github.com/o/r/tree/fix%2312/a", GitSource(GITHUB_URL, "a", "fix#12")),
        ("https://gitlab.com/g/s/r", GitSource("https://gitlab.com/g/s/r.git")),
        (
            "https://git.example.test/g/s/r/-/blob/v1/a/SKILL.md?ref_type=tags",
            GitSource("https://git.example.test/g/s/r.git", "a", "v1"),
        ),
        (AZURE_URL, GitSource(AZURE_URL)),
        (f"{AZURE_URL}?path=%2Fa%20b&version=GBx/y", GitSource(AZURE_URL, "a b", "x/y")),
        ("git@ssh.dev.azure.com:v3/o/p/r", GitSource("git@ssh.dev.azure.com:v3/o/p/r")),
        ("host:repo.git", GitSource("host:repo.git")),
        ("github:o/r.git", GitSource("github:o/r.git")),
        ("git@[::1]:~me/r", GitSource("git@[::1]:~me/r")),
        ("ssh+git://host/r", GitSource("ssh://host/r")),
        ("git://host/r", GitSource("git://host/r")),
        ("example.test", WebSource("https://example.test")),
        ("https://example.test/a.zip#b/c", WebSource("https://example.test/a.zip", "b/c")),
    ],
)
def test_parse_user_source_pasted_form_round_trips(tmp_path, text, expected):
    assert parse_user_source(text, str(tmp_path)) == expected
    assert parse_source(str(expected)) == expected


def test_parse_user_source_local_path_wins_over_shorthand(tmp_path):
    write_files(tmp_path, {"skills/a/SKILL.md": "", "b.zip/SKILL.md": "", "c.skill": ""})
    sources = [parse_user_source(text, str(tmp_path)) for text in ("skills/x", "b.zip", "c.skill")]
    assert list(map(type, sources)) == [DirectorySource, DirectorySource, ArchiveSource]


@pytest.fixture
def origin(environment):
    """Return a repository to which git rewrites each of `REWRITTEN_PREFIXES` + `o/r.git`."""
    rules = "".join(f"insteadOf = {prefix}\n" for prefix in REWRITTEN_PREFIXES)
    url = f"file://{environment.root}/hub/"
    environment.write_file(
        "~/.gitconfig",
        f'[url "{url}"]\n{rules}[url "{url}o/"]\ninsteadOf = https://dev.azure.com/o/p/_git/\n',
    )
    origin = Repository(environment.root / "hub/o/r.git", FILES)
    origin.run_git("checkout", "--quiet", "-b", "feature/green")
    origin.commit_files({"skills/tea/SKILL.md": make_skill_text("tea", "Green.")})
    origin.run_git("checkout", "--quiet", "main")
    return origin


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "expected_body"),
    [
        ("https://github.com/o/r/tree/feature/green/skills/tea", "Green."),
        ("https://git.example.test/o/r/tree/refs/heads/feature/green/skills/tea", "Green."),
        ("https://github.com/o/r/tree/refs/heads/main/skills/tea", "Take notes."),
        ("https://gitlab.example.test/group/o/r/-/tree/feature/green/skills/tea", "Green."),
        (f"{AZURE_URL}?version=GBfeature/green&path=/skills/tea", "Green."),
        ("o/r@tea", "Take notes."),
        ("git:o/r@tea", "Take notes."),
        ("o/r/skills/tea@feature/green", "Green."),
        ("git+example-host:o/r.git#skills/tea", "Take notes."),
    ],
)
def test_install_pasted_source_installs_and_restores(
    environment, cli, origin, source, expected_body
):
    cli.run_json("install", source)
    simulate_fresh_clone(environment)
    cli.run_json("sync")
    expected_text = make_skill_text("tea", expected_body)
    assert read_installed_files(environment) == {"tea/SKILL.md": expected_text}


@pytest.mark.slow
def test_install_page_url_tag_is_prefix_of_branch_uses_branch(environment, cli, origin):
    origin.run_git("tag", "feature")
    cli.run_json("install", "https://github.com/o/r/tree/feature/green/skills/tea")
    source = read_lock_file(environment)["skills"]["tea"]["source"]
    assert source == "git:o/r/skills/tea@feature/green"
    assert_refused(cli.run_failing("install", "o/r@absent"), "source-unavailable", "absent")


@pytest.mark.slow
def test_install_sha256_remote_installs_and_restores(environment, cli, origin, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("GIT_DEFAULT_HASH", "sha256")
        commit = Repository(environment.root / "hub/o/new.git", FILES).first_commit
    [skill] = cli.run_json("install", "example-host:o/new.git", "--skill", "tea")["skills"]
    assert (len(commit), skill["commit"]) == (64, commit)
    simulate_fresh_clone(environment)
    assert get_statuses(cli.run_json("sync")) == {"tea": "restored"}


@pytest.mark.slow
def test_install_all_repository_lacks_one_file_installs_other_skills(cli, origin):
    origin.commit_files({"skills/cake/large.bin": "Absent."})
    object_id = origin.run_git("rev-parse", "HEAD:skills/cake/large.bin")
    (origin.path / ".git/objects" / object_id[:2] / object_id[2:]).unlink()
    result = cli.run_failing("install", f"file://{origin.path}#skills", "--all")
    assert_refused(result, "source-unavailable", object_id)
    assert get_statuses(result)["tea"] == "installed"


@pytest.mark.slow
def test_install_bare_repository_path_reads_its_commit(environment, cli, origin):
    shutil.copytree(origin.path / ".git", environment.root / "bare.git")
    result = cli.run_json("install", environment.root / "bare.git", "--all")
    assert get_statuses(result) == {"cake": "installed", "tea": "installed"}


@pytest.mark.slow
@pytest.mark.parametrize(("protocol_version", "is_sparse"), [(2, True), (0, False)])
def test_install_one_skill_of_large_repository_downloads_only_its_files(
    environment, cli, protocol_version, is_sparse
):
    """Protocol 0 refuses a request for single files, which must fall back to a whole fetch."""
    files = FILES | {"skills/cake/photo.bin": os.urandom(1 << 20), "shared.md": "Shared."}
    files["skills/tea/SKILL.md"] = make_skill_text("tea", "See [it](../../shared.md).")
    origin = Repository(environment.root / "hub/r", files)
    origin.run_git("config", "uploadpack.allowFilter", "true")
    environment.write_file("~/.gitconfig", f"[protocol]\nversion = {protocol_version}\n")
    handle_git_request, sizes = create_git_http_handler(origin.path.parent, "me:password"), []

    def handle_request(request):
        response = handle_git_request(request)
        sizes.append(len(response[2]))
        return response

    with serve_http(handle_request) as (url, _):
        # Without `.git` or `git+`, only the server's answers show that this is a repository.
        source = f"{url.replace('//', '//me:password@')}/r"
        cli.run_json("install", source, "--skill", "tea")
    assert sorted(read_installed_files(environment)) == ["tea/SKILL.md", "tea/_shared/shared.md"]
    assert (sum(sizes) < 50_000) == is_sparse
