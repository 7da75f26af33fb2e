"""The loss, written once for every backend: assigners make targets, and terms measure the distance from them."""
