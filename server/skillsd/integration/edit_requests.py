"""Finds the skills whose files the user's prompt asks to read or edit, as opposed to use."""

import os
import re

from skillsd.catalog.skill import Skill
from skillsd.integration.session import ClientSession

_EDITING_VERBS = (
    "edit|fix|updat|chang|modif|improv|rewrit|reword|renam|correct|shorten|translat|add|remov|delet"
)
_EDITING_PATTERN = rf"(?i)\b(?:{_EDITING_VERBS})"
_REQUEST_PATTERN = rf"(?i)\b(?:{_EDITING_VERBS}|review|open|show|read|explain)"
_PATH_PATTERN = (
    r"(?i)(?<![^\s/\\'\"`@])([^\s/\\'\"`@]++)[/\\]SKILL\.md|(?:skills|commands)[/\\]([\w./\\-]+)"
)
_NAME_PATTERN = r"\w(?:[\w:.-]*\w)?"
# "use the deploy skill" and "follow deploy/SKILL.md", but not "help with the deploy skill".
_USAGE_PATTERN = (
    r"(?i)\b(?:use|using|via|follow|following|run|apply|invoke|load|per|according to"
    r"|(?<!help )(?<!me )(?<!wrong )(?<!problem )(?<!issue )with)\s++"
    r"(?:(?:\S++\s++){0,2}?(?:skills?|commands?)\b(?![/\\])|\S{0,300}?SKILL\.md)"
)
# "update all skills" or "review each SKILL.md", within one sentence.
_ALL_SKILLS_PATTERN = (
    rf"(?i)\b(?:{_EDITING_VERBS}|review|audit|lint)(?:[^.!?\n]|\.\S){{0,100}}?"
    r"(?:\b(?:all|the|these|my|our)(?: \w+){0,2} skills\b(?![/\\])|\b(?:every|each) skill"
    r"|SKILL\.md files|\*[/\\]SKILL\.md)"
)
_MAX_SCANNED_LENGTH = 20_000


def record_edit_request(session: ClientSession) -> None:
    """Record the skills that the prompt lets the model read, and those that it asks to change."""
    prompt, state = session.event.prompt[:_MAX_SCANNED_LENGTH], session.state
    if not re.search(r"(?i)skill|command", prompt):
        return
    request = re.sub(_USAGE_PATTERN, " ", prompt)
    names, edited_names = _list_path_names(prompt), _list_path_names(request)
    if re.search(r"(?i)skill|command", request) and re.search(_REQUEST_PATTERN, request):
        for match in re.finditer(_NAME_PATTERN, request):
            if skill := session.native.find_skill(match[0]):
                names.append(name := _get_file_name(skill))
                if _is_called_a_skill(request, match):
                    edited_names.append(name)
    state.editable_names = sorted({*state.editable_names, *names})
    state.edited_names = edited_names if re.search(_EDITING_PATTERN, request) else []
    state.is_editing_all = re.search(_ALL_SKILLS_PATTERN, request) is not None


def _list_path_names(prompt: str) -> list[str]:
    """Return the directory and file names in the skill paths that `prompt` contains."""
    paths = ("".join(groups).rstrip(".") for groups in re.findall(_PATH_PATTERN, prompt))
    return [
        name.removesuffix(".md")
        for path in paths
        for name in re.split(r"[/\\]", path)
        if name.lower() not in ("", "skill.md")
    ]


def _get_file_name(skill: Skill) -> str:
    path = skill.real_path if skill.is_command else os.path.dirname(skill.real_path)
    return os.path.basename(path).removesuffix(".md")


def _is_called_a_skill(prompt: str, name: re.Match[str]) -> bool:
    """Return whether `name` is next to the word "skill" or "command", or has a command prefix."""
    before = prompt[max(0, name.start() - 20) : name.start()]
    after = prompt[name.end() : name.end() + 40]
    return bool(
        re.search(r"(?i)(?:(?:skill|command)s?(?: named| called| for)?\W{1,2}|\s[/$])$", before)
        or re.match(r"(?i)\W{1,2}(?:(?:and|or) \S+ )?(?:skill|command)", after)
    )
