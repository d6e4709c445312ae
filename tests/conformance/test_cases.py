"""Tests that the Python API passes the conformance cases for docs/concepts/skills.md.

Each case is one file, `cases/AREA/NAME.yaml`. Paths are relative to a scratch directory that
contains `home` and `repo`, and `<ROOT>` in a text stands for that directory. The keys are:

- `files`: the content of each file. `links`: the target of each symlink.
- `cwd` (default `repo`), `trusted` (default true), `touched`: the state of the host.
- `invoke`: the invocation to render. `by`: its actor, `user` (default) or `model`.
- `expect`: any of `text`, `context`, `error` (the code), `menu` (user-invocable names), `listed`
  (the description of each model-invocable name; null matches any), `present` and `absent` (paths).
- `rule`, `differs`: notes, not asserted, that state the skillsd rule behind the expected result.
"""

from pathlib import Path

import pytest
import yaml

from skillsd import SkillsdError

pytestmark = pytest.mark.slow  # Each case creates a git repository.

CASES_DIRECTORY = Path(__file__).with_name("cases")
CASE_IDS = sorted(f"{path.parent.name}/{path.stem}" for path in CASES_DIRECTORY.glob("*/*.yaml"))
assert CASE_IDS, f"{CASES_DIRECTORY} contains no case files"


def load_case(case_id):
    return yaml.load((CASES_DIRECTORY / f"{case_id}.yaml").read_bytes(), yaml.CSafeLoader)


@pytest.mark.parametrize("case_id", CASE_IDS)
def test_conformance_case_gives_expected_result(environment, case_id):
    case = load_case(case_id)
    root, expected = environment.root, case["expect"]
    for name, text in case["files"].items():
        environment.write_file(root / name, text.replace("<ROOT>", str(root)))
    for name, target in case.get("links", {}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).symlink_to(root / target)
    host = environment.create_host(
        root / case.get("cwd", "repo"), trusted=case.get("trusted", True)
    )
    files = [root / name for name in case.get("touched", [])]

    def list_invocable_skills(actor):
        return [skill for skill in host.skills(actor, files) if skill.scope != "bundled"]

    unchecked_names = {name for name, text in expected.get("listed", {}).items() if text is None}
    actual = {
        "menu": [skill.name for skill in list_invocable_skills("user")],
        "listed": {
            skill.name: None if skill.name in unchecked_names else skill.description
            for skill in list_invocable_skills("model")
        },
    }
    if "invoke" in case:
        actor = case.get("by", "user")
        try:
            rendered = host.render_blocking(case["invoke"], actor=actor, files=files)
        except SkillsdError as error:
            actual["error"] = error.code
        else:
            actual["text"] = rendered.text.strip().replace(str(root), "<ROOT>")
            actual["context"] = rendered.context
    actual["present"] = [name for name in expected.get("present", []) if (root / name).exists()]
    actual["absent"] = [name for name in expected.get("absent", []) if not (root / name).exists()]
    assert actual.get("error") == expected.get("error")
    assert {key: actual.get(key) for key in expected} == expected
