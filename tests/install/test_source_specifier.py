"""Tests of `parse_source`, which parses git, directory, URL and registry specifiers."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skillsd.bundle.names import SkillReference
from skillsd.errors import SkillsdError
from skillsd.install.sources.specifier import DirectorySource, GitSource, WebSource, parse_source
from tests.support.builders import expect_error

GITHUB_URL = "https://github.com/o/r.git"
HTTPS_URL = "https://git.example.test/t/s.git"
SSH_URL = "ssh://git@git.example.test:2222/t/s.git"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("git:o/r", GitSource(GITHUB_URL)),
        (" git:o/r.git/\n", GitSource(GITHUB_URL)),
        ("git:o/r/skills/a@main", GitSource(GITHUB_URL, "skills/a", "main")),
        ("git:o/r@feature/x", GitSource(GITHUB_URL, "", "feature/x")),
        ("git:o/r/a/../b/SKILL.md", GitSource(GITHUB_URL, "b")),
        ("https://github.com/o/r", GitSource(GITHUB_URL)),
        ("https://github.com/o/r@v1", GitSource(GITHUB_URL, "", "v1")),
        ("https://github.com/o/r/tree/v1/skills/a%20b", GitSource(GITHUB_URL, "skills/a b", "v1")),
        (
            "https://github.com/o/r/blob/main/a/SKILL.md?plain=1#L3",
            GitSource(GITHUB_URL, "a", "main"),
        ),
        (f"git+{HTTPS_URL}", GitSource(HTTPS_URL)),
        (f"git+{HTTPS_URL}@v2#a/b", GitSource(HTTPS_URL, "a/b", "v2")),
        (f"git+{HTTPS_URL}#a/b@v2", GitSource(HTTPS_URL, "a/b", "v2")),
        (f"git+{HTTPS_URL}#%40scope/a", GitSource(HTTPS_URL, "@scope/a")),
        (f"git+{SSH_URL}@v2", GitSource(SSH_URL, "", "v2")),
        (f"git+{SSH_URL}#a", GitSource(SSH_URL, "a")),
        (f"{SSH_URL}#v2", GitSource(SSH_URL, "", "v2")),
        ("git@git.example.test:t/s.git@v2#a", GitSource("git@git.example.test:t/s.git", "a", "v2")),
        ("git+file:///srv/skills#a", GitSource("file:///srv/skills", "a")),
        ("https://example.test/a/SKILL.md", WebSource("https://example.test/a/SKILL.md")),
        ("HTTPS://github.com/o/r", GitSource(GITHUB_URL)),
        *(
            (url, WebSource(url))
            for url in (
                "https://gitlab.com/-/snippets/1/raw",
                "https://gitlab.com/api/v4/projects/1/repository/files/SKILL%2Emd/raw?ref=main",
                "https://example.test/docs/skills/tree/SKILL.md",
            )
        ),
        ("./a@b", DirectorySource("a@b")),
        ("../a/", DirectorySource("../a")),
        ("file:///srv/my%20skill", DirectorySource("/srv/my skill")),
        ("notes", SkillReference("notes")),
        ("notes@1.10", SkillReference("notes", "1.10")),
        ("notes@2027/01 beta", SkillReference("notes", "2027/01 beta")),
    ],
)
def test_parse_source_valid_specifier_round_trips(text, expected):
    assert parse_source(text) == expected
    assert parse_source(str(expected)) == expected


def test_parse_source_ssh_url_with_ref_keeps_user_host_and_port():
    assert str(parse_source(f"{SSH_URL}#v2")) == f"git+{SSH_URL}@v2"


@pytest.mark.parametrize(
    ("text", "code", "expected_fragments"),
    [
        ("git:o/r@--upload-pack=x", "invalid-source", ["--upload-pack=x"]),
        (f"git+{HTTPS_URL}#a@-x", "invalid-source", ["-x"]),
        ("git:o/r@main:refs/heads/x", "invalid-source", ["main:refs/heads/x"]),
        ("git:o/r@", "invalid-source", ["ref"]),
        ("git+ext::sh -c x", "invalid-source", ["transport"]),
        ("ext::sh -c x", "invalid-source", ["transport"]),
        ("git+fd::3", "invalid-source", ["transport"]),
        ("git+helper://example.test/r", "invalid-source", ["transport"]),
        ("git:o/r/../../x", "unsafe-path", ["../../x"]),
        (f"git+{HTTPS_URL}#/etc", "unsafe-path", ["/etc"]),
        (f"git+{HTTPS_URL}#a/%2E%2E/..\\x", "unsafe-path", ["a/%2E%2E/"]),
        ("git:o", "invalid-source", ["git:owner/repo"]),
        ("", "invalid-source", []),
        ("Notes", "invalid-name", ["Notes"]),
        ("notes@1@2", "invalid-version", ["1@2"]),
    ],
)
def test_parse_source_invalid_specifier_raises(text, code, expected_fragments):
    with expect_error(code, *expected_fragments):
        parse_source(text)


@pytest.mark.parametrize(
    "text",
    [
        "--upload-pack=x",
        "git+--upload-pack=x",
        "git:-o/r",
        "git+ssh://-oProxyCommand=x/r",
        "git+ssh://git@%2DoProxyCommand=x/r",
        "git@example.test:-x",
    ],
)
def test_parse_source_leading_hyphen_raises_naming_hyphen(text):
    with expect_error("invalid-source") as error_info:
        parse_source(text)
    assert re.search(r"\W-\W", error_info.value.message)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("git+https://me:hunter2@git.example.test/t/s.git@v1", f"git+{HTTPS_URL}@v1"),
        ("git+https://hunter2@git.example.test/t/s.git", f"git+{HTTPS_URL}"),
        ("git+ssh://git:hunter2@git.example.test:2222/t/s.git", f"git+{SSH_URL}"),
        ("https://hunter2@github.com/o/r", "git+https://github.com/o/r"),
        ("https://example.test/a.md?ref=v1&token=hunter2", "https://example.test/a.md?ref=v1"),
    ],
)
def test_parse_source_credentials_stay_in_url_but_are_not_recorded(text, expected):
    source = parse_source(text)
    assert "hunter2" in source.url
    assert str(source) == expected


@pytest.mark.slow
@settings(max_examples=300)
@given(st.lists(st.sampled_from([*"@#/:-.[%a ", "git:", "git+", "https://", "ssh://", ".git"])))
def test_parse_source_arbitrary_text_never_yields_git_option(fragments):
    try:
        source = parse_source("".join(fragments))
    except SkillsdError as error:
        assert error.message
    else:
        if isinstance(source, GitSource):
            assert not source.url.startswith("-") and not (source.ref or "").startswith("-")
            assert ".." not in source.subpath.split("/")


@pytest.mark.parametrize("key", ["jwt", "password", "auth", "code", "X-Amz-Signature", "api_key"])
def test_parse_source_secret_query_parameter_is_not_recorded(key):
    source = parse_source(f"https://host.test/a/SKILL.md?{key}=hidden&author=me")
    assert str(source) == "https://host.test/a/SKILL.md?author=me"


@pytest.mark.parametrize(
    "text",
    [
        "git+https://me:hunter2/x@git.example.test/s.git",
        "git+https://me:hunter2#x@git.example.test/s.git",
        "https://me:hunter2?x@example.test/SKILL.md",
        "git+htps://hunter2@git.example.test/s.git",
        "git:hunter2@github.com/o/r",
    ],
)
def test_parse_source_malformed_userinfo_raises_without_password(text):
    with pytest.raises(SkillsdError) as error_info:
        parse_source(text)
    assert "hunter2" not in error_info.value.message


@pytest.mark.parametrize("template", ["git clone {}", "<{}>", "'{}'"])
def test_parse_source_text_before_url_raises_without_password(template):
    with expect_error("invalid-source", "only the URL") as error_info:
        parse_source(template.format("https://user:hunter2@example.test/a/b"))
    assert "hunter2" not in error_info.value.message
