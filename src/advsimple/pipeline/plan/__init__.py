"""The jobs that a config asks for, their keys, the store of results, and the running of one job."""
