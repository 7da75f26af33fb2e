"""Drawing boxes and making figures."""
