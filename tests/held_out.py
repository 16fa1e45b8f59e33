"""The vessels of `canal/train` that the starter's training did not see."""

from trainer.data.holdout import held_out

SHARE = 0.3  # as the shipped weights were trained


def held_out_folders(data):
    """One folder for each vessel, sorted by name."""
    # The choice depends on the names, and the trainer puts the number of the set before each.
    folders = {f"1/{one.name}": one for one in (data / "canal/train").iterdir()}
    return [folders[name] for name in sorted(held_out(folders, SHARE))]
