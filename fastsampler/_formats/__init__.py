"""Tables and files in the formats of other libraries, and the folders that `save` writes."""
