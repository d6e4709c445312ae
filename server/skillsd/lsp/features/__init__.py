"""Language server request handlers, one module per feature."""
