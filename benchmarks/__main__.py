"""Times eqtlnet and its peers as whole processes, on the same data and threads."""

import argparse
from pathlib import Path

from benchmarks.cases import CASES
from benchmarks.runner import Comparison, Runner
from benchmarks.timing import format_seconds
from eqtlnet.execute.limits import available_cores


def _make_parser() -> argparse.ArgumentParser:
    """Return the parser. All flags are fields of `Runner`."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    cases_help = f"of {', '.join(CASES)}; default: all that can run"
    parser.add_argument("cases", nargs="*", help=cases_help)
    parser.add_argument("--work", type=Path, default=Path("build/benchmarks"), help="takes 20 GB")
    parser.add_argument("--threads", type=int, default=available_cores())
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--data", type=Path, help="the folder of public data")
    parser.add_argument("--airqtl", help="the Python of an environment with airqtl")
    parser.add_argument("--tensorqtl", help="the Python of an environment with tensorQTL")
    parser.add_argument("--rscript", help="the Rscript of an R with lme4, susieR and glmnet")
    parser.add_argument("--l0learn", help="the Python of an environment with L0Learn")
    return parser


def _table_row(comparison: Comparison) -> str:
    """Format a comparison as a row of a Markdown table."""
    speedup = comparison.baseline_seconds / comparison.timing.seconds
    ratio = f"{speedup:,.1f} times as fast" if speedup >= 2 else f"{1 / speedup:.2f} times the time"
    baseline_time = format_seconds(comparison.baseline_seconds)
    return (
        f"| {comparison.description} | {comparison.timing} "
        f"| {comparison.baseline} | {baseline_time} | {ratio} |"
    )


def main() -> None:
    """Run the named cases, or all whose peers and data were supplied, and print a table."""
    parser = _make_parser()
    options = vars(parser.parse_args())
    case_names = options.pop("cases")
    if not case_names:
        case_names = [name for name, case in CASES.items() if not case.missing_options(options)]
    for name in case_names:
        if name not in CASES:
            parser.error(f"no case {name}")
        missing_options = CASES[name].missing_options(options)
        if missing_options:
            parser.error(f"{name} needs --{missing_options[0]}")

    runner = Runner(**options)
    runner.work.mkdir(parents=True, exist_ok=True)
    print("| Input | eqtlnet | Yardstick | Its time | Ratio |\n|---|---|---|---|---|")
    for name in case_names:
        for comparison in CASES[name].run(runner):
            print(_table_row(comparison), flush=True)


if __name__ == "__main__":
    main()
