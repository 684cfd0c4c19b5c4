"""A package, so that its tests share one browser and it closes after the last of them."""
