"""Benchmarks of skillsd. docs/development/performance.md has the commands and the method.

Each module in `BENCHMARK_NAMES` has a function `run_benchmark(context)`. `--against` runs it on
other commits too, so it must use only the CLI, the servers and the documented Python API. A
measurement that needs an undocumented module imports it with `lazy` and checks
`context.can_measure_internal`.
"""

BENCHMARK_NAMES = (
    "acp_server",
    "agent",
    "client_tokens",
    "commands",
    "diagnostics",
    "evaluation",
    "first_request",
    "guarded_render",
    "hook",
    "install",
    "language_server",
    "lessons",
    "mcp_server",
    "plugin_install",
    "plugin_turn",
    "registry",
    "routing",
    "scaling",
    "trigger",
    "updates",
    "watching",
)
