"""The names of the files and directories that define a plugin or a marketplace."""

import os

MANIFEST_PATH = os.path.join(".claude-plugin", "plugin.json")
PORTABLE_MANIFEST_PATH = "plugin.json"
MARKETPLACE_PATH = os.path.join(".claude-plugin", "marketplace.json")
#: Where skillsd installs plugins, relative to a `.claude` directory. No client loads it by itself,
#: so each client gets a plugin once, and only as skillsd presents it.
INSTALL_DIRECTORY = os.path.join("skillsd", "plugins")
#: The file that skillsd adds to an installed plugin, with its marketplace entry and source.
RECORD_PATH = ".skillsd-plugin.json"
RECORD_FORMAT_VERSION = 1
#: The directory that skillsd adds to an installed plugin for its unpacked MCP bundles.
MCP_BUNDLES_PATH = ".skillsd-mcpb"
MCP_BUNDLE_SUFFIXES = (".mcpb", ".dxt")
