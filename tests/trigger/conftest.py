"""The sample project fixture shared by the trigger tests."""

import pytest

DESCRIPTIONS = {
    "pdf-forms": "Fill in and merge PDF forms. Use when a PDF has fields to complete.",
    "slow-queries": "Find why a PostgreSQL query is slow, and add the missing index.",
    "deploy": "Deploy the service to Kubernetes staging or production with Helm.",
}


@pytest.fixture
def sample_project(environment):
    """The test environment, with three skills on different topics."""
    for name, description in DESCRIPTIONS.items():
        environment.write_skill(name, frontmatter=f"description: {description}")
    return environment


def list_fired_skills(host, task, **options):
    return [match.name for match in host.match(task, **options) if match.fires]
