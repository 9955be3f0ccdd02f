"""The built-in areas. Each folder declares one `Area`, as a third party's package would."""
