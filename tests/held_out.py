"""The vessels of the canal that the starter's training did not see."""

import csv

from trainer.data.holdout import held_out

SHARE = 0.3  # as the shipped weights were trained


def held_out_boats(data):
    with (data / "canal/week.csv").open(newline="") as file:
        boats = {row["vessel"] for row in csv.DictReader(file) if row["part"] == "train" and row["vessel"]}
    # The choice depends on the names, and the trainer puts the number of the set before each.
    return sorted(name.removeprefix("1/") for name in held_out({f"1/{one}" for one in boats}, SHARE))


def held_out_folders(data):
    """One folder of `canal/train` for each vessel, sorted by name."""
    return [folder for boat in held_out_boats(data) if (folder := data / "canal/train" / boat).is_dir()]
