"""Times eqtlnet and its peers as whole processes, on the same data and threads."""

import argparse
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.cases import CASES
from benchmarks.timing import in_seconds
from eqtlnet.execute.limits import available_cores

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("cases", nargs="*", help=f"of {', '.join(CASES)}; default: all that can run")
parser.add_argument("--work", type=Path, default=Path("build/benchmarks"), help="takes 20 GB")
parser.add_argument("--threads", type=int, default=available_cores())
parser.add_argument("--device", default="cpu")
parser.add_argument("--data", type=Path, help="the folder of public data")
parser.add_argument("--airqtl", help="the Python of an environment with airqtl")
parser.add_argument("--tensorqtl", help="the Python of an environment with tensorQTL")
parser.add_argument("--rscript", help="the Rscript of an R with lme4, susieR and glmnet")
parser.add_argument("--l0learn", help="the Python of an environment with L0Learn")
options = vars(parser.parse_args())
names = options.pop("cases") or [
    n for n, (_, *needs) in CASES.items() if all(map(options.get, needs))
]
for name in names:
    if name not in CASES:
        parser.error(f"no case {name}")
    if missing := [each for each in CASES[name][1:] if not options[each]]:
        parser.error(f"{name} needs --{missing[0]}")
bench = Bench(**options)
bench.work.mkdir(parents=True, exist_ok=True)

print("| Input | eqtlnet | Yardstick | Its time | Ratio |\n|---|---|---|---|---|")
for name in names:
    for data, ours, yardstick, seconds in CASES[name][0](bench):
        speed = seconds / ours.seconds
        ratio = f"{speed:,.1f} times as fast" if speed >= 2 else f"{1 / speed:.2f} times the time"
        print(f"| {data} | {ours} | {yardstick} | {in_seconds(seconds)} | {ratio} |", flush=True)
