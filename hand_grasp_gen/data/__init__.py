"""The data set format, importers, exporters and synthetic scenes."""
