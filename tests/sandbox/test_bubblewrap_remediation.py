"""The remedy that an error names when bubblewrap cannot start."""

import pytest

from skillsd.errors import SkillsdError
from skillsd.sandbox import bubblewrap
from skillsd.sandbox.confinement import require_sandbox


@pytest.mark.parametrize("sysctl_value", ["0", "1"])
def test_error_names_the_apparmor_profile_if_namespaces_are_restricted(
    environment, monkeypatch, sysctl_value
):
    program = environment.write_file("~/bin/bwrap", "#!/bin/sh\nexit 1\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent))
    sysctl_path = environment.write_file("~/sysctl", f"{sysctl_value}\n")
    monkeypatch.setattr(bubblewrap, "_APPARMOR_SYSCTL_PATH", sysctl_path)
    with pytest.raises(SkillsdError, match="user namespaces") as error:
        require_sandbox()
    assert ("bwrap-userns-restrict" in error.value.message) == (sysctl_value == "1")
