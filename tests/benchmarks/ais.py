"""How often a box gets the right MMSI: `python -m tests.benchmarks.ais`. It prints the table in docs/ais.md."""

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
