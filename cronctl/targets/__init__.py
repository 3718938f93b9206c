"""Places where jobs live. A target reads jobs and carries out changes; it never plans."""
