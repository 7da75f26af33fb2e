"""The intermediate representation: ops, the graph, and building it from a network file."""
