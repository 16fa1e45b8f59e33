"""One module for each way of comparing two hulls."""
