"""Tests that `build_listing` lists only the requested subset of a catalog, within its budget."""

import pytest

from skillsd.trigger.listing import build_listing


@pytest.fixture
def snapshot(environment):
    for index in range(30):
        description = "Brew green tea" if index == 29 else f"Handle the routine chore {index}"
        environment.write_skill(f"skill-{index:02}", "Body", f"description: {description}")
    return environment.create_host().get_snapshot()


def test_build_listing_skills_within_budget_lists_exactly_those(snapshot):
    listing = build_listing(snapshot, skills=snapshot.list_invocable_skills("model")[:2])
    assert (listing.described, listing.omitted) == (["skill-00", "skill-01"], 0)


def test_build_listing_skills_over_budget_excludes_better_match_outside_them(snapshot):
    task, skills = "brew green tea", snapshot.list_invocable_skills("model")[:20]
    assert build_listing(snapshot, task, budget=700).described[0] == "skill-29"
    listing = build_listing(snapshot, task, budget=700, skills=skills)
    assert listing.described[0] == "skill-00"
    assert listing.omitted == 20 - len(listing.described) > 0
