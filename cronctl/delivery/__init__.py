"""Getting a reply to a person or a URL."""
