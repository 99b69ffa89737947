"""The process boundary. State names these modules and classes, so their import paths are a stored format."""
