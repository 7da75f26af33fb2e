format: shapes
