"""The claims of the thesis, each judged by a fixed rule against stored evidence."""
