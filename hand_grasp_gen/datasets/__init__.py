"""The stored format, importers, exporters and resumable jobs."""
