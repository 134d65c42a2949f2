"""Run the benchmarks. ``python -m benchmarks --help`` says how."""

import argparse
import pkgutil
import sys
from importlib import import_module

from threadpoolctl import threadpool_limits

import benchmarks


def main() -> int:
    found = (module.name for module in pkgutil.iter_modules(benchmarks.__path__))
    known = [name for name in found if name not in ("harness", "__main__")]
    parser = argparse.ArgumentParser(description="Time fechner beside its peers, on equal threads.")
    parser.add_argument("modules", nargs="*", default=known, help=f"some of: {', '.join(known)}")
    parser.add_argument("--only", default="", help="run the cases whose name holds this text")
    parser.add_argument("--long", action="store_true", help="also run the cases marked long")
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    agreed = True
    for module in arguments.modules:
        for name, case in import_module(f"benchmarks.{module}").CASES.items():
            if arguments.only in name and (arguments.long or "(long)" not in name):
                with threadpool_limits(arguments.threads):
                    outcome = case(arguments.threads)
                print(f"{module}: {name}: {outcome}", flush=True)
                agreed &= getattr(outcome, "agrees", True)
    return 0 if agreed else 1


sys.exit(main())
