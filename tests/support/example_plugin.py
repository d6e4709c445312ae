"""Writes the plugin `kit`, which has a skill, an agent, a program, options and MCP servers."""

import sys

# A minimal stdio server, which starts much faster than one built on the SDK.
SERVER_SOURCE = """
import json, os, sys, time
with open(os.environ["START_LOG"], "a") as log:
    print(os.getpid(), file=log)
if sys.argv[1] == "crash":
    sys.exit("missing configuration")
tools = [{"name": name, "inputSchema": {"type": "object"}} for name in ("echo", "exit", "hang")]
for line in sys.stdin:
    request = json.loads(line)
    method, parameters = request["method"], request.get("params") or {}
    if "id" not in request or sys.argv[1] == "hang" or parameters.get("name") == "hang":
        continue
    if parameters.get("name") == "exit":
        os._exit(1)
    text = " ".join([*sys.argv[1:], os.environ.get("OPENAI_API_KEY", "no-key")])
    result = {
        "initialize": {
            "protocolVersion": parameters.get("protocolVersion"),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "example", "version": "1"},
        },
        "tools/list": {"tools": tools},
        "tools/call": {"content": [{"type": "text", "text": text}]},
    }.get(method)
    body = {"result": result} if result else {"error": {"code": -32601, "message": "Unknown"}}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **body}), flush=True)
"""


def build_server_entry(environment, *arguments):
    """Return an `.mcp.json` entry whose `echo` tool returns `arguments`."""
    script = environment.write_file(environment.root / "server.py", SERVER_SOURCE)
    return {
        "command": sys.executable,
        "args": ["-IS", str(script), *arguments],
        "env": {"START_LOG": str(environment.root / "server-starts")},
    }


def list_server_pids(environment):
    """Return the process id of each server that has started."""
    path = environment.root / "server-starts"
    return path.read_text().split() if path.exists() else []


def build_hook_groups(command, matcher="", **fields):
    return [{"matcher": matcher, "hooks": [{"type": "command", "command": command, **fields}]}]


def write_plugin(environment, root=None, *, name="kit", hooks=None, servers=None):
    """Write the plugin to `root`, by default outside the project, and return its directory."""
    root = root or environment.root / name
    options = {
        "region": {"type": "string", "title": "Region", "description": "R", "default": "north"},
        "token": {"type": "string", "title": "Token", "description": "T", "sensitive": True},
    }
    files = {
        ".claude-plugin/plugin.json": {"name": name, "userConfig": options},
        "hooks/hooks.json": {"hooks": hooks or {}},
        ".mcp.json": {"mcpServers": servers or {}},
        "skills/report/SKILL.md": "---\ndescription: Writes a report\n"
        "allowed-tools: Bash(kit-tool)\n---\nRegion ${user_config.region}, "
        "token ${user_config.token}, effort ${CLAUDE_EFFORT}, $ARGUMENTS: !`kit-tool`\n",
        "agents/auditor.md": "---\ndescription: Audits figures\ntools: Read\n---\n"
        "Audit ${user_config.region} with ${CLAUDE_PLUGIN_ROOT}/rules.md.\n",
        "bin/kit-tool": '#!/bin/sh\necho "tool in $STAGE"\n',
    }
    for path, content in files.items():
        environment.write_file(root / path, content)
    (root / "bin/kit-tool").chmod(0o755)
    return root
