"""Editor features that return protocol-independent values, with offsets into a document's text."""
