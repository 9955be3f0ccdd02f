"""The report as one self-contained page, for one implementation or several side by side."""
