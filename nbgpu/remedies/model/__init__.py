"""A model of a kernel that follows its indices, branches and barriers, and none of its data."""
