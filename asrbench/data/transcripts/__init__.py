"""Transcripts of whole recordings: SRT, WebVTT, STM, CTM, Rev's NLP and plain text."""
