"""Times regpipe beside each peer, on the same data and cores, and checks its answers.

    python -m benchmarks.speed [NAME ...]

Needs `pip install -e '.[benchmark]'`, and R with quantreg, MASS, KernSmooth, nlme and survival.
"""

import compileall
import sys
from pathlib import Path

import numpy as np

import regpipe
from benchmarks import calls, likelihoods, others, runs


def main(names):
    # As an install does. Where Python may not write bytecode, each run would compile the checkout.
    compileall.compile_dir(Path(regpipe.__file__).parent, quiet=1)
    print("| Work | Peer | regpipe | The peer | Times faster | Goal | | |")
    print("| --- " * 8 + "|")
    for races in calls.RACES + likelihoods.RACES + others.RACES + runs.RACES:
        if not names or races.__name__ in names:
            for race in races(np.random.default_rng(2027)):
                print(race, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
