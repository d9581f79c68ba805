"""The file formats that romcert reads and writes."""
