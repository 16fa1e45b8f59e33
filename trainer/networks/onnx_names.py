"""Names in exported ONNX graphs. The export writes them, and a warm start reads them."""

WEIGHT_PREFIX = "network."  # stands before the PyTorch name of each weight
RECIPE_KEY = "hullprint.recipe"  # the metadata entry that holds the recipe, from which the networks can be rebuilt
