"""Risks, goals and the certificates that bound them. Nothing here sees more than arrays."""
