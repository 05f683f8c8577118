"""Sockets, the keys that guard them, and the messages that they carry."""
