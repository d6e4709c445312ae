"""YAML nodes with source offsets, built from libyaml events to bound nesting and aliases."""

from typing import Any, NamedTuple

lazy import yaml  # most frontmatter never needs it

from skillsd.format.findings import FRONTMATTER_LIMIT, NESTING_LIMIT, LimitExceededError

#: Every scalar is a string. An empty or null scalar is "".
type Value = str | list[Value] | dict[str, Value]

NULL_LITERALS = ("~", "null", "Null", "NULL")


class Node(NamedTuple):
    #: For a mapping, the list alternates keys and values.
    content: str | list[Node]
    start: int
    end: int
    #: `plain`, `quoted`, `list` or `map`, and `[` or `{` for the flow forms of those two.
    style: str

    def to_value(self) -> Value:
        if isinstance(self.content, str):
            return self.content
        if self.style in ("list", "["):
            return [item.to_value() for item in self.content]
        return {str(key.to_value()): item.to_value() for key, item in self.list_pairs()}

    def list_pairs(self) -> list[tuple[Node, Node]]:
        assert isinstance(self.content, list)
        return list(zip(self.content[::2], self.content[1::2], strict=True))


class YamlSyntaxError(Exception):
    def __init__(self, reason: str, offset: int) -> None:
        self.reason, self.offset = reason, offset


def compose_node_tree(source: str) -> Node | None:
    """Return the root node of the single YAML document in `source`, or None if it is empty.

    Raise `YamlSyntaxError` for invalid YAML, and `LimitExceededError` for excessive nesting or
    alias expansion.
    """
    try:
        return _compose_tree_from_events(source)
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in (error.problem or ""):  # libyaml's lookahead has its own limit
            _check_nesting_depth(NESTING_LIMIT + 1)
        mark = error.problem_mark or error.context_mark
        raise YamlSyntaxError(error.problem or "invalid YAML", mark.index if mark else 0) from None
    except (yaml.YAMLError, UnicodeError) as error:
        reason = f"{type(error).__name__} while decoding the frontmatter"
        if match := yaml.reader.Reader.NON_PRINTABLE.search(source):
            reason = (
                f"the frontmatter contains the non-printable character U+{ord(match[0]):04X} "
                f"at offset {match.start()}"
            )
        raise YamlSyntaxError(reason, 0) from None


def _compose_tree_from_events(source: str) -> Node | None:
    get_event: Any = yaml.CBaseLoader(source).get_event
    children: list[Node] = []
    open_collections: list[tuple[Any, list[Node], int]] = []
    anchors: dict[str, tuple[Node, int, int]] = {}
    alias_length = 0  # characters that alias expansion adds
    while event := get_event():
        event_type = type(event)
        if event_type is yaml.ScalarEvent:
            text, style = event.value, "quoted" if event.style else "plain"
            if text in NULL_LITERALS and style == "plain":
                text = ""
            node, added_length = Node(text, event.start_mark.index, event.end_mark.index, style), 0
        elif event_type is yaml.MappingStartEvent or event_type is yaml.SequenceStartEvent:
            open_collections.append((event, children, alias_length))
            children = []
            _check_nesting_depth(len(open_collections))
            continue
        elif event_type is yaml.MappingEndEvent or event_type is yaml.SequenceEndEvent:
            end_event, items = event, children
            event, children, initial_alias_length = open_collections.pop()
            styles = ("map", "{") if event_type is yaml.MappingEndEvent else ("list", "[")
            end = end_event.end_mark.index if event.flow_style else items[-1].end
            node = Node(items, event.start_mark.index, end, styles[bool(event.flow_style)])
            added_length = alias_length - initial_alias_length
        elif event_type is yaml.AliasEvent:
            if event.anchor not in anchors:
                reason = f"unquoted `*{event.anchor[:40]}` is an alias with no matching anchor"
                raise YamlSyntaxError(reason, event.start_mark.index)
            target, size, depth = anchors[event.anchor]
            alias_length += size
            _check_nesting_depth(len(open_collections) + depth)
            if len(source) + alias_length > FRONTMATTER_LIMIT:
                raise LimitExceededError(
                    f"Expanding the alias `*{event.anchor[:40]}` grows the frontmatter to "
                    f"{len(source) + alias_length:,} characters, which exceeds the limit of "
                    "64 KiB. Use fewer aliases."
                )
            children.append(target._replace(start=event.start_mark.index, end=event.end_mark.index))
            continue
        else:
            continue
        if event.tag and not event.tag.startswith("tag:yaml.org"):
            raise YamlSyntaxError(f"unquoted `{event.tag[:40]}` is an unsupported tag", node.start)
        if event.anchor:
            anchors[event.anchor] = (
                node,
                node.end - node.start + added_length,
                _compute_nesting_depth(node),
            )
        children.append(node)
    if len(children) > 1:
        raise YamlSyntaxError(
            f"expected 1 YAML document in the frontmatter; got {len(children)}", children[1].start
        )
    return children[0] if children else None


def _compute_nesting_depth(node: Node) -> int:
    return (
        0
        if isinstance(node.content, str)
        else 1 + max(map(_compute_nesting_depth, node.content), default=0)
    )


def _check_nesting_depth(depth: int) -> None:
    if depth > NESTING_LIMIT:
        raise LimitExceededError(
            f"The frontmatter exceeds the limit of {NESTING_LIMIT} nesting levels. "
            "Flatten its nested lists and maps."
        )
