"""Networks, presets and model folders."""
