"""The entry point of the `skillsd` command."""

import os
import sys

lazy from skillsd.cli.hook import handle_generated_command
lazy from skillsd.cli.main import run_cli
lazy from skillsd.daemon.client import build_request, run_request
lazy from skillsd.daemon.lifecycle import start_daemon
lazy from skillsd.lsp.server import run_language_server
lazy from skillsd.system.gc_tuning import tune_gc_for_command
lazy from skillsd.system.lazy_libraries import enable_lazy_library_imports


def main() -> None:
    """Run the command in `sys.argv`, in the resident process if that can answer it."""
    arguments = sys.argv[1:]
    request = None if sys.platform == "win32" else build_request(arguments)
    should_start = False
    if request:
        try:
            if (exit_code := run_request(request)) is not None:
                sys.exit(exit_code)
        except OSError:
            should_start = arguments[0] == "hook"
        except KeyboardInterrupt:
            sys.exit(130)
    with tune_gc_for_command():
        try:
            _run_in_process(arguments)
        finally:
            if request and should_start:
                start_daemon(request)


def _run_in_process(arguments: list[str]) -> None:
    enable_lazy_library_imports()
    # These run for every prompt and editor start, so their usual forms skip click.
    # Logging needs `run_cli`, which records the exit code and the duration.
    if os.environ.get("SKILLSD_LOG"):
        run_cli()
    elif arguments in (["lsp"], ["lsp", "--stdio"]):
        run_language_server((), ())
    elif arguments[:1] != ["hook"] or not handle_generated_command(arguments[1:]):
        run_cli()


if __name__ == "__main__":
    main()
