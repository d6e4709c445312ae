"""The directory that encloses a local skill, from which its shared files may be taken."""

import os

from skillsd.bundle.files import PLUGIN_MANIFEST_PATH
from skillsd.system import directories
from skillsd.system.paths import is_inside


def find_source_root(directory: str, named_root: str | None) -> str:
    """Return the root of the source that contains the real path `directory`.

    It is the git repository, or else the outermost of `named_root`, which the user gave, a plugin,
    and a parent named `skills`. The home directory and its ancestors are never a root, so that a
    downloaded skill cannot have personal files copied into a project.
    """
    home_directory = os.path.realpath(os.path.expanduser("~"))
    named_root = named_root and os.path.realpath(named_root)
    root = directory
    for ancestor in directories.iter_ancestors(directory):
        if is_inside(home_directory, ancestor):
            break
        if os.path.exists(os.path.join(ancestor, ".git")):
            return ancestor
        is_collection = (
            ancestor == os.path.dirname(directory) and os.path.basename(ancestor) == "skills"
        )
        if (
            ancestor == named_root
            or is_collection
            or os.path.isfile(os.path.join(ancestor, PLUGIN_MANIFEST_PATH))
        ):
            root = ancestor
    return root
