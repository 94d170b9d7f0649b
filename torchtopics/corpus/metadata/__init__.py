"""A table's other columns: their roles and types, and formulas over them."""
