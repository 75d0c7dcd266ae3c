"""Exporting a model for serving: what goes in, what comes out, and when it is written."""
