"""Fitting any jointed hand to distance fields, for synthesis and inference alike."""
