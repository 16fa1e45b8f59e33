"""A synthetic harbour to try the daemon on."""
