"""OpenFOAM's files: dictionaries, fields, the mesh and the folders of times."""
