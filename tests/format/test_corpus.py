"""Tests that every skill file in the public corpus loads and previews."""

import shutil


def test_corpus_every_file_loads_and_previews(environment, corpus):
    files = [path for path in sorted(corpus.rglob("*.md")) if "licen" not in path.name.lower()[:5]]
    for index, path in enumerate(files):
        shutil.copy(path, environment.write_file(f".claude/skills/s{index}/SKILL.md"))
    host = environment.create_host()
    skills = host.skills()
    assert len(skills) == len(files) > 3000
    assert [skill for skill in skills if skill.state == "broken" or not skill.description] == []
    for skill in skills:
        if skill.user_invocable:
            assert "two" in host.preview(f"/{skill.name} one two").text, skill.path
