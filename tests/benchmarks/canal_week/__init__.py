"""The headline benchmark: all that one camera on Venice's Grand Canal took in six days.

The snapshots and the boats' classes are those of ARGOS / MarDCT (Bloisi, Iocchi, Pennisi and Tombolini, 2015), which
states no licence, so they are fetched. `labels.csv` is this project's own, and is model-labelled.
"""
