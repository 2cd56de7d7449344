"""Building blocks for views, as text and as HTML. They know no result type."""
