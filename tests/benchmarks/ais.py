"""How often a box gets the right MMSI: `python -m tests.benchmarks.ais`.

The labelled boxes are fed to the association once a second, and each is scored by the MMSI that its track had at that
moment, so a track's first seconds count as missed. FVessel's clip holds two vessels for 109 s, and is no independent
test: the tolerances for a pose's roll and height suit it. The thresholds were set on simulations with other seeds.
"""

from tests.benchmarks.footage import DATA
from tests.edge.ais.traffic import fvessel, simulate

SEEDS = range(5)


def main():
    print("| traffic | boxes | wrong | precision | recall |\n|" + " --- |" * 5)
    print("| FVessel |", *(f"{one} |" for one in fvessel(DATA / "ais/fvessel").values()))
    for seed in SEEDS:
        print(f"| simulated, seed {seed} |", *(f"{one} |" for one in simulate(seed).values()), flush=True)


if __name__ == "__main__":
    main()
