"""What `predict` tags: files and folders of raw text, split words, or records with ids."""
