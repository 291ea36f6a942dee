"""Read gene expression as the field's tools write it, with a sample in each row."""
