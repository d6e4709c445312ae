"""Shared benchmark utilities: temporary homes, timers, peer tool installation and reporting."""

import compileall
import importlib
import math
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import platformdirs

import skillsd
from benchmarks.inputs import BenchmarkUnavailableError, InputTrees
from tests.support.environment import REPOSITORY_ROOT

PEERS_DIRECTORY = Path(os.environ.get("SKILLSD_PEERS") or REPOSITORY_ROOT / ".tools" / "peers")
OPENSKILLS_REQUIREMENT = "openskills@1.5"


def compute_p95(samples):
    return sorted(samples)[math.ceil(len(samples) * 0.95) - 1]


def get_elapsed_ms(start_time):
    """Return the milliseconds since `start_time`, a value of `time.perf_counter`."""
    return (time.perf_counter() - start_time) * 1000


def time_call(function, /, *arguments, **keywords):
    """Return the duration of one call of `function`, in milliseconds."""
    start_time = time.perf_counter()
    function(*arguments, **keywords)
    return get_elapsed_ms(start_time)


def make_process_runner(*argv, cwd, stdin=b"", exit_codes=(0,)):
    """Return a function that runs `argv`, checks its exit code and returns the finished process."""

    def run_process():
        result = subprocess.run(argv, cwd=cwd, input=stdin, capture_output=True)
        assert result.returncode in exit_codes, (argv, result.stdout[-500:], result.stderr[-500:])
        return result

    return run_process


def format_value(value, unit):
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def format_size(size):
    return f"{size:,}" if isinstance(size, int) else size


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


class BenchmarkContext:
    """The options and services of a run that measures skillsd against its peers."""

    #: False in a comparison with another commit.
    includes_peers = True
    skillsd_argv = (str(Path(sys.executable).with_name("skillsd")),)

    def __init__(self, scratch_directory, input_directory, sizes, run_count):
        self.scratch_directory, self.sizes, self.run_count = scratch_directory, sizes, run_count
        self.inputs = InputTrees(input_directory)
        # An installer byte-compiles the package, so users do not pay for that at start-up.
        compileall.compile_dir(Path(skillsd.__file__).parent, quiet=1)
        self._original_variables = dict(os.environ)
        for name in [name for name in os.environ if name.startswith(("XDG_", "CLAUDE_"))]:
            del os.environ[name]
        os.environ["SKILLSD_DAEMON"] = "off"  # only the `hook` benchmark starts one
        for role in ("AUTHOR", "COMMITTER"):
            os.environ[f"GIT_{role}_NAME"] = "benchmark"
            os.environ[f"GIT_{role}_EMAIL"] = "benchmark@example.test"

    def run_module(self, name):
        """Run the benchmark `name` in a new home directory, then restore the environment."""
        variables = dict(os.environ)
        self.create_home()
        try:
            importlib.import_module(f"benchmarks.{name}").run_benchmark(self)
        except BenchmarkUnavailableError as error:
            self.report_skip(str(error))
        finally:
            os.environ.clear()
            os.environ.update(variables)

    def create_home(self):
        """Point this process and its children at an empty home directory, and return it."""
        self.home = Path(tempfile.mkdtemp(dir=self.scratch_directory, prefix="home"))
        os.environ.update(HOME=str(self.home), SKILLSD_MANAGED_DIR=str(self.home / "managed"))
        return self.home

    def clear_cache(self):
        shutil.rmtree(platformdirs.user_cache_dir("skillsd", appauthor=False), ignore_errors=True)

    def make_cli_runner(self, *arguments, **options):
        """Return a function that runs `skillsd ARGUMENTS`, as `make_process_runner` does."""
        return make_process_runner(*self.skillsd_argv, *arguments, **options)

    def install_peer(self, requirement, *pip_arguments):
        """Install `name==version` (PyPI) or `name@version` (npm), and return its bin directory."""
        directory, is_npm_package = PEERS_DIRECTORY / requirement, "@" in requirement
        if not (directory / "installed").exists():
            commands = [["npm", "install", "--silent", "--prefix", directory, requirement]]
            if not is_npm_package:
                pip_command = [directory / "bin/pip", "install", "-q", *pip_arguments, requirement]
                commands = [[sys.executable, "-m", "venv", directory], pip_command]
            try:
                for command in commands:
                    subprocess.run(command, check=True, env=self._original_variables)
            except (OSError, subprocess.CalledProcessError) as error:
                message = f"cannot install {requirement} into {directory}: {error}"
                raise BenchmarkUnavailableError(message) from None
            (directory / "installed").touch()
        return directory / ("node_modules/.bin" if is_npm_package else "bin")

    def make_peer_runner(self, requirement, program, *arguments, **options):
        """Return a function that runs the peer tool `program`, or None if peers are disabled."""
        if not self.includes_peers:
            return None
        return make_process_runner(self.install_peer(requirement) / program, *arguments, **options)

    def can_measure_internal(self, description):
        """Return whether to run the measurement `description`, which uses undocumented modules."""
        return True

    def synchronize(self):
        """Mark a point between samples at which `--against` switches worker processes."""

    def iter_runs(self):
        """Yield the index of each run, synchronizing before it."""
        for index in range(self.run_count):
            self.synchronize()
            yield index

    def measure_medians(self, *functions, setup=None):
        """Return the median milliseconds of each function, or None for one that is None.

        The functions alternate. `setup` runs untimed before each call. Without `setup`, an untimed
        warm-up call comes first, so the results are those of repeated runs.
        """
        samples = {function: [] for function in functions if function}
        for function in () if setup else samples:
            function()
        for _ in self.iter_runs():
            for function, durations in samples.items():
                if setup:
                    setup()
                durations.append(time_call(function))
        return [
            statistics.median(samples[function]) if function else None for function in functions
        ]

    def report_row(self, label, size, value, *, peer="", peer_value=None, goal=None, unit="ms"):
        """Print a result. `goal` is the maximum of `value / peer_value`: 0.5 is twice as fast."""
        peer_cells = ["", "", ""]
        if peer_value is not None:
            ratio = value / peer_value
            verdict = "" if goal is None else f"{goal:.3g}{'' if ratio <= goal else ' **missed**'}"
            peer_cells = [f"{peer} {format_value(peer_value, unit)}", f"{ratio:.2g}", verdict]
        print_row(label, format_size(size), format_value(value, unit), *peer_cells)

    def report_median(self, label, size, function, *, setup=None):
        """Measure `function` as `measure_medians` does, and report it with no peer value."""
        self.report_row(label, size, *self.measure_medians(function, setup=setup))

    def report_skip(self, reason):
        print(f"\nSkipped: {reason}")
