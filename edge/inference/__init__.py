"""The model bundle, and the runtime that executes its graphs."""
