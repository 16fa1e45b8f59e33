"""Sources of frames: cameras, recordings and folders."""
