"""Tests of embeddings in the resident process."""

import json

import pytest

from skillsd.trigger.semantic.skill_vectors import BATCH_SIZE
from tests.support.environment import wait_until
from tests.trigger.static_model import write_model


@pytest.mark.slow
def test_hook_is_lexical_until_daemon_has_embedded_skills(environment, daemon, tmp_path):
    for number in range(3 * BATCH_SIZE):
        environment.write_skill(f"a{number}", frontmatter="description: Brew tea")
    environment.write_config(f"[embeddings]\nmodel = {json.dumps(str(write_model(tmp_path)))}")
    assert daemon.send_prompt("ship app") == ""
    daemon.start_process()
    assert "deploy" in wait_until(
        lambda: daemon.call_until_counted(lambda: daemon.send_prompt("ship app"))
    )
    assert environment.create_host().doctor().embeddings.ready
