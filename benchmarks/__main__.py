"""`make bench`: each module of this package with a `run(options)` measures one feature beside its peers."""

import argparse
import importlib
import multiprocessing
import os
import pkgutil
import sys
from collections.abc import Iterable

from .timing import Figure


def main() -> None:
    names = [found.name for found in pkgutil.iter_modules(["benchmarks"]) if found.name != "__main__"]
    modules = [importlib.import_module(f"{__package__}.{name}") for name in names]
    suites = {module.__name__.rpartition(".")[2]: module for module in modules if hasattr(module, "run")}
    parser = argparse.ArgumentParser("make bench")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"by default all of: {', '.join(suites)}")
    parser.add_argument("--cdel", help="the original cdel, made runnable, with its pidtree beside it")
    options = parser.parse_args()
    if unknown := set(options.suites) - suites.keys():
        parser.error(f"there is no suite {min(unknown)}")
    if os.geteuid() != 0:
        sys.exit("the benchmarks start test clusters, which needs root")

    print("| Case | jobwarden | Beside | Result | Target | |\n|---|--:|--:|--:|--:|---|", flush=True)
    for name in options.suites or suites:
        # A child starts with its parent's peak memory, so one suite's must not become the next one's.
        suite = multiprocessing.get_context("fork").Process(target=show, args=(suites[name].run(options),))
        suite.start()
        suite.join()
        if suite.exitcode:
            sys.exit(f"the suite {name} failed")


def show(figures: Iterable[Figure]) -> None:
    for figure in figures:
        verdict = {True: "met", False: "**missed**", None: ""}[figure.met]
        print("| " + " | ".join([*figure[:5], verdict]) + " |", flush=True)


main()
