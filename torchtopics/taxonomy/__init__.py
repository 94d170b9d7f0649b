"""What readers make of a fitted model: names, marks and themes, codebooks, and new subjects."""
