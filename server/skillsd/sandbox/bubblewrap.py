"""Builds the bubblewrap command line that confines a program on Linux."""

import os
from collections.abc import Sequence
from contextlib import suppress

from skillsd.sandbox.mounts import SandboxMounts
from skillsd.system.paths import is_inside, make_relative_posix_path

# Not all of /usr: containers keep projects in /usr/src.
_PROGRAM_DIRECTORY_NAMES = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "share")
_LINUX_SYSTEM_PATHS = (
    *(
        f"{prefix}/{name}"
        for prefix in ("/usr", "/usr/local", "")
        for name in _PROGRAM_DIRECTORY_NAMES
    ),
    *(f"/etc/{name}" for name in ("alternatives", "fonts", "ld.so.cache", "localtime")),
    "/nix/store",
)
_APPARMOR_SYSCTL_PATH = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"


def build_remediation() -> str:
    """Return how to let bubblewrap create the user namespace that it requires."""
    with suppress(OSError), open(_APPARMOR_SYSCTL_PATH, "rb") as file:
        if file.read(1) == b"1":
            return (
                "AppArmor restricts user namespaces, as it does from Ubuntu 24.04. Enable its "
                "`bwrap-userns-restrict` profile: `sudo apt install apparmor-profiles && sudo cp "
                "/usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && "
                "sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict`."
            )
    return (
        "bubblewrap requires unprivileged user namespaces: enable them in the kernel, in "
        "AppArmor, or in the container's seccomp profile."
    )


def build_command(
    executable: str, mounts: SandboxMounts, argv: Sequence[str], report_path: str
) -> list[str]:
    """Return the command that confines `argv` and writes its first process id to `report_path`."""
    launcher = ["/bin/sh", "-c", 'exec "$@" 9>"$0"', report_path]
    return [*launcher, executable, "--info-fd", "9", *_build_options(mounts), "--", *argv]


def _build_options(mounts: SandboxMounts) -> list[str]:
    options = ["--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--new-session"]
    # PID 1 exits only with all its descendants, so no process remains to replace an output file.
    options += ["--as-pid-1", "--hostname", "sandbox", "--proc", "/proc", "--dev", "/dev"]
    mounted_paths = [path for path in _LINUX_SYSTEM_PATHS if os.path.exists(path)]
    for path in mounted_paths:
        is_merged = os.path.islink(path) and os.path.dirname(path) == "/"
        options += (
            ["--symlink", os.readlink(path), path]
            if is_merged
            else _build_read_only_mount(path, path)
        )
    # On disk, because a tmpfs would be memory that no limit counts.
    options += [
        "--bind",
        mounts.temporary_directory,
        "/tmp",
        "--bind",
        mounts.temporary_directory,
        "/dev/shm",
    ]
    for path, copy_path in sorted(mounts.filtered_copies.items()):
        options += ["--bind", copy_path, path]
    for path, source in sorted(mounts.read_only_paths.items()):
        if not any(is_inside(path, mounted_path) for mounted_path in mounted_paths):
            options += _build_read_only_mount(source, path)
            mounted_paths.append(path)
    for path, real_path in _map_masked_paths(mounts).items():
        empty_directory_options = ["--tmpfs", path, "--remount-ro", path]
        options += (
            empty_directory_options
            if os.path.isdir(real_path)
            else _build_read_only_mount(os.devnull, path)
        )
    for path, target in mounts.symlinks.items():
        if not any(is_inside(path, mounted_path) for mounted_path in mounted_paths):
            options += ["--symlink", target, path]
    options += [
        "--bind",
        mounts.working_directory,
        mounts.working_directory,
        "--chdir",
        mounts.working_directory,
    ]
    # Root may write to /proc/sys without any capability.
    for path in (*mounts.filtered_copies, "/proc", "/dev", "/"):
        options += ["--remount-ro", path]
    return options


def _map_masked_paths(mounts: SandboxMounts) -> dict[str, str]:
    """Map each sandbox path that would expose one of `mounts.masked_paths` to that masked path."""
    sources = {path: os.path.realpath(source) for path, source in mounts.read_only_paths.items()}
    return {
        os.path.join(path, make_relative_posix_path(mask, source)): mask
        for path, source in sources.items()
        for mask in mounts.masked_paths
        if mask != source and is_inside(mask, source)
    }


def _build_read_only_mount(source: str, path: str) -> list[str]:
    return ["--ro-bind", source, path]
