"""IMAP: connections, reading mail, claims, drafts and keywords. Its libraries are imported on first use."""
