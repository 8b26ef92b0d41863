"""Other formats, turned into data sets."""
