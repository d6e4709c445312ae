"""A network path in a skill or a command is not looked up: that would send the user's login."""

import os
import sys
from pathlib import Path

import pytest

from skillsd.system.windows_paths import join_untrusted_path

pytestmark = pytest.mark.skipif(
    sys.platform != "win32" or "WINEPREFIX" not in os.environ, reason="needs Wine"
)

SPELLINGS = (r"\\files\share", "//files/share", r"\\?\UNC\files\share", r"/\files/share")


@pytest.fixture(autouse=True)
def create_share():
    """Create the share in the local directory to which Wine maps network paths."""
    directory = Path(f"Z:{os.environ['WINEPREFIX']}/dosdevices/unc/files/share")
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "notes.txt").write_text("REMOTE")
    (directory / ".env").write_text("TOKEN=1")
    assert Path(SPELLINGS[0], "notes.txt").read_text() == "REMOTE"


def test_attachment_on_a_share_is_not_found(environment):
    environment.write_settings(permissions={"allow": ["Read"]})
    local_path = environment.write_file("notes.txt", "LOCAL")
    mentions = " ".join(rf"@{spelling}\notes.txt" for spelling in SPELLINGS)
    environment.write_skill("notes", f"{mentions} @{local_path}")
    rendered = environment.create_host().render_blocking("/notes")
    assert [attachment.text for attachment in rendered.attachments] == ["LOCAL"]


def test_command_that_names_a_share_is_decided_without_listing_it(environment):
    environment.write_settings(permissions={"deny": ["Read(//**/.env)"]})
    gate = environment.create_host().conversation().gate()
    for command in ("cat //files/share/.en*", "cd //files/share && cat .en*"):
        assert gate.command(command).verdict == "ask", command


def test_project_on_a_share_can_use_that_share(environment):
    for spelling in SPELLINGS:
        path = rf"{spelling}\notes.txt"
        assert os.path.exists(join_untrusted_path(r"\\FILES\share\project", path)), spelling
        assert not os.path.exists(join_untrusted_path(str(environment.repo), path)), spelling
