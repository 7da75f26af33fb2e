"""Box arithmetic in NumPy. A box is (x1, y1, x2, y2) on the last axis."""
