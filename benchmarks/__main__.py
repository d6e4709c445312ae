"""python -m benchmarks [NAME ...] [--sizes 100,1000] [--runs 5] [--against GIT_REF]"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks import BENCHMARK_NAMES
from benchmarks.comparison import compare_with_commit
from benchmarks.harness import BenchmarkContext


def parse_positive_integer(text):
    if not text.strip().isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a positive integer; got {text!r}")
    return int(text)


def parse_arguments():
    parser = argparse.ArgumentParser(description="Time skillsd against its peers or a commit.")
    parser.add_argument(
        "names", nargs="*", choices=BENCHMARK_NAMES, metavar="NAME", help="any of: %(choices)s"
    )
    parser.add_argument(
        "--sizes",
        type=lambda text: [parse_positive_integer(size) for size in text.split(",")],
        default="100,1000,10000",
        help="skill counts (default: %(default)s)",
    )
    parser.add_argument(
        "--runs",
        type=parse_positive_integer,
        help="samples for each median (default: 5, or 3 with --against)",
    )
    parser.add_argument(
        "--against", metavar="GIT_REF", help="compare with this commit instead of the peers"
    )
    return parser.parse_args()


def main():
    options = parse_arguments()
    names = options.names or BENCHMARK_NAMES
    with tempfile.TemporaryDirectory(prefix="skillsd-bench-") as temporary_directory:
        directory = Path(temporary_directory).resolve()
        if options.against:
            run_count = options.runs or 3
            return compare_with_commit(options.against, names, options.sizes, run_count, directory)
        context = BenchmarkContext(directory, directory, options.sizes, options.runs or 5)
        for name in names:
            print(f"\n### {name}\n\n| Work | Size | skillsd | Peer | Ratio | Goal |")
            print("|---|--:|--:|--:|--:|--:|", flush=True)
            context.run_module(name)
    return 0


if __name__ == "__main__":
    sys.exit(main())
