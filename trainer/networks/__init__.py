"""The identity networks. README.md maps each equation to its module.

The attribute names of layers and buffers are the tensor names in released checkpoints and bundles. Do not rename
them.
"""
