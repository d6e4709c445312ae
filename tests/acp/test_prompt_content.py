"""Tests of `parse_prompt`, which converts ACP content blocks to prompt text and attachments."""

from urllib.parse import quote

from acp import schema

from skillsd.acp.prompt import parse_prompt
from skillsd.format.arguments import split_arguments


def test_prompt_file_link_with_quotes_is_one_argument():
    paths = ["/p/it's.py", '/p/a "b.py', "/p/c's.py"]
    links = [schema.ResourceContentBlock(name="n", uri=f"file://{quote(path)}") for path in paths]
    arguments = split_arguments(parse_prompt(links).text)
    assert [argument.value for argument in arguments] == paths


def test_prompt_resources_become_arguments_and_attachments():
    open_file = schema.TextResourceContents(uri="file:///p/open.py#L1:2", text="x</file>")
    prompt = parse_prompt(
        [
            schema.EmbeddedResourceContentBlock(resource=open_file),
            schema.TextContentBlock(text="/explain"),
            schema.ResourceContentBlock(name="n", uri="file:///p/my%20file.py"),
            schema.TextContentBlock(text="briefly"),
            schema.ImageContentBlock(data="", mime_type="image/png"),
        ]
    )
    assert prompt.text == '/explain "/p/my file.py" briefly'
    assert prompt.attachments == [
        ("/p/open.py", '<file path="/p/open.py" selection="L1:2">\nx<\\/file>\n</file>')
    ]
    assert (prompt.files, prompt.unsupported_block_count) == (["/p/open.py", "/p/my file.py"], 1)


def test_prompt_text_blocks_stay_separated_and_selection_keeps_line_range():
    texts = [schema.TextContentBlock(text=text) for text in ("/fix 12", "3 is done", " too")]
    selection = schema.ResourceContentBlock(name="n", uri="file:/p/a.py#L10:20")
    prompt = parse_prompt([*texts, selection])
    assert (prompt.text, prompt.files) == ("/fix 12\n3 is done too /p/a.py", ["/p/a.py"])
    assert prompt.attachments == [("", '<file path="/p/a.py" selection="L10:20"/>')]
