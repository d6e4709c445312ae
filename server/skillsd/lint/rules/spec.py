"""Rules for the open Agent Skills specification, matching its reference validator."""

import os
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple
from unicodedata import normalize

lazy import yaml

from skillsd.bundle.names import is_spec_name
from skillsd.format.diagnostics import Edit, Fix, Violation, define_rule
from skillsd.format.fields import SKILL_FIELDS
from skillsd.format.findings import FRONTMATTER_LIMIT, LimitExceededError, Span
from skillsd.format.yaml_nodes import Node, YamlSyntaxError, compose_node_tree
from skillsd.lint.file_context import FileContext, abbreviate_text
from skillsd.lint.prefilters import FileFeature
from skillsd.lint.rules.syntax import DESCRIPTION_LIMIT

_SPEC_FIELD_NAMES = frozenset(field.name for field in SKILL_FIELDS if field.in_spec)
_COMPATIBILITY_LIMIT = 500
_FORBIDDEN_TOKENS = {
    "FlowSequenceStartToken": "list in `[ ]`",
    "FlowMappingStartToken": "map in `{ }`",
    "AnchorToken": "anchor",
    "TagToken": "tag",
}


class _StrictFrontmatter(NamedTuple):
    """The frontmatter parsed as strict YAML, or the violation that prevents that."""

    #: By key: the value's text (None for a list or a map) and the key's span.
    fields: dict[str, tuple[str | None, Span]]
    violation: Violation | None = None


@lru_cache(maxsize=1)
def _parse_strict_frontmatter(context: FileContext) -> _StrictFrontmatter:
    """Parse the frontmatter of `context` as the reference validator does."""
    document, text = context.document, context.text
    end = text.find("---", 3)
    if context.has_bom or not text.startswith("---") or end < 0:
        if context.has_bom:
            remedy = "Remove the byte order mark (U+FEFF) at offset 0"
        else:
            remedy = f"Add the {'closing' if text.startswith('---') else 'opening'} `---`"
        message = f"The open spec requires the file to start with `---` frontmatter. {remedy}."
        return _StrictFrontmatter({}, Violation(context.first_line_span, message))
    fields: dict[str, tuple[str | None, Span]] = {
        entry.key: (entry.value, entry.key_span)
        for entry in document.entries
        if isinstance(entry.value, str)
        and entry.value
        and text[entry.value_span[0]] not in "[{&*!-"
        if text.find("\n", entry.key_span[1], entry.value_span[0]) < 0
    }
    is_plain = len(fields) == len(document.entries) > 0 and not document.findings
    if is_plain and document.frontmatter == (4, end) and text.find("\t", 0, end) < 0:
        return _StrictFrontmatter(fields)
    try:
        return _StrictFrontmatter(_parse_strict_yaml(text[3:end]))
    except YamlSyntaxError as error:
        offset = min(3 + error.offset, end - 1)
        message = f"The open spec's validator rejects the frontmatter's YAML: {error.reason}."
        return _StrictFrontmatter(
            {},
            Violation(
                (offset, offset + max(len(context.get_line_context((offset, offset))[1]), 1)),
                message,
            ),
        )


def _parse_strict_yaml(block: str) -> dict[str, tuple[str | None, Span]]:
    """Return the fields of `block`. Raise `YamlSyntaxError` if it is not strict YAML."""
    try:
        root = compose_node_tree(block) if len(block) <= FRONTMATTER_LIMIT else None
    except LimitExceededError:
        root = None
    if root is None or root.style not in ("map", "{"):
        actual = "empty or oversized frontmatter" if root is None else "a list or scalar"
        raise YamlSyntaxError(f"expected a map of `key: value` entries; got {actual}", 1)
    if any(character in block for character in "[{&!\t"):
        _validate_tokens(block)
    _validate_structure(root, block)
    return {
        str(key.content): (_get_scalar_text(node, block), (3 + key.start, 3 + key.end))
        for key, node in root.list_pairs()
    }


def _get_scalar_text(node: Node, block: str) -> str | None:
    """Return the text of the scalar `node`, including a literal `null`; None for a collection."""
    if not isinstance(node.content, str):
        return None
    if not node.content and node.style == "plain":
        return block[node.start : node.end]
    return node.content


def _validate_tokens(block: str) -> None:
    """Raise `YamlSyntaxError` if `block` has a flow collection, anchor, tag or invalid tab."""
    # The validator uses PyYAML's Python scanner, which unlike libyaml rejects a tab as a space.
    loader = yaml.BaseLoader if "\t" in block else yaml.CBaseLoader
    try:
        for token in yaml.scan(block, loader):
            if description := _FORBIDDEN_TOKENS.get(type(token).__name__):
                offset = token.start_mark.index if token.start_mark else 0
                raise YamlSyntaxError(f"unsupported {description}; use plain block style", offset)
    except yaml.MarkedYAMLError as error:
        raise YamlSyntaxError(
            "unexpected tab character (U+0009); replace it with spaces",
            error.problem_mark.index if error.problem_mark else 0,
        ) from None


def _validate_structure(node: Node, block: str) -> None:
    """Raise `YamlSyntaxError` if `node` has a duplicate key or unevenly indented maps."""
    if isinstance(node.content, str):
        return
    if node.style == "map":
        keys, indents = set(), set()
        for key, value in node.list_pairs():
            if str(key.content) in keys:
                raise YamlSyntaxError(
                    f"duplicate key `{abbreviate_text(str(key.content))}`; remove the duplicate",
                    key.start,
                )
            keys.add(str(key.content))
            if value.style == "map":
                indents.add(value.start - block.rfind("\n", 0, value.start))
            if len(indents) > 1:
                reason = (
                    f"the map under `{abbreviate_text(str(key.content))}` must have the same "
                    f"indentation as its siblings; got columns {min(indents)} and {max(indents)}"
                )
                raise YamlSyntaxError(reason, value.start)
    for child in node.content:
        _validate_structure(child, block)


@define_rule("spec-frontmatter", "error", {FileFeature.SKILL_FILE})
def check_spec_frontmatter(context: FileContext) -> Iterator[Violation]:
    """Report a file that does not start with frontmatter in strict YAML.

    The validator rejects a byte order mark, `[ ]` list, `{ }` map, anchor, tag or duplicate key.

        allowed-tools: [Read, Grep]
    """
    if violation := _parse_strict_frontmatter(context).violation:
        yield violation


@define_rule("spec-name", "error", {FileFeature.SKILL_FILE})
def check_spec_name(context: FileContext) -> Iterator[Violation]:
    """Report a `name` that is missing, malformed, or different from the directory name.

    A name is lowercase words joined by single hyphens, of up to 64 characters in any script.

        name: Brew_Tea
    """
    fields, violation = _parse_strict_frontmatter(context)
    if violation:
        return
    directory_name = context.skill.path.rsplit(os.sep, 2)[-2]
    if "name" not in fields:
        start = (context.document.frontmatter or (0, 0))[0]
        can_add = is_spec_name(directory_name) and start and context.text[start].isalpha()
        fix = Fix(
            f"Add `name: {directory_name}`", (Edit((start, start), f"name: {directory_name}\n"),)
        )
        yield Violation(
            context.first_line_span,
            f"The open spec requires `name`. "
            f"Set it to the directory name, `{abbreviate_text(directory_name)}`.",
            fix=fix if can_add else None,
        )
        return
    name = normalize("NFKC", (fields["name"][0] or "").strip())
    if not is_spec_name(name):
        message = (
            f"The open spec requires `name` to be at most 64 lowercase letters, digits and single "
            f"hyphens; got `{abbreviate_text(name)}`."
        )
        yield Violation(context.get_value_span("name"), message)
    elif name != normalize("NFKC", directory_name):
        message = (
            f"The open spec requires `name` to be the directory name, "
            f"`{abbreviate_text(directory_name)}`; got `{abbreviate_text(name)}`."
        )
        yield Violation(context.get_value_span("name"), message)


@define_rule("spec-fields", "error", {FileFeature.SKILL_FILE})
def check_spec_fields(context: FileContext) -> Iterator[Violation]:
    """Report a field outside the spec, or a `description` or `compatibility` of invalid length.

    The spec has `name`, `description` (required, up to 1,024 characters), `license`,
    `compatibility` (up to 500), `metadata` and `allowed-tools`. Uploads to claude.ai reject other
    fields.

        argument-hint: <issue>
    """
    fields, violation = _parse_strict_frontmatter(context)
    if violation:
        return
    if unknown_keys := [key for key in fields if key not in _SPEC_FIELD_NAMES]:
        names = ", ".join(f"`{abbreviate_text(key)}`" for key in unknown_keys[:12])
        yield Violation(
            fields[unknown_keys[0]][1],
            f"The open spec does not define these fields: {names}. "
            "For a host that accepts only the spec, move them under `metadata`.",
        )
    description = fields.get("description", ("",))[0] or ""
    if not description.strip() or len(description) > DESCRIPTION_LIMIT:
        message = (
            f"The open spec requires a non-blank `description` of at most 1,024 characters; "
            f"got {len(description):,}."
        )
        yield Violation(context.get_value_span("description"), message)
    compatibility = fields.get("compatibility", ("",))[0]
    if compatibility is None or len(compatibility) > _COMPATIBILITY_LIMIT:
        actual = "a list or map" if compatibility is None else f"{len(compatibility):,} characters"
        message = (
            "The open spec requires `compatibility` to be a string of at most "
            f"{_COMPATIBILITY_LIMIT} characters; got {actual}."
        )
        yield Violation(context.get_value_span("compatibility"), message)
