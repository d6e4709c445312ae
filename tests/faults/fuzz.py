"""Coverage-guided fuzzing of one parser: `python -m tests.faults.fuzz TARGET SECONDS`."""

import os
import sys
import tempfile
from contextlib import suppress
from functools import cache

import atheris

with atheris.instrument_imports(include=["skillsd"]):
    from skillsd import Host, SkillsdError
    from skillsd.format.arguments import join_arguments, split_arguments
    from skillsd.format.document import parse_document
    from skillsd.install.sources.specifier import parse_source
    from skillsd.permissions import commands  # noqa: F401  (`Gate` imports it lazily)
    from skillsd.permissions.gate import Gate
    from skillsd.render.shell_binding import bind_placeholders
    from skillsd.render.substitution import PlaceholderValues
    from skillsd.settings.permission_rules import parse_rule

#: The libFuzzer dictionary of each target, as tokens separated by `|`.
DICTIONARY_TOKENS = {
    "frontmatter": "description: |paths: |allowed-tools: |arguments: |\n  - |&a |*a|{a,b}| #",
    "body": " !`|```!\n|\n```\n|$0|$ARGUMENTS|${CLAUDE_SKILL_DIR}|awk '| @|<<'E'\n|\nE\n|$((|$'",
    "arguments": "\\\"|\\'|a'b",
    "rules": "Bash(|Read(|)\n|:*|//|~/|**|git |cat |find |sudo |bash -c |$(|<<E\n|\nE\n|$'|--",
    "sources": "git:|git+https://|git+ssh://|git+file://|https://|SKILL.md|../|@|#|git@",
}


def fuzz_frontmatter(text):
    document = parse_document(f"---\n{text}\n---\nBody")
    spans = [finding.span for finding in document.findings]
    spans += [entry.value_span for entry in document.entries]
    assert all(0 <= start <= end <= len(document.text) for start, end in spans)
    document.get_list("allowed-tools")


def fuzz_body(text):
    body = parse_document(f"---\narguments: [a]\n---\n{text}").body
    values = PlaceholderValues("'; MARK $(MARK)'", {"CLAUDE_SKILL_DIR": "/a b"})
    assert all(mention.parts for mention in body.mentions) and body.parts is not None
    for command in body.commands[:4]:
        with suppress(SkillsdError):
            assert bind_placeholders(command, values).source.count("$(MARK)") <= 3 + text.count(
                "MARK"
            )


def fuzz_arguments(text):
    values = [argument.value for argument in split_arguments(text)]
    assert [argument.value for argument in split_arguments(join_arguments(values))] == values


def fuzz_rules(text):
    rule_text, _, command = text.partition("\n")
    rule = parse_rule(rule_text, "fuzz")
    rules = [rule] if rule else []
    for gate in (Gate(load_settings(), grants=rules), Gate(load_settings(), removals=rules)):
        assert gate.command(command).reason and gate.read(command).reason


def fuzz_sources(text):
    with suppress(SkillsdError):
        parse_source(text)


TARGETS = {
    "frontmatter": fuzz_frontmatter,
    "body": fuzz_body,
    "arguments": fuzz_arguments,
    "rules": fuzz_rules,
    "sources": fuzz_sources,
}


@cache
def load_settings():
    return Host(os.getcwd()).get_snapshot().settings


def write_dictionary(path, tokens):
    """Write `tokens` to `path` in libFuzzer's dictionary format."""
    with open(path, "w") as file:
        for token in tokens:
            print('"' + "".join(f"\\x{byte:02x}" for byte in token.encode()) + '"', file=file)


def main():
    target_name, duration_seconds = sys.argv[1:]
    fuzz_target = TARGETS[target_name]
    os.environ["HOME"] = scratch_directory = tempfile.mkdtemp(prefix="skillsd-fuzz-")
    os.chdir(scratch_directory)
    write_dictionary("tokens", DICTIONARY_TOKENS[target_name].split("|"))
    options = [
        f"-max_total_time={duration_seconds}",
        "-dict=tokens",
        "-max_len=400",
        "-timeout=20",
        "-seed=1",
        f"-artifact_prefix={scratch_directory}/",
    ]
    atheris.Setup([target_name, *options], lambda data: fuzz_target(data.decode(errors="replace")))
    atheris.Fuzz()


if __name__ == "__main__":
    main()
