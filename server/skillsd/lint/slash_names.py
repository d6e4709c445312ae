"""Tells a `/name` that invokes a skill from a route, a path or another program's command."""

import re

from skillsd.lint.known_names import NON_SKILL_SLASH_NAMES
from skillsd.lint.prefilters import ReferenceKind

_INVOCATION_VERB_PATTERN = (
    r"(?i)\b(?:(?P<certain>run|runs|running|invoke|invoking|skill|slash command)"
    r"|(?P<likely>use|using|try|see|then|type|command)|call|via|with|by)(?: the)?:? [`*\"']*\Z"
)
#: A label, a closing tag or a preposition of location, which precede paths more than commands.
_LOCATION_PREFIX_PATTERN = r"(?i)(?::|#|<!--|\b(?:to|at|on|in|into|from|under))[* ]+\Z"
_OPEN_CODE_SPAN_PATTERN = r"(?<![^\s(])`\w[^`]*+\Z"
# Both start at a literal, which lets the search skip through prose at the speed of a byte scan.
_URL_PATTERN = r"/(?:(?<=://)([\w./{}:-]{1,300}+)|([\w-]{1,128}+)\?\w)"
_REQUEST_PATTERN = r"(?:GET|POST|PUT|PATCH|DELETE) +`?/([\w./{}:-]{1,300}+)"
_PATH_CONTEXT_WORDS = frozenset(
    b"""get post put patch delete route routes endpoint endpoints url urls path paths page pages
    folder folders directory mount mounted http api redirect redirects navigate flag flags option
    options switch regex volume request requests cd""".split()
)
_LETTERS_ONLY_TABLE = bytes(byte if chr(byte).isalpha() else 32 for byte in range(256))


def collect_route_segments(text: str) -> set[str]:
    """Return the last path segment of each URL and HTTP request in `text`."""
    paths = [url or segment for url, segment in re.findall(_URL_PATTERN, text)]
    paths += re.findall(_REQUEST_PATTERN, text)
    return {path.rstrip("./").rpartition("/")[2] for path in paths}


def classify_slash_name(name: str, before: str, after: str) -> ReferenceKind:
    """Classify `/name` by whether the text `before` and `after` treats it as a skill."""
    if name in NON_SKILL_SLASH_NAMES or name.endswith((":name", "-name")):
        return ReferenceKind.MAYBE_SKILL
    if len(name) < 3 or "." in name or not name.islower() or not name[0].isalpha():
        return ReferenceKind.MAYBE_SKILL
    # A single word is more often a route, a directory or another program's command.
    is_compound = "-" in name or ":" in name
    if re.search(r"(?i)(?:\bnot|\bnever|n't) (?:use|run|invoke) \W*\Z", before[-24:]):
        return ReferenceKind.PROBABLE_SKILL  # A prohibited skill need not be installed.
    noun = after.lstrip("`*")
    if noun.startswith(" skill"):
        return ReferenceKind.SKILL
    if noun.startswith(" command"):
        return ReferenceKind.SKILL if is_compound else ReferenceKind.PROBABLE_SKILL
    verb = re.search(_INVOCATION_VERB_PATTERN, before[-24:])
    # Inside a code span, it is another program's option, as in `dotnet build /warn:all`.
    is_quoted = before.endswith(("`", '"', "'")) or re.search(_OPEN_CODE_SPAN_PATTERN, before)
    if not (verb or (is_compound and not is_quoted)):
        return ReferenceKind.MAYBE_SKILL
    nearby_text = f"{before[-60:]} {after[:40]}".encode(errors="replace").lower()
    if not _PATH_CONTEXT_WORDS.isdisjoint(nearby_text.translate(_LETTERS_ONLY_TABLE).split()):
        return ReferenceKind.MAYBE_SKILL
    if verb:
        is_likely = verb["likely"] and (is_compound or before.endswith(" "))
        is_certain = bool(verb["certain"] or ":" in name or is_likely)
    else:
        is_certain = not re.search(_LOCATION_PREFIX_PATTERN, before[-12:])
    return ReferenceKind.SKILL if is_certain else ReferenceKind.PROBABLE_SKILL
