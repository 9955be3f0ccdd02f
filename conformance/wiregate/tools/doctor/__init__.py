"""`wiregate doctor`: checks of an adapter's plumbing, apart from whether it keeps the rules."""
