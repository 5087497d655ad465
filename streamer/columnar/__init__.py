"""Events and journeys as columns, and the compiled loops over them."""
