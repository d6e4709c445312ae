"""Decides whether a `/name` in Markdown invokes a skill, or is an HTTP route or a file path."""

import re
from bisect import bisect_right
from collections.abc import Callable
from functools import cached_property
from typing import Literal

from skillsd.format.findings import Span
from skillsd.format.markdown import Fence, contains_offset
from skillsd.lint.file_context import FileContext
from skillsd.lint.known_names import NON_SKILL_SLASH_NAMES, TOOL_FIELDS
from skillsd.lint.reference_extraction import SLASH_NAME_PATTERN

#: How likely it is that a name refers to the skill. A rename edits a `certain` occurrence,
#: requests confirmation for a `probable` occurrence and only reports a `doubtful` occurrence.
type Confidence = Literal["certain", "probable", "doubtful"]
type _BlockTopic = Literal["skills", "paths"]

_COMMON_PATHS = frozenset(
    """about account admin api app assets auth bin build cache callback cart chat checkout config
    contact coverage dashboard data debug dist docs download export feed files graphql health
    healthcheck healthz help home index info live livez log login logout logs metrics orders ping
    posts profile public ready readyz register search settings signup src static stats status tmp
    upload users version webhook""".split()
)
_PATH_NOUNS_PATTERN = (
    r"(?:rout(?:e|es|er|ing)|endpoints?|ur[il]s?|paths?|pages?|folders?|director(?:y|ies)|dirs?"
    r"|handlers?|volumes?|mount(?:s|ed)?|probes?|prefix)"
)
_QUOTES_PATTERN = r"[`*\"'“”‘’]*"
_SKILL_BEFORE_PATTERN = re.compile(
    rf"(?i)(?:\b(?:skill|command):? {_QUOTES_PATTERN}|\b(?:Skill|SlashCommand)\()\Z"
)
_SKILL_AFTER_PATTERN = re.compile(rf"(?i){_QUOTES_PATTERN} (?:slash.)?(?:skill|command)s?\b")
_PATH_BEFORE_PATTERN = re.compile(
    r"(?:\b(?:GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS|cd|ls|mkdir|rm|curl|wget)[ |`*]+"
    rf"|(?i:\b{_PATH_NOUNS_PATTERN}(?: to| is| at)?):? +{_QUOTES_PATTERN}|[=(][\"']|\]: +)\Z"
)
_PATH_AFTER_PATTERN = re.compile(
    rf"(?i){_QUOTES_PATTERN} {_PATH_NOUNS_PATTERN}\b|{_QUOTES_PATTERN}\]\((?:https?:)?/"
)
_INVOCATION_VERB_PATTERN = re.compile(
    r"(?i)\b(?:(?P<invoke>(?:re-?)?run(?:s|ning)?|ran|(?:invok|typ|execut)(?:e[sd]?|ing)"
    rf"|(?:usage|user)(?=:))|(?P<use>use|using)|see|try|call|via|then|with|by)"
    rf"(?: the)?:?\** {_QUOTES_PATTERN}\Z"
)
_LOCATION_PREPOSITION_PATTERN = re.compile(
    rf"(?i)\b(?:at|on|in|into|under|to|from) {_QUOTES_PATTERN}\Z"
)
_PATH_WORD_PATTERN = re.compile(
    rf"\b(?:GET|POST|PUT|PATCH|DELETE|REST|20[014]|30[12]|40[0134]|50[03]|(?i:{_PATH_NOUNS_PATTERN}|apis?"
    r"|https?|localhost|curl|requests?|respon(?:ds?|ses?)|returns?|serve[drs]?|exposes?|redirects?"
    r"|poll(?:s|ed)?|hits?|visit|navigate|browser|liveness|readiness|balancer|port|gitignore))\b"
)
# Evidence of an HTTP route that conflicts even with a verb such as "run". A word that is part of
# another name or of a link, as in `/api-docs`, does not count.
_ROUTE_WORD_PATTERN = re.compile(
    r"(?<![\w/.-])(?:GET|POST|PUT|PATCH|DELETE|REST|[AEN]LB|CDN|CORS|[2-5]xx|20[014]|30[12]"
    r"|40[0134]|50[023]|(?i:https?(?!://)|rout(?:e[sdr]?|ing)|endpoints?|ur[il]s?|apis?|localhost"
    r"|curl|wget|ports?|prob(?:e[sd]?|ing)|(?:ping|poll)(?:s|ed|ing)?|scrap(?:e[sdr]?|ing)"
    r"|prox(?:y|ies|ied|ying)|redirect(?:s|ed)?|expose[sd]?|serve[sd]|(?<!mcp )servers?|backends?"
    r"|responds?|(?<!pull )(?<!merge )requests|traffic|liveness|readiness|uptime|monitor(?:s|ing)?"
    r"|(?:load.)?balancers?|gateway|ingress|middleware|rate.limit\w*|auth|(?:un)?authenticat\w+"
    r"|nginx|apache|caddy|traefik|haproxy|envoy|docker|kubernetes|k8s|kubelet|prometheus"
    r"|every (?:\d+ ?(?:m?s|secs?|seconds?)|few seconds|second)))(?![\w/-]|\.\w)"
)
# "Use" as the verb of a third party: "is configured to use", "is checked using".
_INDIRECT_USE_PATTERN = re.compile(rf"(?i)\b(?:to use|using)(?: the)? {_QUOTES_PATTERN}\Z")
_PATH_LABEL_PATTERN = re.compile(rf"(?i)\b(?:{_PATH_NOUNS_PATTERN}|apis?|http|gitignore)\b")
_SKILL_WORD_PATTERN = re.compile(r"(?i)\b(?:skills?|commands?|invo[kc]\w+)\b")
# A command line that passes its argument to an agent.
_AGENT_COMMAND_PATTERN = re.compile(r"(?:^|[\s`])(?:claude|skillsd) [^`|;&]*\Z")
_LINE_PREFIX_PATTERN = re.compile(
    rf"(?:[\s>$❯]|(?P<marker>[-*+|] ?|\d+[.)] |#+ ))*+(?P<quotes>{_QUOTES_PATTERN})"
)
_SENTENCE_END_PATTERN = re.compile(r"[.;!?] ")
# In prose a sentence continues over a line break, unless a block ends or starts there, or the line
# starts with a capitalized word other than a name such as Nginx.
_SENTENCE_BOUNDARY_PATTERN = re.compile(
    r"(?<!e\.g)(?<!i\.e)[.;!?][*_\"')]{0,3}\s|\n#.*"
    r"|\n(?=[ \t>]*+(?:[\r\n|]|[-*+] |\d+[.)] |```|~~~|---"
    rf"|(?!{_ROUTE_WORD_PATTERN.pattern})[A-Z][a-z]))"
)
_HEADING_PATTERN = re.compile(r"(?m)^#{1,6} .*")
_SIBLING_PATTERN = re.compile(r"(?m)^[\s>|*+`-]{0,12}(?:[A-Z]{3,7}[ |`]+)?/(\w[\w:{}/-]{0,127})")
_PROSE_LANGUAGES = ("", "markdown", "md", "text", "txt")
_PATH_LANGUAGES = ("dockerignore", "gitignore", "http", "ignore", "nginx")
_DATA_FIELDS = (*TOOL_FIELDS, "paths", "hooks")
_ARGUMENT_STARTS = (" <", " [", ' "', " --")
_BLOCK_CONTEXT_LENGTH = 2000
_SENTENCE_CONTEXT_LENGTH = 400


class SlashNameClassifier:
    """Classifies each `/name` in one file. `is_skill` returns whether a name is a skill's."""

    def __init__(self, file_context: FileContext, is_skill: Callable[[str], bool]) -> None:
        self._file_context, self._is_skill = file_context, is_skill
        self._markup = file_context.document.body.markup

    def classify_span(self, span: Span, *, is_own_file: bool) -> Confidence | None:
        """Return the confidence that `span`, including its slash, names a skill; None for a path.

        Adjacent words decide first, then the sentence and the block, and last the name itself.
        Evidence of a route in the sentence outweighs a verb and the form of the name.
        """
        name = self._file_context.text[span[0] + 1 : span[1]]
        text_before, text_after = self._file_context.get_line_context(span)
        if (
            ":" in name
            or _SKILL_BEFORE_PATTERN.search(text_before)
            or _SKILL_AFTER_PATTERN.match(text_after)
        ):
            return "certain"
        if _PATH_BEFORE_PATTERN.search(text_before) or _PATH_AFTER_PATTERN.match(text_after):
            return None
        if _AGENT_COMMAND_PATTERN.search(text_before):
            return "certain"
        if self._is_in_data_value(span[0], text_before):
            return None
        verb = _INVOCATION_VERB_PATTERN.search(text_before)
        has_arguments = text_after.startswith(_ARGUMENT_STARTS)
        if verb and verb["invoke"]:
            return "certain" if has_arguments or not self._has_route_evidence(span) else "doubtful"
        is_common_path = name in _COMMON_PATHS
        prefix = _LINE_PREFIX_PATTERN.fullmatch(text_before)
        block_topic = self._classify_block(span[0])
        if self._has_path_context(
            span, block_topic, is_line_start=bool(prefix), has_verb=bool(verb)
        ):
            return None if is_common_path and not verb else "doubtful"
        is_plain_line = prefix and not (prefix["marker"] or prefix["quotes"])
        if prefix and block_topic == "skills":
            return "certain"
        if not (prefix and has_arguments) and self._has_route_evidence(span):
            return "doubtful"
        if (
            verb
            and verb["use"]
            and not (is_common_path and _INDIRECT_USE_PATTERN.search(text_before))
        ):
            return "certain"
        if is_common_path:
            is_command_line = (prefix and has_arguments) or (
                is_plain_line and not text_after.strip()
            )
            return "certain" if is_command_line else "doubtful"
        if _LOCATION_PREPOSITION_PATTERN.search(text_before):
            return "probable"
        has_evidence = verb or is_plain_line or is_own_file or block_topic or "-" in name
        return (
            "certain"
            if has_evidence or _SKILL_WORD_PATTERN.search(text_before + text_after)
            else "probable"
        )

    def _is_in_data_value(self, offset: int, text_before: str) -> bool:
        """Return whether `offset` is in a rule, glob, hook, `!` command, string or ignore file."""
        document = self._file_context.document
        if offset < document.body_start:
            return any(
                entry.value_span[0] <= offset < entry.value_span[1]
                for entry in document.entries
                if entry.field and entry.field.name in _DATA_FIELDS
            )
        if fence := self._find_fence(offset):
            return _get_language(fence) in _PATH_LANGUAGES or text_before.endswith(("'", '"'))
        return contains_offset(document.body.command_spans, offset)

    def _has_path_context(
        self, span: Span, block_topic: _BlockTopic | None, *, is_line_start: bool, has_verb: bool
    ) -> bool:
        """Return whether `span` is an operand in code, or its sentence or block is about paths."""
        text_before, text_after = self._file_context.get_line_context(span)
        fence = self._find_fence(span[0])
        # The second case is a key in an OpenAPI document.
        if block_topic == "paths" or (fence and text_after.startswith(":")):
            return True
        if fence and is_line_start and "-" in self._file_context.text[span[0] : span[1]]:
            return False
        if is_line_start and (block_topic == "skills" or text_after.startswith(_ARGUMENT_STARTS)):
            return False
        if not (is_line_start or has_verb or text_before.endswith("`")):
            if fence and _get_language(fence) not in _PROSE_LANGUAGES:
                return True
            if not fence and self._markup.is_in_code(span[0]) and "`/" not in text_before:
                return True
        sentence = (
            f"{_SENTENCE_END_PATTERN.split(text_before)[-1]} "
            f"{_SENTENCE_END_PATTERN.split(text_after)[0]}"
        )
        return bool(_PATH_WORD_PATTERN.search(sentence))

    def _has_route_evidence(self, span: Span) -> bool:
        """Return whether the sentence around `span` has a word that suggests an HTTP route."""
        text, body_start = self._file_context.text, self._file_context.document.body_start
        text_before, text_after = self._file_context.get_line_context(span)
        if span[0] >= body_start and not (self._find_fence(span[0]) or text_before.startswith("#")):
            start = max(span[0] - _SENTENCE_CONTEXT_LENGTH, body_start)
            text_before = f"\n{text[start : span[0]]}"
            text_after = text[span[1] : span[1] + _SENTENCE_CONTEXT_LENGTH]
        sentence = (
            f"{_SENTENCE_BOUNDARY_PATTERN.split(text_before)[-1]} "
            f"{_SENTENCE_BOUNDARY_PATTERN.split(text_after)[0]}"
        )
        return bool(_ROUTE_WORD_PATTERN.search(sentence))

    def _find_fence(self, offset: int) -> Fence | None:
        fences = self._markup.fences
        if not self._markup.is_in_fence(offset):
            return None
        return fences[bisect_right(fences, offset, key=lambda fence: fence.span[0]) - 1]

    @cached_property
    def _headings(self) -> list[re.Match[str]]:
        matches = _HEADING_PATTERN.finditer(
            self._file_context.text, self._file_context.document.body_start
        )
        return [match for match in matches if not self._markup.is_in_fence(match.start())]

    def _classify_block(self, offset: int) -> _BlockTopic | None:
        """Return the topic of the list, table, fence or section at `offset`, or None if unknown."""
        text, fence = self._file_context.text, self._find_fence(offset)
        window_start = max(offset - _BLOCK_CONTEXT_LENGTH, 0)
        window_end = offset + _BLOCK_CONTEXT_LENGTH
        if fence:
            start, end = max(fence.span[0], window_start), min(fence.span[1], window_end)
        else:
            start = max(text.rfind("\n\n", window_start, offset) + 1, window_start)
            blank_line = text.find("\n\n", offset, window_end)
            end = blank_line if blank_line >= 0 else window_end
        siblings = {match[1] for match in _SIBLING_PATTERN.finditer(text, start, end)}
        if any("/" in name and ":" not in name.rpartition("/")[2][1:] for name in siblings):
            return "paths"
        # The block's first line is a table's header or a list's introduction, unless that precedes.
        first_line = text[start:end].lstrip("\n").partition("\n")[0]
        previous_line = text[max(start - 200, 0) : start].rstrip().rpartition("\n")[2]
        index = bisect_right(self._headings, offset, key=re.Match.start) - 1
        labels = (
            "" if SLASH_NAME_PATTERN.search(first_line) else first_line,
            previous_line if previous_line.endswith(":") else "",
            self._headings[index][0] if index >= 0 else "",
        )
        for label in labels:
            if _PATH_LABEL_PATTERN.search(label):
                return "paths"
            if _SKILL_WORD_PATTERN.search(label):
                return "skills"
        skills = set(filter(self._is_skill, siblings))
        if (siblings - skills - NON_SKILL_SLASH_NAMES) & _COMMON_PATHS:
            return "paths"
        return "skills" if len(skills) > 1 and skills == siblings else None


def _get_language(fence: Fence) -> str:
    return fence.info.lower().partition(" ")[0]
