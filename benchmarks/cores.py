"""Learning from a large DataFrame, held to one core and to two."""

import argparse
import os
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import rulegen
from benchmarks.tables import synthetic
from benchmarks.timing import print_table


def learn_on(cores: int, algorithm: str, rows: int, simplify: bool) -> tuple[float, str]:
    """Return the seconds and the rules. numba counts cores once, so this needs a new process."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    frame = synthetic(rows, numbers=16, texts=4, missing=0.02)
    rulegen.learn(frame[:60_000], "label", algorithm=algorithm)  # loads the kernels
    start = time.perf_counter()
    rules = rulegen.learn(frame, "label", algorithm=algorithm, simplify=simplify)
    return time.perf_counter() - start, str(rules)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--algorithms", nargs="+", default=["compact", "c45", "cart"])
    parser.add_argument("--no-simplify", action="store_true")
    arguments = parser.parse_args()
    simplify = not arguments.no_simplify

    def line(algorithm: str) -> tuple[object, ...]:
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
            (one, rules), (two, again) = (
                fresh.submit(learn_on, cores, algorithm, arguments.rows, simplify).result()
                for cores in (1, 2)
            )
        return algorithm, one, two, one / two, "yes" if rules == again else "NO"

    header = "algorithm", "one core, s", "two cores, s", "ratio", "same rules"
    print_table(header, map(line, arguments.algorithms))


if __name__ == "__main__":
    main()
