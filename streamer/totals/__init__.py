"""Running totals, as exact integers in columns, and the summary that is made from them."""
