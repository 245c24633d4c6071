"""Text in, text out: corpus readers, tag schemes, raw text and tokenizers."""
