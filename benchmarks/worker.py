"""The worker process of `--against`, which runs one benchmark on the skillsd in PYTHONPATH.

It sends JSON lines to `comparison.py` over a socket, and pauses after each until it is resumed.
"""

import json
import socket
import sys
from pathlib import Path

import skillsd
from benchmarks.harness import BenchmarkContext, format_size


class ComparisonContext(BenchmarkContext):
    """A `BenchmarkContext` that sends its results to the parent process over `channel`.

    It skips peer tools, and measurements that import undocumented skillsd modules.
    """

    includes_peers = False
    # The console script names the entry point of the working tree, which another commit may lack.
    skillsd_argv = (sys.executable, "-P", "-m", "skillsd")

    def __init__(self, channel, *arguments):
        super().__init__(*arguments)
        self._channel = channel

    def _send_message(self, **message):
        self._channel.write(json.dumps(message) + "\n")
        self._channel.flush()
        if not self._channel.readline():
            sys.exit("The comparison process closed its socket before the benchmark finished.")

    def synchronize(self):
        self._send_message(kind="pause")

    def can_measure_internal(self, description):
        self.report_skip(f"{description} (needs internal modules)")
        return False

    def report_row(self, label, size, value, *, unit="ms", **peer_fields):
        self._send_message(kind="row", label=label, size=format_size(size), value=value, unit=unit)

    def report_skip(self, reason):
        self._send_message(kind="skip", reason=reason)


def main():
    options = json.loads(sys.argv[1])
    if not Path(skillsd.__file__).is_relative_to(options["source_directory"]):
        sys.exit(f"Expected skillsd in {options['source_directory']}; got {skillsd.__file__}.")
    with socket.socket(fileno=options["descriptor"]) as connection:
        directories = Path(options["scratch_directory"]), Path(options["input_directory"])
        channel = connection.makefile("rw")
        context = ComparisonContext(channel, *directories, options["sizes"], options["run_count"])
        context.synchronize()
        context.run_module(options["name"])


if __name__ == "__main__":
    main()
